"""200 connections that query, load and export for a long time, while large loads come and go."""

import shutil
import statistics
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import count
from multiprocessing import get_context

from harness.client import Client
from harness.machine import descriptor_count, resident_memory_bytes
from harness.processes import LOOPBACK
from proofs import IS_FULL_SIZE, PAD, SEED, User, assert_exports_whole, infile, repeating

SECONDS = 1200 if IS_FULL_SIZE else 12
PAUSE_SECONDS = 2 if IS_FULL_SIZE else 8
LARGE_LOAD_ROWS = 6_000_000 if IS_FULL_SIZE else 200_000
KEYS = 20_000
MB = 1 << 20


class Work:
    def __init__(self, user, directory):
        self.directory, self.numbers = directory, count()
        user.client.use_new_database("db")
        brief = "PROPERTIES ('history_keep_seconds' = '10')"
        user.query(f"CREATE TABLE t (id INT, twice INT, pad STRING) PRIMARY KEY (id) {brief}")
        user.query(f"INSERT INTO t SELECT value, 2 * value, '' FROM generate_series(0, {KEYS - 1})")
        rows = ((n * 7919 % LARGE_LOAD_ROWS, f"row number {n}") for n in range(LARGE_LOAD_ROWS))
        self.large = infile(directory / "large", rows, "large")

    def rows(self, random, pad=""):
        return [(key, 2 * key, pad) for key in random.sample(range(KEYS), 70)]

    def query(self, user, random):
        key = random.randrange(KEYS)
        sql, answer = random.choice(
            [
                (f"SELECT twice FROM t WHERE id = {key}", 2 * key),
                ("SELECT sum(twice) FROM t", KEYS * (KEYS - 1)),
                ("SELECT count(*) FROM t a JOIN t b ON a.twice = b.id", KEYS // 2),
                (f"SELECT id FROM t ORDER BY twice LIMIT 1 OFFSET {key}", key),
            ]
        )
        assert user.query(sql) == [(answer,)], sql

    def insert(self, user, random):
        user.query(f"INSERT INTO t VALUES {', '.join(map(str, self.rows(random)))}")

    def stream(self, user, random):
        user.stream("t", self.rows(random, random.choice(["", "", "", PAD[:3800]])))

    def load(self, user, random):
        path = self.directory / f"rows{next(self.numbers)}"
        user.load(path.name, infile(path, self.rows(random), "t"))
        path.unlink()

    def export(self, user, random):
        path, kind = (
            self.directory / f"out{next(self.numbers)}",
            random.choice(["csv", "orc", "parquet"]),
        )
        (summary,) = user.query(
            f'SELECT id, twice FROM t INTO OUTFILE "file://{path}/" FORMAT AS {kind}'
        )
        assert summary[1] == KEYS
        assert_exports_whole(path)
        shutil.rmtree(path)

    def large_load(self, user):
        user.query("CREATE TABLE large (id INT, name STRING) UNIQUE KEY (id)")
        user.load(f"large{next(self.numbers)}", self.large)
        assert user.query("SELECT count(*) FROM large") == [(LARGE_LOAD_ROWS,)]
        user.query("DROP TABLE large FORCE")


def round_trips(port, stop_file):
    """Runs in a process of its own, so that the other clients' threads do not delay it."""
    seconds = []
    with Client(LOOPBACK, port, "") as client:
        while not stop_file.exists():
            started = time.perf_counter()
            assert client.query("SELECT 1") == [(1,)]
            seconds.append(time.perf_counter() - started)
            time.sleep(0.01)
    return seconds


def test_many_connections_for_a_long_time(own_server, tmp_path, report):
    server, samples, waits, done, over = own_server, [], [], count(), threading.Event()

    def paused(action):
        def act(user, random):
            if not over.wait(random.uniform(0, PAUSE_SECONDS)):
                action(user, random)
                next(done)

        return act

    with User(server) as user, ProcessPoolExecutor(1, get_context("spawn")) as prober:
        work, stop_file = Work(user, tmp_path), tmp_path / "stop"
        prober.submit(int).result()
        idle_descriptors = descriptor_count(server.pid)
        mix = {work.query: 150, work.insert: 20, work.stream: 15, work.load: 10, work.export: 5}
        actions = [paused(action) for action, copies in mix.items() for _ in range(copies)]
        with repeating(server, actions, SEED, stop=over) as failed:
            end = time.monotonic() + SECONDS
            while time.monotonic() < end and not failed.is_set():
                probing = prober.submit(round_trips, server.mysql_port, stop_file)
                try:
                    work.large_load(user)
                finally:
                    stop_file.touch()
                waits += probing.result()
                stop_file.unlink()
                for _ in range(10):
                    failed.wait(SECONDS / 200)
                    samples.append(
                        (resident_memory_bytes(server.pid), descriptor_count(server.pid))
                    )
        while len(user.query("SHOW PROCESSLIST")) > 1:
            time.sleep(0.05)
        # The catalog keeps a few connections for reading.
        assert descriptor_count(server.pid) < idle_descriptors + 30

    quarter = len(samples) // 4
    quarters = [samples[part * quarter : (part + 1) * quarter] for part in range(4)]
    memory, descriptors = ([statistics.median(s[i] for s in q) for q in quarters] for i in (0, 1))
    waits.sort()
    shown = [round(1000 * waits[int(share * (len(waits) - 1))], 1) for share in (0.5, 0.99, 1)]
    report(
        f"{next(done)} operations; by quarter, MB {[int(m) // MB for m in memory]} and descriptors "
        f"{descriptors}; ms for SELECT 1 in large loads (median, 99%, most) {shown}"
    )
    # A short run is still warming up at its end.
    assert memory[3] < memory[1] + (24 if IS_FULL_SIZE else 320) * MB
    assert descriptors[3] < descriptors[1] + (20 if IS_FULL_SIZE else 200)
