//! The resources of Spark Load scripts. No Spark is used, so all that one gives a load is its storage properties.
//!
//! Any value that may be a secret lives in memory only, and must be given again after a restart.

use std::collections::{BTreeMap, HashMap};

use parking_lot::Mutex;
use wharf_catalog::{Privilege, Resource};

use crate::access::{Object, Rights};
use crate::engine::Core;
use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::remote::Credentials;
use crate::sql::ast::ResourceChange;

pub(crate) const NO_SPARK: &str =
    "No Spark is used: Wharf runs the load itself, on its workers if it has any, and ignores Spark's settings";

const BROKER: &str = "broker.";
const HADOOP: &str = "spark.hadoop.";
const OWN_KEYS: [&str; 3] = ["type", "working_dir", "broker"];
/// How the keys end whose values are stored and shown.
const PLAIN_ENDINGS: [&str; 14] = [
    "type",
    "working_dir",
    "broker",
    ".master",
    "deployMode",
    ".memory",
    ".queue",
    "username",
    "endpoint",
    "region",
    "defaultFS",
    "authentication",
    "kerberos_principal",
    "kerberos_keytab",
];

/// The values that are not stored, by resource and key.
#[derive(Default)]
pub(crate) struct Resources(Mutex<HashMap<String, BTreeMap<String, String>>>);

impl Resources {
    pub fn change(&self, name: &str, change: ResourceChange, core: &Core) -> Result<()> {
        let mut secrets = self.0.lock();
        let (mut resource, properties) = match (change, core.catalog.resources()?.remove(name)) {
            (ResourceChange::Create { if_not_exists: true, .. }, Some(_))
            | (ResourceChange::Drop { if_exists: true }, None) => {
                return Ok(());
            }
            (ResourceChange::Create { .. }, Some(_)) => {
                return Err(Error::invalid(format!("Resource '{name}' already exists")));
            }
            (ResourceChange::Create { properties, .. }, None) => (Resource::new(), properties),
            (ResourceChange::Alter(properties), Some(resource)) => (resource, properties),
            (ResourceChange::Drop { .. }, Some(_)) => {
                return Ok(core.catalog.set_resource(name, None).map(|()| _ = secrets.remove(name))?);
            }
            (_, None) => return Err(unknown(name)),
        };
        let mut hidden = secrets.get(name).cloned().unwrap_or_default();
        for (key, value) in properties.iter() {
            let shown = (value.is_empty() || is_plain(key)).then(|| value.to_owned());
            hidden.extend(shown.is_none().then(|| (key.to_owned(), value.to_owned())));
            resource.insert(key.to_owned(), shown);
        }
        match resource.get("type").cloned().flatten() {
            Some(kind) if kind.eq_ignore_ascii_case("spark") => {}
            Some(kind) => {
                return Err(Error::unsupported(format!("A resource of type {kind} is not supported; only spark is")));
            }
            None => return Err(Error::invalid(r#"A resource needs the property "type" = "spark""#)),
        }
        // With half a pair of keys forgotten, only a load can tell whether they are whole.
        let (known, forgotten) = known_values(&resource, &hidden);
        if !forgotten.into_iter().any(is_needed) {
            storage_among(known)?;
        }
        core.catalog.set_resource(name, Some(&resource))?;
        secrets.insert(name.to_owned(), hidden);
        Ok(())
    }

    /// Those of the resource, after the `changes` that one load makes to it.
    pub(super) fn storage(&self, name: &str, changes: &Properties, rights: &Rights, core: &Core) -> Result<Properties> {
        if !rights.uses_resource(name) {
            return Err(rights.refusal(Privilege::Usage, Object::Resource(name)));
        }
        let resource = core.catalog.resources()?.remove(name).ok_or_else(|| unknown(name))?;
        let (mut all, mut forgotten) = known_values(&resource, &self.0.lock().get(name).cloned().unwrap_or_default());
        forgotten.retain(|key| is_needed(key) && changes.iter().all(|(given, _)| given != *key));
        if !forgotten.is_empty() {
            return Err(Error::invalid(format!(
                "Resource '{name}' has lost {} at a restart, since secrets are never stored; \
                 give them with ALTER RESOURCE, or after WITH RESOURCE",
                forgotten.join(", ")
            )));
        }
        changes.iter().for_each(|(key, value)| all.push(key, value));
        storage_among(all)
    }
}

fn unknown(name: &str) -> Error {
    Error::invalid(format!("Resource '{name}' does not exist; CREATE EXTERNAL RESOURCE makes one"))
}

fn is_plain(key: &str) -> bool {
    PLAIN_ENDINGS.iter().any(|ending| key.ends_with(ending))
        || storage_key(key).is_some_and(|key| key.starts_with("dfs."))
}

/// Whether a store would understand it. HDFS never checks a password.
fn is_needed(key: &str) -> bool {
    let probe = storage_among(Properties::from_iter([(key, "")]));
    probe.map_or(true, |storage| storage.iter().any(|(key, _)| key != "password"))
}

/// What a load would call it, if it may be a storage property.
fn storage_key(key: &str) -> Option<&str> {
    let of_spark = key.strip_prefix(HADOOP).filter(|key| key.starts_with("fs.") || key.starts_with("dfs."));
    key.strip_prefix(BROKER).or(of_spark)
}

/// Comes with the keys whose values are not known.
fn known_values<'a>(resource: &'a Resource, hidden: &BTreeMap<String, String>) -> (Properties, Vec<&'a str>) {
    let (mut known, mut forgotten) = (Properties::default(), Vec::new());
    for (key, stored) in resource {
        match stored.as_ref().or(hidden.get(key)) {
            Some(value) => known.push(key, value),
            None => forgotten.push(key.as_str()),
        }
    }
    (known, forgotten)
}

/// The broker's properties win. Of Spark's, those that no store understands are left out.
fn storage_among(mut all: Properties) -> Result<Properties> {
    let renamed = |entries: Vec<(String, String)>| -> Properties {
        entries.iter().filter_map(|(key, value)| Some((storage_key(key)?, value))).collect()
    };
    let of_spark = renamed(all.take_matching(|key| key.starts_with("spark.")));
    let of_broker = renamed(all.take_matching(|key| key.starts_with(BROKER)));
    all.take(&OWN_KEYS);
    all.finish()?;
    let mut storage: Properties = of_spark.iter().chain(of_broker.iter()).collect();
    let mut unused = storage.clone();
    Credentials::new(&mut unused)?;
    let ignored = unused.take_matching(|key| of_broker.iter().all(|(other, _)| other != key));
    unused.finish()?;
    storage.take_matching(|key| ignored.iter().any(|(other, _)| other == key));
    Ok(storage)
}
