//! One writer, so that every version is known: time travel, changes, undo, restore and cleaning.

use std::collections::BTreeMap;

use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use super::client::Client;
use super::model::{Kind, Model, Visible};
use super::writer::Writer;
use crate::{Engine, Options};

const ROUNDS: usize = 2;
const STEPS_PER_ROUND: usize = 25;

struct Story {
    writer: Writer,
    random: StdRng,
    /// Every version that can still be read.
    versions: BTreeMap<i64, Model>,
    tags: Vec<i64>,
    /// The first of the versions that are kept for their age.
    oldest: i64,
    context: String,
}

pub(super) async fn run(kind: Kind, seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let (writer, random, versions) =
        (Writer::new(kind, seed, 0), StdRng::seed_from_u64(seed), BTreeMap::from([(1, Model::new(kind))]));
    let mut story =
        Story { writer, random, versions, tags: Vec::new(), oldest: 1, context: format!("{kind:?}, seed {seed}") };
    for round in 0..ROUNDS {
        let engine = Engine::open(Options::new(directory.path())).await.unwrap();
        let mut client = Client::new(&engine, 0);
        if round == 0 {
            client.rows("CREATE DATABASE db").await;
            client.rows(&kind.create_table()).await;
        }
        for _ in 0..STEPS_PER_ROUND {
            story.step(&mut client).await;
        }
        for version in story.versions.keys().copied().collect::<Vec<_>>() {
            story.check_version(&mut client, version).await;
        }
        engine.shutdown().await;
    }
}

impl Story {
    async fn step(&mut self, client: &mut Client) {
        let version = *self.versions.keys().nth(self.random.random_range(0..self.versions.len())).unwrap();
        match self.random.random_range(0..24) {
            0..=3 => self.undo(client).await,
            4 | 5 => {
                client.rows(&format!("RESTORE TABLE db.t TO VERSION AS OF {version}")).await;
                self.writer.model = self.versions[&version].clone();
            }
            6 => {
                client
                    .rows(&format!("ALTER TABLE db.t CREATE TAG IF NOT EXISTS v{version} AS OF VERSION {version}"))
                    .await;
                self.tags.push(version);
            }
            7 => self.clean(client).await,
            8..=10 => _ = client.rows("ALTER TABLE db.t COMPACT").await,
            _ => self.writer.step(client).await,
        }
        assert_eq!(client.table("TRUE").await, self.writer.model.visible(), "{}", self.context);
        self.versions.insert(client.version(), self.writer.model.clone());
        if self.versions.contains_key(&version) {
            self.check_version(client, version).await;
        }
    }

    /// Where it succeeds, each key must be as if the load had never been.
    async fn undo(&mut self, client: &mut Client) {
        let loads =
            client.rows("DESCRIBE HISTORY db.t WHERE Operation IN ('STREAM LOAD', 'UPDATE', 'DELETE') LIMIT 3").await;
        let Some(load) = loads.get(self.random.random_range(0..3)) else { return };
        let words: Vec<_> = load.split(' ').collect();
        let (version, label): (i64, _) = (words[0].parse().unwrap(), words[words.len() - 5]);
        match client.try_rows(&format!("UNDO LOAD db.`{label}`")).await {
            Ok(_) => self.writer.model.undo(&self.versions[&(version - 1)], &self.versions[&version]),
            Err(error) => {
                let is_latest = version == client.version() && version > self.oldest;
                assert!(
                    !is_latest && (error.to_string().contains("cannot be undone") || version <= self.oldest),
                    "{}: {error}",
                    self.context
                );
            }
        }
    }

    async fn clean(&mut self, client: &mut Client) {
        client.rows(r#"ALTER TABLE db.t SET ("history_keep_seconds" = "0")"#).await;
        client.rows("VACUUM db.t").await;
        self.oldest = client.version();
        self.versions.retain(|version, _| self.tags.contains(version));
        self.versions.insert(self.oldest, self.writer.model.clone());
        client.rows(r#"ALTER TABLE db.t SET ("history_keep_seconds" = "3600")"#).await;
    }

    async fn check_version(&self, client: &mut Client, version: i64) {
        let (expected, context) = (self.versions[&version].visible(), format!("{}, version {version}", self.context));
        assert_eq!(
            client.keyed_rows(&format!("SELECT k, s, a, b FROM db.t FOR VERSION AS OF {version}")).await,
            expected,
            "{context}"
        );
        let Some(before) = self.versions.get(&(version - 1)).filter(|_| version > self.oldest) else { return };
        let side = |types: &str| {
            format!(
                "SELECT k, s, a, b FROM table_changes('db.t', {version}, {version}) WHERE _change_type IN ({types})"
            )
        };
        let (removed, added) = (side("'delete', 'update_preimage'"), side("'insert', 'update_postimage'"));
        let (removed, added) = (client.keyed_rows(&removed).await, client.keyed_rows(&added).await);
        assert_eq!(joined(before.visible(), added), joined(expected, removed), "{context}");
    }
}

fn joined(mut rows: Visible, more: Visible) -> Visible {
    for (key, more) in more {
        let rows = rows.entry(key).or_default();
        rows.extend(more);
        rows.sort();
    }
    rows
}
