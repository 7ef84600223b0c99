//! A load's job properties.

use wharf_catalog::Priority;

use crate::error::{Error, Result};
use crate::properties::Properties;
use crate::zone::Zone;

const DEFAULT_TIMEOUT_SECONDS: u64 = 14_400;
const MAX_TIMEOUT_SECONDS: u64 = 365 * 86_400;
pub(super) const DEFAULT_REJECTED_SAMPLES: usize = 1000;
const MAX_REJECTED_SAMPLES: usize = 10_000;

/// These tune a cluster, or forbid a match of names that is only tried when the exact one fails.
const WITHOUT_EFFECT: &[&str] =
    &["case_sensitive", "cluster", "version", "load_parallelism", "send_batch_parallelism", "load_to_single_tablet"];

#[derive(Clone, Debug)]
pub(super) struct JobOptions {
    pub timeout_seconds: u64,
    pub max_filter_ratio: f64,
    pub strict: bool,
    pub zone: Zone,
    pub memory_bytes: Option<u64>,
    pub priority: Priority,
    pub skip_loaded_files: bool,
    pub rejected_samples: usize,
    /// Whether a few rows go into the catalog, and not into a file.
    pub may_inline: bool,
    pub update: Update,
    pub refuses_new_keys: bool,
    pub merge_condition: Option<String>,
}

/// Which columns of a stored row a load into a keyed table replaces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Update {
    WholeRows,
    ListedColumns,
    /// Those whose keys each JSON object has.
    PresentColumns,
}

impl JobOptions {
    pub fn new(zone: Zone) -> Self {
        Self {
            timeout_seconds: DEFAULT_TIMEOUT_SECONDS,
            max_filter_ratio: 0.0,
            strict: false,
            zone,
            memory_bytes: None,
            priority: Priority::Normal,
            skip_loaded_files: false,
            rejected_samples: DEFAULT_REJECTED_SAMPLES,
            may_inline: false,
            update: Update::WholeRows,
            refuses_new_keys: false,
            merge_condition: None,
        }
    }

    /// Takes the properties that it knows, and keeps its present values for the rest.
    pub fn take_from(&mut self, properties: &mut Properties) -> Result<()> {
        if let Some(seconds) = properties.take_parsed(&["timeout"], "a whole number of seconds")? {
            if !(1..=MAX_TIMEOUT_SECONDS).contains(&seconds) {
                return Err(Error::invalid(format!("timeout must be from 1 to {MAX_TIMEOUT_SECONDS} seconds")));
            }
            self.timeout_seconds = seconds;
        }
        if let Some(ratio) = properties.take_parsed(&["max_filter_ratio", "max-filter-ratio"], "a number")? {
            if !(0.0..=1.0).contains(&ratio) {
                return Err(Error::invalid("max_filter_ratio must between 0.0 and 1.0."));
            }
            self.max_filter_ratio = ratio;
        }
        self.strict = properties.take_bool(&["strict_mode"])?.unwrap_or(self.strict);
        self.skip_loaded_files = properties.take_bool(&["skip_loaded_files"])?.unwrap_or(self.skip_loaded_files);
        self.priority = take_priority(properties)?.unwrap_or(self.priority);
        if let Some(zone) = properties.take(&["timezone"]) {
            self.zone = zone.trim().parse()?;
        }
        if let Some(bytes) = properties.take_parsed(&["load_mem_limit", "exec_mem_limit"], "a whole number of bytes")? {
            self.memory_bytes = Some(bytes).filter(|&bytes| bytes > 0);
        }
        if let Some(count) = properties.take_parsed::<i64>(&["log_rejected_record_num"], "a whole number")? {
            let count = usize::try_from(count).unwrap_or(MAX_REJECTED_SAMPLES);
            self.rejected_samples = count.clamp(DEFAULT_REJECTED_SAMPLES, MAX_REJECTED_SAMPLES);
        }
        properties.take(WITHOUT_EFFECT);
        self.take_update(properties)
    }

    fn take_update(&mut self, properties: &mut Properties) -> Result<()> {
        let is_partial = [properties.take_bool(&["partial_update"])?, properties.take_bool(&["partial_columns"])?];
        if let Some(is_partial) = is_partial.into_iter().max().flatten() {
            self.update = if is_partial { Update::ListedColumns } else { Update::WholeRows };
        }
        let modes = [
            ("UPSERT", Update::WholeRows),
            ("UPDATE_FIXED_COLUMNS", Update::ListedColumns),
            ("UPDATE_FLEXIBLE_COLUMNS", Update::PresentColumns),
        ];
        self.update = properties.take_choice("unique_key_update_mode", &modes)?.unwrap_or(self.update);
        let behaviours = [("APPEND", false), ("ERROR", true)];
        self.refuses_new_keys =
            properties.take_choice("partial_update_new_key_behavior", &behaviours)?.unwrap_or(self.refuses_new_keys);
        // It chooses between ways to reach the same result.
        properties.take_choice("partial_update_mode", &[("row", ()), ("column", ()), ("auto", ())])?;
        self.merge_condition = properties.take(&["merge_condition"]).or(self.merge_condition.take());
        Ok(())
    }
}

pub(super) fn take_priority(properties: &mut Properties) -> Result<Option<Priority>> {
    let Some(name) = properties.take(&["priority"]) else { return Ok(None) };
    let priorities = [Priority::Lowest, Priority::Low, Priority::Normal, Priority::High, Priority::Highest];
    let found = priorities.into_iter().find(|priority| priority.name().eq_ignore_ascii_case(name.trim()));
    found.map(Some).ok_or_else(|| Error::invalid("priority must be one of LOWEST, LOW, NORMAL, HIGH and HIGHEST"))
}
