"""--memory-limit holds for the whole process: work spills or waits, or else fails alone."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from data_sets.customers import CUSTOMER, KEY, cached_customers
from harness.cache import cached
from harness.machine import peak_memory_bytes, reset_peak_memory
from harness.stream_load import load_path, require_loaded, send_chunked
from proofs import IS_FULL_SIZE, PAD, SEED, User, repeating

MB = 1 << 20
# A debug build's own pages, which the limit leaves out, are 100 MB more.
MAX_PEAK_BYTES = (768 if IS_FULL_SIZE else 896) * MB
ROWS = 2_000_000 if IS_FULL_SIZE else 500_000
"""Each is a kilobyte."""
TOO_LARGE = "does not fit in memory.*--memory-limit"


@pytest.fixture(scope="module")
def server(new_server):
    with new_server(flags=["--memory-limit", "512MB"]) as server:
        with User(server) as user:
            user.client.use_new_database("db")
            user.query("CREATE TABLE wide (id BIGINT, text STRING) DUPLICATE KEY (id)")
            user.query(
                f"""INSERT INTO wide SELECT value, concat(value * 7919 % {ROWS}, repeat('x', 1000))
                FROM generate_series(1, {ROWS})"""
            )
        yield server


@pytest.fixture
def user(server, report):
    reset_peak_memory(server.pid)
    with User(server) as user:
        yield user
    report(f"peak {peak_memory_bytes(server.pid) // MB} MB")
    assert peak_memory_bytes(server.pid) < MAX_PEAK_BYTES


def test_the_customers_load_twice_into_a_unique_table(user, tmp_path):
    rows = 6_000_000 if IS_FULL_SIZE else 100_000
    customers = cached_customers(cached("bench"), rows)
    shutil.copy(customers.file("csv"), tmp_path / "customers.csv")
    user.query(f"CREATE TABLE customer ({CUSTOMER.definitions}) UNIQUE KEY ({KEY})")
    source = f'DATA INFILE("file://{tmp_path}/customers.csv") INTO TABLE customer'
    for label in ("first", "second"):
        user.load(label, f'{source} COLUMNS TERMINATED BY "|"')
    assert user.query(f"SELECT count(*), sum({KEY}) FROM customer") == [
        (rows, rows * (rows + 1) // 2)
    ]


@pytest.mark.parametrize(
    ("sql", "answer"),
    [
        (
            "SELECT count(*), max(n) FROM (SELECT count(*) AS n FROM wide GROUP BY text) AS g",
            (ROWS, 1),
        ),
        (
            "SELECT count(*), sum(a.id = b.id) FROM wide a JOIN wide b ON a.text = b.text",
            (ROWS, ROWS),
        ),
        (
            "SELECT count(*), count(b.id) FROM wide a"
            " LEFT JOIN wide b ON a.text = b.text AND a.id + b.id > {rows}",
            (ROWS, ROWS // 2),
        ),
    ],
    ids=["aggregation", "join", "outer join"],
)
def test_a_query_larger_than_memory_spills(user, sql, answer):
    assert user.query(sql.format(rows=ROWS)) == [answer]


def test_a_sort_larger_than_memory_spills(user):
    ordered = [(n,) for n in sorted(range(1, ROWS + 1), key=lambda n: f"{n * 7919 % ROWS}x")]
    assert user.query("SELECT id FROM wide ORDER BY text") == ordered
    assert (
        user.query(f"SELECT id FROM wide ORDER BY text LIMIT 9 OFFSET {ROWS - 3}") == ordered[-3:]
    )


def test_an_insert_from_a_join_larger_than_memory_loads_each_row_once(user):
    user.query("CREATE TABLE pairs (id BIGINT, other BIGINT) DUPLICATE KEY (id)")
    user.query("INSERT INTO pairs SELECT a.id, b.id FROM wide a JOIN wide b ON a.text = b.text")
    assert user.query("SELECT count(*), sum(id = other) FROM pairs") == [(ROWS, ROWS)]


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT array_length(array_agg(concat(text, text))) FROM wide",
        "SELECT max(length(t)), max(n) FROM"
        " (SELECT concat(text, text) AS t, count(*) OVER () AS n FROM wide) AS w",
    ],
    ids=["reserved", "unreserved"],
)
def test_a_query_that_cannot_fit_fails_alone(user, server, sql):
    def bystander(other, random):
        assert other.query("SELECT count(DISTINCT id) FROM wide WHERE id <= 20000") == [(20_000,)]

    with repeating(server, [bystander] * 2, SEED), pytest.raises(pymysql.Error, match=TOO_LARGE):
        user.query(sql)


def test_many_large_bodies_at_once_wait_for_memory(user, server):
    bodies, keys = 24, 25_000 if IS_FULL_SIZE else 10_000
    user.query("CREATE TABLE keyed (id BIGINT, pad STRING) UNIQUE KEY (id)")

    def send(body):
        chunks = (
            "".join(
                f"{body * keys + n * 7919 % keys}\t{PAD}\n" for n in range(start, start + 250)
            ).encode()
            for start in range(0, keys, 250)
        )
        require_loaded(
            send_chunked(server.backend_port, load_path("db", "keyed"), {}, chunks), keys
        )

    with ThreadPoolExecutor(bodies) as pool:
        list(pool.map(send, range(bodies)))
    assert user.query("SELECT count(*), max(id) + 1 FROM keyed") == [(bodies * keys,) * 2]
