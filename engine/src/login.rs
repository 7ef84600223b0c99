//! MySQL's two password proofs. Both are checked against a double hash, so no password is stored.

use sha1::Sha1;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;
use wharf_catalog::{Catalog, PasswordHashes};

use crate::error::Result;

pub(crate) const ROOT: &str = "root";

/// Root's stored password. If there is none yet, `initial` becomes it.
pub(crate) fn root_password(catalog: &Catalog, initial: Option<&str>) -> Result<Option<PasswordHashes>> {
    let initial = initial.filter(|password| !password.is_empty()).map(|password| PasswordHashes {
        sha1_twice: Sha1::digest(Sha1::digest(password)).to_vec(),
        sha256_twice: Sha256::digest(Sha256::digest(password)).to_vec(),
    });
    match (catalog.password(ROOT)?, initial) {
        (None, Some(initial)) => {
            catalog.set_password(ROOT, &initial)?;
            Ok(Some(initial))
        }
        (stored, initial) => {
            if initial.is_some() && initial != stored {
                tracing::warn!("root already has a password, so the one given at this start is not used");
            }
            Ok(stored)
        }
    }
}

pub(crate) fn verify(stored: Option<&PasswordHashes>, salt: &[u8], scramble: &[u8]) -> bool {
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

pub(crate) fn verify_plain(stored: Option<&PasswordHashes>, password: &[u8]) -> bool {
    stored.map_or(password.is_empty(), |stored| {
        Sha256::digest(Sha256::digest(password))[..].ct_eq(&stored.sha256_twice).into()
    })
}
