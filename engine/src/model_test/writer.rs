//! One writer's random steps. Each is done to the table and to the model alike.

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::WRITERS;
use super::client::{Client, request};
use super::model::{Change, Kind, Model};
use crate::table::compaction::{self, Goal};
use crate::{TransactionName, TransactionStep};

const KEYS: i64 = 60;

pub(super) struct Writer {
    pub number: i64,
    pub model: Model,
    kind: Kind,
    seed: u64,
    random: StdRng,
    /// It may wait through other writes and restarts. With whether it has a merge condition.
    prepared: Option<(i64, Vec<Change>, bool)>,
}

impl Writer {
    pub fn new(kind: Kind, seed: u64, number: i64) -> Self {
        let random = StdRng::seed_from_u64(seed * 100 + number as u64);
        Self { number, model: Model::new(kind), kind, seed, random, prepared: None }
    }

    pub async fn step(&mut self, client: &mut Client) {
        let own = format!("k % {WRITERS} = {}", self.number);
        let (from, width) = (self.random.random_range(0..KEYS * WRITERS), self.random.random_range(0..60));
        let (some, is_chosen) =
            (format!("{own} AND k BETWEEN {from} AND {}", from + width), |key| (from..=from + width).contains(&key));
        let table = client.engine.core.catalog.table("db", "t").unwrap().id;
        match self.random.random_range(0..20) {
            0 | 1 => compaction::run(&client.engine.core.warehouse, table, Goal::Tidy).await.unwrap(),
            2 => _ = client.rows("ALTER TABLE db.t COMPACT").await,
            3 | 4 => {
                client.rows(&format!("DELETE FROM db.t WHERE {some}")).await;
                self.model.delete_where(is_chosen);
            }
            5 if self.kind.is_keyed() => {
                client.rows(&format!("UPDATE db.t SET s = s - 1, b = a WHERE {some}")).await;
                self.model.update_where(is_chosen);
            }
            6..=8 if self.prepared.is_some() => self.end_prepared(client).await,
            _ => self.load(client).await,
        }
        assert_eq!(
            client.table(&own).await,
            self.model.visible(),
            "{:?}, seed {}, writer {}",
            self.kind,
            self.seed,
            self.number
        );
    }

    async fn end_prepared(&mut self, client: &Client) {
        let (Some((id, changes, has_condition)), commits) = (self.prepared.take(), self.random.random_bool(0.8)) else {
            return;
        };
        let step = if commits { TransactionStep::Commit } else { TransactionStep::Abort };
        assert_eq!(client.engine.step_transaction(request(), TransactionName::Id(id), step).await.error, None);
        changes.into_iter().filter(|_| commits).for_each(|change| self.model.apply(change, has_condition));
    }

    async fn load(&mut self, client: &Client) {
        // A few rows go inline, padded ones make a file, and very many fill more than one key block.
        let (rows, padding) = match self.random.random_range(0..20) {
            0 if self.kind != Kind::Duplicate => (18_000, 0),
            0..=5 => (100, 3000),
            _ => (self.random.random_range(1..8), 0),
        };
        let modes = ["UPSERT", "UPSERT", "UPDATE_FIXED_COLUMNS", "UPDATE_FLEXIBLE_COLUMNS"];
        let mode = if self.kind.is_keyed() && rows < 1000 { modes[self.random.random_range(0..4)] } else { modes[0] };
        let listed = [0, 1, 2].map(|_| mode != "UPDATE_FIXED_COLUMNS" || self.random.random_bool(0.5));
        let is_flexible = mode == "UPDATE_FLEXIBLE_COLUMNS";
        let has_condition = self.kind == Kind::Primary && listed[0] && !is_flexible && self.random.random_bool(0.5);
        let mut change = |_| Change {
            key: self.random.random_range(0..KEYS) * WRITERS + self.number,
            values: listed.map(|is_listed| {
                (is_listed && !(is_flexible && self.random.random_bool(0.4))).then(|| self.random.random_range(0..9))
            }),
            deletes: self.kind.is_keyed() && self.random.random_bool(0.2),
        };
        let changes: Vec<_> = (0..rows).map(&mut change).collect();

        let sign = if self.kind == Kind::Primary { "__op" } else { "__DORIS_DELETE_SIGN__" };
        let line = |change: &Change| {
            let values = ["s", "a", "b"]
                .iter()
                .zip(change.values)
                .filter_map(|(name, value)| Some(format!(r#","{name}":{}"#, value?)));
            let (key, deletes, padding) = (change.key, u8::from(change.deletes), "x".repeat(padding));
            format!(r#"{{"k":{key},"{sign}":{deletes},"padding":"{padding}"{}}}"#, values.collect::<String>()) + "\n"
        };
        let columns = ["s", "a", "b", sign].into_iter().zip(listed.into_iter().chain([self.kind.is_keyed()]));
        let columns: String = columns.filter(|(_, is_listed)| *is_listed).map(|(name, _)| format!(",{name}")).collect();
        let (columns, prepares) =
            (format!("k,padding{columns}"), self.prepared.is_none() && self.random.random_bool(0.2));
        let options = [
            ("format", "json"),
            ("unique_key_update_mode", mode),
            ("columns", if is_flexible { "" } else { &columns }),
            ("merge_condition", if has_condition { "s" } else { "" }),
            ("two_phase_commit", if prepares { "true" } else { "" }),
        ];
        let report = client.load(&options, changes.iter().map(line).collect()).await;
        assert_eq!(report.loaded_rows, rows);
        match report.transaction.filter(|_| prepares) {
            Some(id) => self.prepared = Some((id, changes, has_condition)),
            None => changes.into_iter().for_each(|change| self.model.apply(change, has_condition)),
        }
    }
}
