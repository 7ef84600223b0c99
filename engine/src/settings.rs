//! What ADMIN SET FRONTEND CONFIG changes. As in the originals, a restart brings back the defaults.

use std::ops::RangeInclusive;
use std::time::Duration;

use parking_lot::Mutex;

use crate::error::{Error, Result};
use crate::limits::{self, Limit};
use crate::properties::Properties;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Values {
    pub desired_max_waiting_jobs: u64,
    pub empty_load_as_error: bool,
    pub enable_batch_delete_by_default: bool,
    pub label_keep_max_second: u64,
    pub load_parallel_instance_num: u64,
    pub max_broker_concurrency: u64,
    pub max_broker_load_job_concurrency: u64,
    pub min_bytes_per_broker_scanner: u64,
    pub min_rows_to_distribute: u64,
    pub qe_slow_log_ms: u64,
    /// Until `load_parallel_instance_num` is set, each machine runs a lane for each of its cores.
    pub has_chosen_lanes: bool,
}

enum Slot<'a> {
    Number(&'a mut u64, RangeInclusive<u64>),
    Switch(&'a mut bool),
}

impl Values {
    /// Each with its name and its meaning.
    fn slots(&mut self) -> [(&'static str, Slot<'_>, &'static str); 10] {
        use Slot::{Number, Switch};
        [
            (
                "desired_max_waiting_jobs",
                Number(&mut self.desired_max_waiting_jobs, 1..=100_000),
                "The most loads that may wait",
            ),
            (
                "empty_load_as_error",
                Switch(&mut self.empty_load_as_error),
                "Whether a load that writes no row is cancelled",
            ),
            (
                "enable_batch_delete_by_default",
                Switch(&mut self.enable_batch_delete_by_default),
                "Whether loads may delete from a new UNIQUE KEY table",
            ),
            (
                "label_keep_max_second",
                Number(&mut self.label_keep_max_second, 1..=u32::MAX.into()),
                "How long the details and receipt of an ended job are kept",
            ),
            (
                "load_parallel_instance_num",
                Number(&mut self.load_parallel_instance_num, 1..=1024),
                "The most lanes that one load runs on one machine",
            ),
            (
                "max_broker_concurrency",
                Number(&mut self.max_broker_concurrency, 1..=1024),
                "The most lanes that one load runs",
            ),
            (
                "max_broker_load_job_concurrency",
                Number(&mut self.max_broker_load_job_concurrency, 0..=1024),
                "The most loads that run at once",
            ),
            (
                "min_bytes_per_broker_scanner",
                Number(&mut self.min_bytes_per_broker_scanner, 1..=i64::MAX as u64),
                "The least input that earns a load another lane",
            ),
            (
                "min_rows_to_distribute",
                Number(&mut self.min_rows_to_distribute, 0..=i64::MAX as u64),
                "The least that a query must read of one table to run on workers",
            ),
            (
                "qe_slow_log_ms",
                Number(&mut self.qe_slow_log_ms, 0..=i64::MAX as u64),
                "The time from which a statement is logged as slow",
            ),
        ]
    }
}

#[derive(Debug)]
pub(crate) struct Settings(Mutex<Values>);

pub(crate) struct Listed {
    pub name: &'static str,
    pub value: String,
    pub type_name: &'static str,
    pub meaning: &'static str,
    pub is_mutable: bool,
}

impl Settings {
    pub fn new(cores: usize, slow_query_time: Duration) -> Self {
        Self(Mutex::new(Values {
            desired_max_waiting_jobs: 1024,
            empty_load_as_error: true,
            enable_batch_delete_by_default: false,
            label_keep_max_second: 30 * 86_400,
            load_parallel_instance_num: cores as u64,
            max_broker_concurrency: 1024,
            max_broker_load_job_concurrency: 5,
            min_bytes_per_broker_scanner: 4 << 20,
            min_rows_to_distribute: 500_000,
            qe_slow_log_ms: slow_query_time.as_millis() as u64,
            has_chosen_lanes: false,
        }))
    }

    pub fn get(&self) -> Values {
        *self.0.lock()
    }

    /// Changes all of them or none.
    pub fn set(&self, mut properties: Properties) -> Result<()> {
        let mut current = self.0.lock();
        let mut values = *current;
        values.has_chosen_lanes |=
            properties.iter().any(|(key, _)| key.eq_ignore_ascii_case("load_parallel_instance_num"));
        for (name, slot, _) in values.slots() {
            match slot {
                Slot::Switch(value) => *value = properties.take_bool(&[name])?.unwrap_or(*value),
                Slot::Number(value, range) => {
                    let expected = format!("a whole number from {} to {}", range.start(), range.end());
                    match properties.take_parsed(&[name], &expected)? {
                        Some(number) if !range.contains(&number) => {
                            return Err(Error::invalid(format!("{name} must be {expected}")));
                        }
                        number => *value = number.unwrap_or(*value),
                    }
                }
            }
        }
        if let Some(limit) = limits::ALL.iter().find(|limit| properties.iter().any(|(key, _)| key == limit.name)) {
            return Err(Error::invalid(format!("{limit} is built in, and cannot be changed")));
        }
        properties.finish()?;
        *current = values;
        Ok(())
    }

    pub fn list(&self) -> Vec<Listed> {
        let describe = |(name, slot, meaning): (_, Slot, _)| {
            let (value, type_name) = match slot {
                Slot::Number(value, _) => (value.to_string(), "long"),
                Slot::Switch(value) => (value.to_string(), "boolean"),
            };
            Listed { name, value, type_name, meaning, is_mutable: true }
        };
        let fixed = |&Limit { name, value, meaning }| Listed {
            name,
            value: value.to_string(),
            type_name: "long",
            meaning,
            is_mutable: false,
        };
        let mut all: Vec<_> =
            self.get().slots().into_iter().map(describe).chain(limits::ALL.iter().map(fixed)).collect();
        all.sort_by_key(|setting| setting.name);
        all
    }
}
