//! Users and roles, and what each has been granted. They are few, so a change replaces the whole set.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use crate::record::Json;
use crate::store::{execute, rows};
use crate::{Catalog, Error, Result, binary};

pub type Accounts = BTreeMap<Principal, Account>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Principal {
    /// `host` is a pattern for the addresses that the user may come from.
    User {
        name: String,
        host: String,
    },
    Role(String),
}

impl Principal {
    pub fn name(&self) -> &str {
        let (Self::User { name, .. } | Self::Role(name)) = self;
        name
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Account {
    pub password: Option<PasswordHashes>,
    pub is_locked: bool,
    pub grants: BTreeSet<Grant>,
    pub roles: BTreeSet<String>,
}

/// A password hashed twice with each digest that MySQL clients use. Guard them like the password.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PasswordHashes {
    #[serde(with = "binary::bytes")]
    pub sha1_twice: Vec<u8>,
    #[serde(with = "binary::bytes")]
    pub sha256_twice: Vec<u8>,
}

impl fmt::Debug for PasswordHashes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PasswordHashes").finish_non_exhaustive()
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Grant {
    pub target: Target,
    /// WITH GRANT OPTION.
    pub may_pass_on: bool,
    pub privilege: Privilege,
}

/// It goes by names, so it also covers what is created under them later.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Target {
    /// None for every database.
    pub database: Option<String>,
    pub objects: Objects,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Objects {
    /// The database and all that it holds.
    All,
    Database,
    Tables,
    Views,
    Named(String),
    /// It is in no database. None for every one.
    Resource(Option<String>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Privilege {
    Select,
    Insert,
    Update,
    Delete,
    Export,
    Alter,
    Drop,
    Create,
    CreateView,
    CreateDatabase,
    /// The server's own files and identity.
    File,
    /// Seeing the sessions of others.
    Process,
    /// Settings, and stopping the work of others.
    Operate,
    ManageAccounts,
    /// Loading with a resource's keys.
    Usage,
}

impl Catalog {
    pub fn accounts(&self) -> Arc<Accounts> {
        self.state.read().accounts.clone()
    }

    /// Applies all of `change`, or nothing if it fails.
    pub fn change_accounts<E: From<Error>>(
        &self,
        change: impl FnOnce(&mut Accounts) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut connection = self.store.connection()?;
        let before = self.accounts();
        let mut after = Accounts::clone(&before);
        change(&mut after)?;
        let sql = connection.transaction().map_err(Error::from)?;
        for principal in before.keys().filter(|principal| !after.contains_key(principal)) {
            execute(&sql, "DELETE FROM accounts WHERE principal = ?", [Json(principal)])?;
        }
        for (principal, account) in after.iter().filter(|&(principal, account)| before.get(principal) != Some(account))
        {
            execute(&sql, "INSERT OR REPLACE INTO accounts VALUES (?, ?)", params![Json(principal), Json(account)])?;
        }
        self.store.seal(sql)?;
        self.state.write().accounts = Arc::new(after);
        Ok(())
    }
}

pub(crate) fn read(sql: &Connection) -> Result<Accounts> {
    let read = |row: &rusqlite::Row<'_>| row.try_into().map(|(Json(principal), Json(account))| (principal, account));
    Ok(rows(sql, "SELECT principal, record FROM accounts", [], read)?.into_iter().collect())
}
