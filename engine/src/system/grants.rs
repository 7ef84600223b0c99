//! The tables of `information_schema` that list grants.

use wharf_catalog::Objects;

use super::information_schema::{CATALOG, Gathered, SystemTable};
use crate::access::{Granted, granted};
use crate::error::Result;
use crate::listing::Cell::{self, Text};
use crate::listing::{Columns, text, yes_or_no};
use crate::privileges::privilege_name;
use crate::session::Scope;

pub(super) const USER_PRIVILEGES: &dyn SystemTable = &Gathered(EVERYWHERE, |scope| naming(0, scope));
pub(super) const SCHEMA_PRIVILEGES: &dyn SystemTable = &Gathered(IN_A_DATABASE, |scope| naming(1, scope));
pub(super) const TABLE_PRIVILEGES: &dyn SystemTable = &Gathered(ON_A_TABLE, |scope| naming(2, scope));

type Column = (&'static str, Cell<Granted>);

const GRANTEE: Column = ("GRANTEE", Text(|granted| text(&granted.grantee)));
const TABLE_CATALOG: Column = ("TABLE_CATALOG", Text(|_| text(CATALOG)));
const DATABASE: Column = ("TABLE_SCHEMA", Text(|granted| granted.grant.target.database.clone()));
const TABLE: Column = ("TABLE_NAME", Text(table_name));
const PRIVILEGE: Column = ("PRIVILEGE_TYPE", Text(|granted| text(privilege_name(granted.grant.privilege))));
const IS_GRANTABLE: Column = ("IS_GRANTABLE", Text(|granted| yes_or_no(granted.grant.may_pass_on)));

const EVERYWHERE: Columns<Granted> = &[GRANTEE, TABLE_CATALOG, PRIVILEGE, IS_GRANTABLE];
const IN_A_DATABASE: Columns<Granted> = &[GRANTEE, TABLE_CATALOG, DATABASE, PRIVILEGE, IS_GRANTABLE];
const ON_A_TABLE: Columns<Granted> = &[GRANTEE, TABLE_CATALOG, DATABASE, TABLE, PRIVILEGE, IS_GRANTABLE];

fn table_name(granted: &Granted) -> Option<String> {
    if let Objects::Named(name) = &granted.grant.target.objects { text(name) } else { None }
}

/// The grants whose target has so many names: none, a database's, or also a table's.
fn naming(count: usize, scope: &Scope) -> Result<Vec<Granted>> {
    let names = |it: &Granted| usize::from(it.grant.target.database.is_some()) + usize::from(table_name(it).is_some());
    Ok(granted(scope).into_iter().filter(|it| names(it) == count).collect())
}
