//! Who may do what.
//!
//! A statement is [checked](authorize) by its kind before it is planned. What it reads is checked as
//! each name becomes a table, which is the only way into a plan. Listings leave out what the user has
//! no right to. Rights are looked up anew for each statement, so a REVOKE holds at once.

mod accounts;
mod authorize;
mod listings;
mod login;
mod rights;

pub(crate) use self::accounts::run;
pub(crate) use self::authorize::authorize;
pub(crate) use self::listings::{Granted, granted, show_grants, show_privileges, show_roles, show_users};
pub(crate) use self::login::create_built_in_accounts;
pub(crate) use self::rights::{Object, Rights};
