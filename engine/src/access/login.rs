//! Which account a login is for, and MySQL's two password proofs. Both are checked against a double
//! hash, so no password is stored.

use std::net::IpAddr;

use arrow::array::StringArray;
use arrow::compute::like;
use sha1::Sha1;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use wharf_catalog::{Account, Accounts, Catalog, Grant, PasswordHashes, Principal, Privilege};

use crate::engine::Engine;
use crate::error::{Error, Result};
use crate::privileges::{EVERYWHERE, possible_on};

/// The role that every user has.
pub(super) const PUBLIC: &str = "public";
pub(super) const LOCALHOST: &str = "localhost";

type Includes = fn(Privilege) -> bool;

/// StarRocks' roles, and Doris's `admin`.
pub(super) const BUILT_IN_ROLES: [(&str, Includes); 6] = [
    ("root", |_| true),
    ("admin", |_| true),
    ("db_admin", |privilege| privilege != Privilege::ManageAccounts),
    ("user_admin", |privilege| privilege == Privilege::ManageAccounts),
    ("cluster_admin", |privilege| matches!(privilege, Privilege::Process | Privilege::Operate)),
    (PUBLIC, |_| false),
];

pub(super) fn root() -> Principal {
    Principal::User { name: "root".to_owned(), host: "%".to_owned() }
}

/// Runs at every start, so that they gain any privilege that a release adds. If root has no password
/// yet, `root_password` becomes it.
pub(crate) fn create_built_in_accounts(catalog: &Catalog, root_password: Option<&str>) -> Result<()> {
    catalog.change_accounts(|accounts| {
        let roles = BUILT_IN_ROLES.map(|(name, includes)| (Principal::Role(name.to_owned()), includes));
        for (principal, includes) in roles.into_iter().chain([(root(), (|_| true) as Includes)]) {
            let grant =
                |privilege| Grant { target: EVERYWHERE, may_pass_on: includes(Privilege::ManageAccounts), privilege };
            let privileges = possible_on(&EVERYWHERE).into_iter().filter(|&privilege| includes(privilege));
            accounts.entry(principal).or_default().grants.extend(privileges.map(grant));
        }
        let stored = &mut accounts.entry(root()).or_default().password;
        if let Some(given) = root_password.and_then(hashes)
            && *stored.get_or_insert_with(|| given.clone()) != given
        {
            tracing::warn!("root already has a password, so the one given at this start is not used");
        }
        Ok::<_, Error>(())
    })
}

/// None for an empty password.
pub(super) fn hashes(password: &str) -> Option<PasswordHashes> {
    (!password.is_empty()).then(|| PasswordHashes {
        sha1_twice: Sha1::digest(Sha1::digest(password)).to_vec(),
        sha256_twice: Sha256::digest(Sha256::digest(password)).to_vec(),
    })
}

/// Of the accounts with that name, the one whose host says the most about the address.
pub(super) fn find_user<'a>(accounts: &'a Accounts, user: &str, address: &str) -> Option<(&'a Principal, &'a Account)> {
    let closeness = |principal: &Principal| match principal {
        Principal::User { name, host } if name == user && admits(host, address) => {
            Some((host.find(['%', '_']).unwrap_or(usize::MAX), host == address))
        }
        _ => None,
    };
    accounts
        .iter()
        .filter_map(|entry| Some((closeness(entry.0)?, entry)))
        .max_by_key(|found| found.0)
        .map(|found| found.1)
}

fn admits(host: &str, address: &str) -> bool {
    match host {
        "%" => true,
        LOCALHOST => is_local(address),
        _ => like(&StringArray::new_scalar(address), &StringArray::new_scalar(host)).is_ok_and(|found| found.value(0)),
    }
}

fn is_local(address: &str) -> bool {
    address == LOCALHOST || address.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback())
}

impl Engine {
    #[doc(hidden)]
    pub fn root_has_password(&self) -> bool {
        self.core.catalog.accounts().get(&root()).is_some_and(|root| root.password.is_some())
    }

    /// Checks a MySQL client's answer to `salt`: 32 bytes for `caching_sha2_password`, 20 for
    /// `mysql_native_password`, and none for an empty password. `host` is the client's address.
    #[doc(hidden)]
    pub fn verify_login(&self, user: &str, host: &str, salt: &[u8], scramble: &[u8]) -> bool {
        self.admits(user, host, |stored| verify(stored, salt, scramble))
    }

    pub fn verify_password(&self, user: &str, host: &str, password: &[u8]) -> bool {
        self.admits(user, host, |stored| verify_plain(stored, password))
    }

    fn admits(&self, user: &str, host: &str, is_proven: impl FnOnce(Option<&PasswordHashes>) -> bool) -> bool {
        find_user(&self.core.catalog.accounts(), user, host).is_some_and(|(principal, account)| {
            // Root's password can be removed while the server listens beyond loopback.
            let is_exposed = account.password.is_none() && *principal == root() && !is_local(host);
            is_proven(account.password.as_ref()) && !account.is_locked && !is_exposed
        })
    }
}

fn verify(stored: Option<&PasswordHashes>, salt: &[u8], scramble: &[u8]) -> bool {
    match (stored, scramble.len()) {
        (None, length) => length == 0,
        (Some(PasswordHashes { sha1_twice, .. }), 20) => proves::<Sha1>(scramble, [salt, sha1_twice], sha1_twice),
        (Some(PasswordHashes { sha256_twice, .. }), 32) => {
            proves::<Sha256>(scramble, [sha256_twice, salt], sha256_twice)
        }
        (Some(_), _) => false,
    }
}

/// A scramble is the password's single hash, masked with a hash of the salt and the double one.
fn proves<D: Digest>(scramble: &[u8], mask_parts: [&[u8]; 2], hashed_twice: &[u8]) -> bool {
    let mask = D::digest(mask_parts.concat());
    let hashed_once: Vec<u8> = scramble.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect();
    D::digest(hashed_once)[..].ct_eq(hashed_twice).into()
}

fn verify_plain(stored: Option<&PasswordHashes>, password: &[u8]) -> bool {
    stored.map_or(password.is_empty(), |stored| {
        Sha256::digest(Sha256::digest(password))[..].ct_eq(&stored.sha256_twice).into()
    })
}
