//! Statements about accounts, as they were written.

use wharf_catalog::{Objects, Principal, Privilege};

pub(crate) enum AccountChange {
    Create {
        accounts: Vec<(Principal, UserOptions)>,
        if_not_exists: bool,
    },
    /// None is the session's user.
    Alter {
        user: Option<Principal>,
        options: UserOptions,
        if_exists: bool,
    },
    Drop {
        principals: Vec<Principal>,
        if_exists: bool,
    },
    Privileges {
        is_grant: bool,
        privileges: Privileges,
        levels: Vec<Level>,
        may_pass_on: bool,
        of: Vec<Principal>,
    },
    Roles {
        is_grant: bool,
        roles: Vec<String>,
        of: Vec<Principal>,
    },
    /// REVOKE ALL PRIVILEGES, GRANT OPTION.
    RevokeEverything(Vec<Principal>),
    /// SET ROLE or SET DEFAULT ROLE. None stands for all of the user's roles, and no user for the session's.
    ChooseRoles {
        roles: Option<Vec<String>>,
        of: Vec<Principal>,
    },
}

#[derive(Clone, Default)]
pub(crate) struct UserOptions {
    /// An empty one removes it.
    pub password: Option<String>,
    pub is_locked: Option<bool>,
    pub roles: Vec<String>,
}

pub(crate) enum Privileges {
    /// Those that the level has.
    All,
    Listed(Vec<Privilege>),
}

/// What follows ON.
pub(crate) enum Level {
    System,
    Catalog,
    Within(Named, Objects),
}

pub(crate) enum Named {
    Every,
    Current,
    Database(String),
}
