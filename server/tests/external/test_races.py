"""DROP, TRUNCATE and ALTER against loads, queries and compaction: some serial order explains all.

Each batch fills one partition. A statement that empties it takes effect at one instant of its run.
"""

import math
import time
from collections import defaultdict
from dataclasses import dataclass
from itertools import count

import pymysql
import pytest

from proofs import IS_FULL_SIZE, PAD, SEED, User, infile, repeating

SECONDS = 30 if IS_FULL_SIZE else 4
ROWS = 70
MODELS = ["DUPLICATE KEY", "PRIMARY KEY", "AGGREGATE KEY"]
REFUSALS = (
    "doesn't exist",
    "was dropped",
    "out of the partition",
    "no partition",
    "Unknown partition",
)


@dataclass
class Span:
    began: float
    ended: float = math.inf


class Race:
    def __init__(self, model, directory):
        fold = "REPLACE" if model == "AGGREGATE KEY" else ""
        self.fold, self.directory, self.batches = fold, directory, count(1)
        self.create = f"""CREATE TABLE t (part INT NOT NULL, batch INT, n INT, pad STRING {fold})
            {model} (part, batch, n) PARTITION BY LIST (part)
            (PARTITION p0 VALUES IN ("0"), PARTITION p1 VALUES IN ("1"))"""
        self.loaded, self.emptied, self.reads = {}, defaultdict(list), []

    def write(self, user, random):
        batch, span, pad = next(self.batches), Span(time.monotonic()), random.choice(["", PAD])
        rows, columns = [(batch % 2, batch, n, pad) for n in range(ROWS)], "part, batch, n, pad"
        try:
            if random.random() < 0.7:
                user.stream("t", rows, columns=columns)
            else:
                user.load(
                    f"b{batch}", f"{infile(self.directory / str(batch), rows, 't')} ({columns})"
                )
        except (AssertionError, RuntimeError, pymysql.Error) as error:
            return excuse(error, "too many filtered rows", "quality not good")
        span.ended, self.loaded[batch] = time.monotonic(), span
        return None

    def rewrite(self, user, random):
        """Changes nothing, unless it lets another statement in between its read and its write."""
        time.sleep(0.02)
        attempt(user, "INSERT OVERWRITE t (part, batch, n, pad) SELECT part, batch, n, pad FROM t")

    def change(self, user, random):
        time.sleep(random.uniform(0, 0.3))
        add_again = 'ALTER TABLE t ADD PARTITION p1 VALUES IN ("1")'
        has_note = len(user.query("DESC t")) > 4
        statement, parts, repair = random.choice(
            [
                ("TRUNCATE TABLE t", [0, 1], None),
                ("TRUNCATE TABLE t PARTITION (p0)", [0], None),
                ("ALTER TABLE t DROP PARTITION p1", [1], add_again),
                (f"DROP TABLE t {random.choice(['', 'FORCE'])}", [0, 1], self.create),
                ("ALTER TABLE t DROP COLUMN note", [], None)
                if has_note
                else (f"ALTER TABLE t ADD COLUMN note INT {self.fold} DEFAULT '1'", [], None),
            ]
        )
        began = time.monotonic()
        user.query(statement)
        for part in parts:
            self.emptied[part].append(Span(began, time.monotonic()))
        if repair:
            user.query(repair)

    def compact(self, user, random):
        attempt(user, "ALTER TABLE t COMPACT")

    def read(self, user, random):
        began = time.monotonic()
        rows = attempt(user, "SELECT batch, count(pad) FROM t GROUP BY batch")
        if rows is not None:
            assert all(rows_seen == ROWS for _, rows_seen in rows), rows
            self.reads.append((Span(began, time.monotonic()), {batch for batch, _ in rows}))

    def check(self):
        assert {batch for _, seen in self.reads for batch in seen} <= self.loaded.keys()
        for batch, load in self.loaded.items():
            spans = self.emptied[batch % 2]
            may_go = min((s.began for s in spans if load.began < s.ended), default=math.inf)
            is_gone = min((s.ended for s in spans if load.ended < s.began), default=math.inf)
            for read, seen in self.reads:
                if batch in seen:
                    assert read.began < is_gone, f"{batch} came back"
                elif load.ended < read.began:
                    assert may_go < read.ended, f"{batch} was lost"


def excuse(error, *others):
    if not any(refusal in str(error) for refusal in (*REFUSALS, *others)):
        raise error


def attempt(user, sql):
    try:
        return user.query(sql)
    except pymysql.Error as error:
        return excuse(error)


@pytest.mark.parametrize("model", MODELS)
def test_statements_that_race_have_one_serial_outcome(own_server, tmp_path, model, report):
    race = Race(model, tmp_path)
    with User(own_server) as user:
        user.client.use_new_database("db")
        user.query(race.create)
    actions = [race.write, race.write, race.rewrite, race.change, race.compact, race.read]
    with repeating(own_server, actions, SEED) as failed:
        failed.wait(SECONDS)
    race.check()
    assert any(seen for _, seen in race.reads)
    assert own_server.run("check").returncode == 0
    report(f"{len(race.loaded)} loads, {len(race.reads)} reads, {len(race.emptied[0])} emptyings")
