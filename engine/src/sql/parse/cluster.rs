//! ALTER SYSTEM, and the resources of Spark Load.

use super::refuse;
use crate::error::Result;
use crate::properties::Properties;
use crate::sql::ast::{Parsed, ResourceChange};
use crate::sql::cursor::Cursor;

pub(super) fn statement(cursor: &mut Cursor) -> Result<Option<Parsed>> {
    let forms = ["ALTER SYSTEM", "CREATE EXTERNAL RESOURCE", "CREATE RESOURCE", "ALTER RESOURCE", "DROP RESOURCE"];
    let Some(form) = cursor.take_any(&forms) else { return Ok(None) };
    if form == "ALTER SYSTEM" {
        return backends(cursor).map(Some);
    }
    if cursor.sees("GROUP") {
        return Err(refuse(&format!("{form} GROUP")));
    }
    Ok(Some(match form {
        "ALTER RESOURCE" => Parsed::Resource(cursor.value()?, ResourceChange::Alter(properties(cursor)?)),
        "DROP RESOURCE" => {
            let change = ResourceChange::Drop { if_exists: cursor.take("IF EXISTS") };
            Parsed::Resource(cursor.value()?, change)
        }
        _ => {
            let (if_not_exists, name) = (cursor.take("IF NOT EXISTS"), cursor.value()?);
            Parsed::Resource(name, ResourceChange::Create { if_not_exists, properties: properties(cursor)? })
        }
    }))
}

fn properties(cursor: &mut Cursor) -> Result<Properties> {
    cursor.take("SET");
    cursor.expect("PROPERTIES")?;
    cursor.properties()
}

/// A worker holds no data, so DECOMMISSION has nothing to move first. Doris spells DROP with a second P.
fn backends(cursor: &mut Cursor) -> Result<Parsed> {
    let action = cursor.take_any(&["ADD", "DROP", "DROPP", "DECOMMISSION"]);
    let Some(action) = action.filter(|_| cursor.take_any(&["BACKEND", "COMPUTE NODE"]).is_some()) else {
        return Err(refuse("ALTER SYSTEM with anything but ADD, DROP or DECOMMISSION BACKEND"));
    };
    let addresses = cursor.list(Cursor::string)?;
    cursor.take("FORCE");
    Ok(Parsed::Backends { adds: action == "ADD", addresses })
}
