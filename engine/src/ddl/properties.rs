//! A table's properties. They are stored as written, and shown again by SHOW CREATE TABLE.

use wharf_catalog::Schema;

use super::dynamic::DynamicPartitions;
use super::features::{BATCH_DELETE, SEQUENCE_COLUMN, SEQUENCE_TYPE};
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::sql::take_physical_properties;
use crate::table::compaction::TOMBSTONE_PROPERTY;
use crate::table::history::KEEP_PROPERTY;

/// These would drop rows.
const REFUSED: &[&str] = &["partition_live_number", "partition_ttl", "partition_retention_condition"];

pub(super) fn set(schema: &mut Schema, properties: Properties) {
    for (key, value) in properties.iter() {
        let key = key.to_ascii_lowercase();
        match schema.properties.iter_mut().find(|(known, _)| *known == key) {
            Some((_, known)) => *known = value.to_owned(),
            None => schema.properties.push((key, value.to_owned())),
        }
    }
}

pub(super) fn change(schema: &mut Schema, properties: Properties) -> Result<()> {
    let is_feature =
        |key: &&str| [SEQUENCE_COLUMN, SEQUENCE_TYPE, BATCH_DELETE].iter().any(|name| name.eq_ignore_ascii_case(key));
    if let Some(key) = properties.iter().map(|(key, _)| key).find(is_feature) {
        return Err(Error::unsupported(format!("Changing {key} is not supported; use ALTER TABLE … ENABLE FEATURE")));
    }
    set(schema, properties);
    Ok(())
}

pub(super) fn of(schema: &Schema) -> Properties {
    schema.properties.iter().cloned().collect()
}

pub(super) fn check(schema: &Schema) -> Result<()> {
    let mut properties = of(schema);
    if let Some((key, _)) = properties.iter().find(|(key, _)| REFUSED.contains(key)) {
        return Err(Error::unsupported(format!("The property {key} is not supported")));
    }
    take_physical_properties(&mut properties);
    properties.take(&[SEQUENCE_COLUMN, SEQUENCE_TYPE]);
    properties.take_parsed::<u32>(&[TOMBSTONE_PROPERTY], "a whole number of seconds")?;
    properties.take_parsed::<u32>(&[KEEP_PROPERTY], "a whole number of seconds")?;
    DynamicPartitions::take(&mut properties, schema)?;
    properties.finish()
}
