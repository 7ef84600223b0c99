//! Seeded queries over stored tables, against DataFusion as it comes over the same rows in memory.

use arrow::array::RecordBatch;
use datafusion::physical_plan::{collect, displayable};
use datafusion::prelude::SessionContext;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};

use crate::model_test::client::Client;
use crate::session::Scope;
use crate::sql::Cursor;
use crate::values::text_at;
use crate::{Engine, Options};

/// A table's name, the ranges of `k` that separate statements insert, and the `k` that is then deleted.
type Recipe = (&'static str, &'static [(u32, u32)], &'static str);
const TABLES: [Recipe; 4] = [
    ("large", &[(0, 30_000), (30_000, 70_000)], "k % 97 = 3"),
    ("medium", &[(2000, 9000), (0, 6000), (50, 60)], "k between 4000 and 4100"),
    ("small", &[(0, 300)], "k = 5"),
    ("tiny", &[(0, 4), (3, 9)], "k = 99"),
];
/// `a` is nearly unique, `b` has a dictionary, `c` is too spread out for a bitmap, and `s` is text.
const COLUMNS: &str = "value / 2 AS k, CASE WHEN value % 11 = 0 THEN NULL ELSE value * 7919 % 9001 END AS a,
    CASE WHEN value % 13 = 0 THEN NULL ELSE value % 251 END AS b, value % 4001 * 1000003 * 1000003 AS c,
    CASE WHEN value % 17 = 0 THEN NULL ELSE concat('a longer text ', value % 1009) END AS s";

struct Pair {
    ours: Client,
    theirs: SessionContext,
    _directory: tempfile::TempDir,
}

impl Pair {
    async fn new() -> Self {
        let directory = tempfile::tempdir().unwrap();
        let mut ours = Client::new(&Engine::open(Options::new(directory.path())).await.unwrap(), 1);
        let theirs = SessionContext::new();
        ours.rows("CREATE DATABASE db").await;
        ours.rows("USE db").await;
        for (name, ranges, deleted) in TABLES {
            ours.rows(&format!(
                "CREATE TABLE {name} (k BIGINT, a INT, b BIGINT, c BIGINT, s STRING) DUPLICATE KEY (k)"
            ))
            .await;
            let select =
                |(start, end): &(u32, u32)| format!("SELECT {COLUMNS} FROM generate_series({start}, {})", end - 1);
            for range in ranges {
                // The limit keeps the rows in one lane, so that the files of `large` do not overlap.
                let rows = select(range).replace("value / 2", "value DIV 2");
                ours.rows(&format!("INSERT INTO {name} {rows} ORDER BY value LIMIT 1000000")).await;
            }
            ours.rows(&format!("DELETE FROM {name} WHERE {deleted}")).await;
            let all = ranges.iter().map(select).collect::<Vec<_>>().join(" UNION ALL ");
            theirs.sql(&format!("CREATE TABLE {name} AS SELECT * FROM ({all}) WHERE NOT ({deleted})")).await.unwrap();
        }
        Self { ours, theirs, _directory: directory }
    }

    /// Returns our plan.
    async fn compare(&mut self, sql: &str) -> String {
        let expected = lines(self.theirs.sql(sql).await.unwrap().collect().await.unwrap());
        let plan = self.ours.rows(&format!("EXPLAIN {sql}")).await.join("\n");
        assert_eq!(self.ours.rows(sql).await, expected, "{sql}\n{plan}");
        let (frugal_rows, frugal_plan) = self.run_frugally(sql).await;
        assert_eq!(frugal_rows, expected, "{sql}\n{frugal_plan}");
        plan + &frugal_plan
    }

    /// As a query does after it has run out of memory.
    async fn run_frugally(&self, sql: &str) -> (Vec<String>, String) {
        let core = &self.ours.engine.core;
        let (mut scope, state) = (
            Scope::new(core.clone(), 2, "root", "localhost"),
            core.frugal(core.state(&core.zone), &core.zone).unwrap(),
        );
        scope.current_database = Some("db".to_owned());
        let query = scope.plan_query(Cursor::read(sql, Cursor::query).unwrap(), &state).unwrap();
        let plan = state.create_physical_plan(&query.plan).await.unwrap();
        let shown = displayable(plan.as_ref()).indent(true).to_string();
        (lines(collect(plan, state.task_ctx()).await.unwrap()), shown)
    }
}

fn lines(batches: Vec<RecordBatch>) -> Vec<String> {
    let line = |batch: &RecordBatch, row| {
        batch.columns().iter().map(|values| text_at(values, row).unwrap_or("NULL".into())).collect::<Vec<_>>().join(" ")
    };
    batches.iter().flat_map(|batch| (0..batch.num_rows()).map(|row| line(batch, row))).collect()
}

fn filter(rng: &mut StdRng, table: &str) -> String {
    let number = rng.random_range(0..260);
    let choices = [
        format!("{table}.k < {}", number * 20),
        format!("{table}.k BETWEEN {number} AND {}", number * 90),
        format!("({table}.b >= {number} OR {table}.b IS NULL)"),
        format!("{table}.b NOT IN ({number}, 3, 200)"),
        format!("{table}.a % 3 = 1"),
        format!("{table}.s LIKE '%{}%'", number % 10),
        format!("{table}.s <> 'a longer text {number}'"),
        format!("{table}.a > {table}.b"),
    ];
    choices.choose(rng).unwrap().clone()
}

fn equality(rng: &mut StdRng, left: &str, right: &str) -> String {
    let pairs = [("k", "k"), ("a", "k"), ("k", "a"), ("a", "a"), ("b", "k"), ("c", "c"), ("k + 1", "a")];
    let (own, other) = pairs.choose(rng).unwrap();
    let more = ["", "", "", " AND L.s = R.s", " AND L.b <> R.b", " AND L.k = R.b"].choose(rng).unwrap();
    format!("L.{own} = R.{other}{more}").replace("L.", &format!("{left}.")).replace("R.", &format!("{right}."))
}

fn input(rng: &mut StdRng, is_first: bool) -> String {
    let name = TABLES[if is_first { rng.random_range(0..2) } else { rng.random_range(1..4) }].0;
    match rng.random_range(0..8) {
        0 => format!("(SELECT k, min(a) AS a, max(b) AS b, count(*) AS c, min(s) AS s FROM {name} GROUP BY k)"),
        1 => format!("(SELECT * FROM {name} ORDER BY k, c, a NULLS FIRST, b NULLS FIRST, s NULLS FIRST LIMIT 200)"),
        2 => format!("(SELECT * FROM {name} UNION ALL SELECT * FROM tiny)"),
        _ => name.to_owned(),
    }
}

fn join_query(rng: &mut StdRng) -> String {
    let count = rng.random_range(1..5);
    let any = |rng: &mut StdRng, below: usize| format!("t{}", rng.random_range(0..below));
    let mut from = format!("{} t0", input(rng, true));
    for number in 1..count {
        let (kind, other) = (["", "", "", "", "LEFT", "RIGHT", "FULL"].choose(rng).unwrap(), any(rng, number));
        from += &format!(
            " {kind} JOIN {} t{number} ON {}",
            input(rng, false),
            equality(rng, &other, &format!("t{number}"))
        );
    }
    let mut conditions = vec!["1 = 1".to_owned()];
    for _ in 0..rng.random_range(0..3) {
        let (table, inner, not) = (any(rng, count), TABLES[rng.random_range(1..4)].0, ["", "NOT"].choose(rng).unwrap());
        conditions.push(match rng.random_range(0..4) {
            0 => format!(
                "{not} EXISTS (SELECT 1 FROM {inner} x WHERE {} AND {})",
                equality(rng, &table, "x"),
                filter(rng, "x")
            ),
            1 => format!("{table}.b IN (SELECT a FROM {inner} x WHERE {})", filter(rng, "x")),
            _ => filter(rng, &table),
        });
    }
    let totals: Vec<_> = (0..count).map(|number| format!("sum(t{number}.k), count(t{number}.s)")).collect();
    format!("SELECT count(*), {} FROM {from} WHERE {}", totals.join(", "), conditions.join(" AND "))
}

#[tokio::test(flavor = "multi_thread")]
async fn plans_give_the_answers_that_datafusion_alone_gives() {
    let (mut pair, mut plans) = (Pair::new().await, String::new());
    let seeds = std::env::var("WHARF_SEEDS").map_or(120, |seeds| seeds.parse().unwrap());
    for seed in 0..seeds {
        let rng = &mut StdRng::seed_from_u64(seed);
        let (table, order) = (TABLES[seed as usize % 2].0, ["k", "k DESC", "c DESC"].choose(rng).unwrap());
        let (column, condition) = (order.trim_end_matches(" DESC"), filter(rng, table));
        let sql = match seed % 12 {
            0 | 1 => format!("SELECT {column} FROM {table} WHERE {condition} ORDER BY {order} LIMIT 30"),
            2 | 3 => format!(
                "SELECT k, count(*), sum(a) FROM {table} WHERE {condition} GROUP BY k HAVING sum(b) > 490 ORDER BY k"
            ),
            4 => format!(
                "SELECT coalesce(b, -1) AS x, grouping(b) AS g, count(*), count(DISTINCT a), sum(k), min(s)
                FROM {table} WHERE {condition} GROUP BY {} ORDER BY x, g",
                ["ROLLUP (b)", "GROUPING SETS ((b), (), (b))"].choose(rng).unwrap()
            ),
            _ => join_query(rng),
        };
        plans += &pair.compare(&sql).await;
    }
    for used in ["IN join keys", "SortedGroupsExec", "EachSetExec", "in key order", "backwards", "SortMergeJoin"] {
        assert!(plans.contains(used), "no plan has {used}");
    }
    pair.ours.engine.shutdown().await;
}
