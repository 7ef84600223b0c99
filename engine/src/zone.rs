//! Time zones. DATETIME values have none; a zone says how instants map to them.

use std::fmt;
use std::str::FromStr;

use arrow::array::timezone::Tz;
use chrono::{DateTime, NaiveDateTime, Offset, TimeZone, Utc};
use datafusion::common::config::{ConfigExtension, ConfigOptions};
use datafusion::common::extensions_options;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};

/// An IANA name or a fixed offset.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub(crate) struct Zone {
    name: String,
    rules: Tz,
}

impl Zone {
    pub fn utc() -> Self {
        Self { name: "UTC".to_owned(), rules: "+00:00".parse().expect("a valid offset") }
    }

    /// The zone that functions use in a plan run with these options.
    pub fn of(options: &ConfigOptions) -> Result<Self> {
        options.extensions.get::<ZoneOption>().map_or_else(|| Ok(Self::utc()), |option| option.time_zone.parse())
    }

    pub fn install(&self, options: &mut ConfigOptions) {
        options.extensions.insert(ZoneOption { time_zone: self.name.clone() });
    }

    /// What clocks in this zone show at an instant.
    pub fn wall_clock(&self, instant: DateTime<Utc>) -> NaiveDateTime {
        instant.with_timezone(&self.rules).naive_local()
    }

    /// When clocks in this zone show a time. A repeated time means its first occurrence,
    /// and a skipped one is read with the offset in force before the jump.
    pub fn instant(&self, wall_clock: NaiveDateTime) -> Option<DateTime<Utc>> {
        let offset = match self.rules.offset_from_local_datetime(&wall_clock).earliest() {
            Some(offset) => offset,
            None => self.rules.offset_from_utc_datetime(&wall_clock.checked_sub_days(chrono::Days::new(1))?),
        };
        Some(wall_clock.checked_sub_offset(offset.fix())?.and_utc())
    }
}

impl FromStr for Zone {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        if name.eq_ignore_ascii_case("UTC") {
            return Ok(Self::utc());
        }
        let name = match name.as_bytes() {
            [b'+' | b'-', _, b':', _, _] => format!("{}0{}", &name[..1], &name[1..]),
            _ => chrono_tz::TZ_VARIANTS
                .iter()
                .map(|zone| zone.name())
                .find(|known| known.eq_ignore_ascii_case(name))
                .unwrap_or(name)
                .to_owned(),
        };
        match name.parse() {
            Ok(rules) => Ok(Self { name, rules }),
            Err(_) => Err(Error::invalid(format!(
                "Unknown or incorrect time zone: '{name}'; give a name such as Asia/Shanghai or an offset such as +08:00"
            ))),
        }
    }
}

impl TryFrom<String> for Zone {
    type Error = Error;

    fn try_from(name: String) -> Result<Self> {
        name.parse()
    }
}

impl From<Zone> for String {
    fn from(zone: Zone) -> Self {
        zone.name
    }
}

impl fmt::Display for Zone {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)
    }
}

impl PartialEq for Zone {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name
    }
}

// DataFusion's own `execution.time_zone` would make its functions return zoned timestamps.
extensions_options! {
    struct ZoneOption {
        pub time_zone: String, default = "UTC".to_owned()
    }
}

impl ConfigExtension for ZoneOption {
    const PREFIX: &'static str = "wharf";
}
