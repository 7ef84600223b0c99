//! Random writes from several writers at once, with flushes, compactions and restarts, against a `BTreeMap`.
//!
//! The writers share files, syncs and compactions. Each has its own keys, so the outcome does not
//! depend on how they interleave. `WHARF_MODEL_SEEDS=100` runs more seeds than the default.

pub(crate) mod client;
mod history;
mod model;
mod writer;

use std::collections::BTreeMap;

use futures::future::join_all;

use self::client::Client;
use self::model::Kind;
use self::writer::Writer;
use crate::{Engine, Options};

const WRITERS: i64 = 4;
const ROUNDS: usize = 3;
const STEPS_PER_ROUND: usize = 12;

async fn run(kind: Kind, seed: u64) {
    let directory = tempfile::tempdir().unwrap();
    let mut writers: Vec<_> = (0..WRITERS).map(|number| Writer::new(kind, seed, number)).collect();
    for round in 0..ROUNDS {
        let engine = Engine::open(Options::new(directory.path())).await.unwrap();
        let mut client = Client::new(&engine, 0);
        if round == 0 {
            client.rows("CREATE DATABASE db").await;
            client.rows(&kind.create_table()).await;
        }
        let write = |mut writer: Writer| {
            let mut client = Client::new(&engine, writer.number as u32 + 1);
            tokio::spawn(async move {
                for _ in 0..STEPS_PER_ROUND {
                    writer.step(&mut client).await;
                }
                writer
            })
        };
        writers = join_all(writers.into_iter().map(write)).await.into_iter().map(Result::unwrap).collect();
        let expected: BTreeMap<_, _> = writers.iter().flat_map(|writer| writer.model.visible()).collect();
        assert_eq!(client.table("TRUE").await, expected, "{kind:?}, seed {seed}, round {round}");
        let count = expected.values().map(Vec::len).sum::<usize>().to_string();
        assert_eq!(client.rows("SELECT count(*) FROM db.t").await, [count], "{kind:?}, seed {seed}, round {round}");
        engine.shutdown().await;
    }
}

async fn run_seeds(kind: Kind) {
    for seed in 0..std::env::var("WHARF_MODEL_SEEDS").map_or(1, |count| count.parse().unwrap()) {
        run(kind, seed).await;
        history::run(kind, seed).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_unique_table_with_a_sequence_agrees_with_the_model() {
    run_seeds(Kind::Sequence).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_primary_key_table_agrees_with_the_model() {
    run_seeds(Kind::Primary).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn an_aggregate_table_agrees_with_the_model() {
    run_seeds(Kind::Aggregate).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_duplicate_table_agrees_with_the_model() {
    run_seeds(Kind::Duplicate).await;
}
