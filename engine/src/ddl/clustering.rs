//! CLUSTER BY: the columns by which compaction divides a table's rows among files.

use wharf_catalog::{KeyModel, Schema};

use super::definition::ids;
use crate::error::{Error, Result};
use crate::sql::Cursor;

/// How a definition gives them. There the words CLUSTER BY mean the sort key, as they do in Doris.
pub(crate) const CLUSTER_PROPERTY: &str = "cluster_by";
/// Each further column leaves fewer cuts for the others.
const MAX_COLUMNS: usize = 4;

/// No names end the clustering.
pub(super) fn set(schema: &mut Schema, names: &[String]) -> Result<()> {
    if schema.model != KeyModel::Duplicate {
        let reason = "whose files must stay in the order of their key";
        return Err(Error::unsupported(format!(
            "CLUSTER BY is not supported on a {} KEY table, {reason}",
            schema.model
        )));
    }
    if names.len() > MAX_COLUMNS {
        return Err(Error::invalid(format!("CLUSTER BY takes at most {MAX_COLUMNS} columns")));
    }
    schema.cluster_key = ids(schema, names, "CLUSTER BY")?;
    Ok(())
}

pub(super) fn take_property(schema: &mut Schema) -> Result<()> {
    let Some((_, list)) = schema.properties.extract_if(.., |(key, _)| key == CLUSTER_PROPERTY).last() else {
        return Ok(());
    };
    let names = (!list.trim().is_empty()).then(|| Cursor::read(&list, |cursor| cursor.list(Cursor::name)));
    set(schema, &names.transpose().map_err(|error| error.context(CLUSTER_PROPERTY))?.unwrap_or_default())
}
