//! RENAME and SWAP WITH, of tables and views alike.

use super::check_name;
use crate::error::{Error, Result};
use crate::session::Scope;
use crate::sql::ast::Name;

/// No table can be given this name.
const ASIDE: &str = "\n";

pub(super) fn in_turn(steps: Vec<(Name, Name)>, scope: &Scope) -> Result<()> {
    let database = one_database(&steps, scope)?;
    steps.iter().try_for_each(|(_, new)| check_name("table", &new.name))?;
    let steps: Vec<_> = steps.into_iter().map(|(old, new)| (old.name, new.name)).collect();
    Ok(scope.core.blocking(|| scope.core.catalog.rename(&database, &steps))?)
}

pub(super) fn swap(one: Name, other: Name, scope: &Scope) -> Result<()> {
    let database = one_database(&[(one.clone(), other.clone())], scope)?;
    if one.name == other.name {
        return Err(Error::invalid("A table cannot be swapped with itself"));
    }
    let steps = [(one.name.clone(), ASIDE.to_owned()), (other.name.clone(), one.name), (ASIDE.to_owned(), other.name)];
    Ok(scope.core.blocking(|| scope.core.catalog.rename(&database, &steps))?)
}

/// A table's labels and jobs belong to its database, so it cannot leave.
fn one_database(steps: &[(Name, Name)], scope: &Scope) -> Result<String> {
    let mut databases = Vec::new();
    for (old, new) in steps {
        databases.push(scope.database(old.database.clone())?);
        databases.extend(new.database.clone());
    }
    databases.dedup();
    let [database] =
        databases.try_into().map_err(|_| Error::unsupported("Renaming across databases is not supported"))?;
    Ok(database)
}
