"""Writers and readers that run at once, and a record of what each writer was told."""

import shutil
from functools import partial
from itertools import count

from proofs import PAD, infile

TABLES = [
    "entries (batch BIGINT, size INT, is_counted INT) DUPLICATE KEY (batch)",
    "totals (batch BIGINT, entries INT SUM) AGGREGATE KEY (batch)",
    "slots (writer INT, slot INT, batch BIGINT, pad STRING) PRIMARY KEY (writer, slot)",
]
SLOTS = 70
BROKEN = [
    "SELECT batch FROM entries GROUP BY batch HAVING count(*) <> max(size)",
    f"""SELECT writer FROM slots GROUP BY writer
    HAVING min(batch) <> max(batch) OR count(*) <> {SLOTS}""",
    """SELECT 1 WHERE (SELECT count(*) FROM entries WHERE is_counted = 1)
    <> (SELECT coalesce(sum(entries), 0) FROM totals)""",
]


class Ledger:
    def __init__(self, user, directory):
        self.directory, self.exports = directory, directory / "exports"
        self.batches = count(1)
        self.present, self.prepared = set(), set()
        self.in_doubt, self.being_undone = set(), set()
        self.slots = {writer: {None} for writer in (1, 2)}
        user.client.use_new_database("db")
        for table in TABLES:
            user.query(f"CREATE TABLE {table} PROPERTIES ('history_keep_seconds' = '20')")

    def actions(self):
        upserts = [partial(self.upsert, writer) for writer in self.slots]
        return [self.insert, self.load, self.two_phase, *upserts, self.chore, self.read]

    def start(self, random, is_counted=0):
        batch, size = next(self.batches), random.randint(1, 30)
        self.in_doubt.add(batch)
        return batch, [(batch, size, is_counted)] * size

    def acknowledge(self, batch):
        self.present.add(batch)
        self.in_doubt.remove(batch)

    def insert(self, user, random):
        batch, rows = self.start(random)
        user.query(f"INSERT INTO entries WITH LABEL b{batch} VALUES {', '.join(map(str, rows))}")
        self.acknowledge(batch)
        if random.random() < 0.8:
            self.being_undone.add(batch)
            self.present.remove(batch)
            user.query(f"UNDO LOAD b{batch}")
            self.being_undone.remove(batch)

    def load(self, user, random):
        batch, rows = self.start(random, is_counted=1)
        entries = infile(self.directory / "entries", rows, "entries")
        totals = infile(self.directory / "totals", [(batch, 1)] * len(rows), "totals")
        user.load(f"b{batch}", entries, totals)
        self.acknowledge(batch)

    def two_phase(self, user, random):
        batch, rows = self.start(random)
        user.stream("entries", rows, label=f"b{batch}", two_phase_commit="true")
        self.prepared.add(batch)
        user.end_prepared(f"b{batch}", "commit")
        self.prepared.remove(batch)
        self.acknowledge(batch)

    def upsert(self, writer, user, random):
        batch, pad = next(self.batches), random.choice(["", PAD])
        self.slots[writer].add(batch)
        rows = [(writer, slot, batch, pad) for slot in range(SLOTS)]
        user.stream("slots", rows, columns="writer, slot, batch, pad")
        self.slots[writer] = {batch}

    def chore(self, user, random):
        table = random.choice(["entries", "totals", "slots"])
        has_note = len(user.query("DESC slots")) > 4
        chores = [
            f"ALTER TABLE {table} COMPACT",
            f"VACUUM {table}",
            f"ALTER TABLE slots {'DROP COLUMN note' if has_note else 'ADD COLUMN note INT'}",
            f'SELECT writer, batch FROM slots INTO OUTFILE "file://{self.exports}/slots_"',
        ]
        user.query(random.choice(chores))

    def read(self, user, random):
        assert user.query(sql := random.choice(BROKEN)) == [], sql

    def settle(self, user):
        """After a crash, checks what is known and learns what was in doubt."""
        for batch in self.in_doubt:
            state = user.label_state(f"b{batch}")
            assert state or batch not in self.prepared, f"batch {batch} was prepared"
            if state == "PREPARED":
                user.end_prepared(f"b{batch}", "commit")
            if state:
                self.present.add(batch)
        found = whole_batches(user)
        assert found - self.being_undone == self.present
        slots = dict(user.query("SELECT writer, max(batch) FROM slots GROUP BY writer"))
        assert all(slots.get(writer) in allowed for writer, allowed in self.slots.items())
        self.present, self.slots = found, {writer: {slots.get(writer)} for writer in self.slots}
        self.prepared, self.in_doubt, self.being_undone = set(), set(), set()
        shutil.rmtree(self.exports, ignore_errors=True)


def whole_batches(user):
    assert [sql for sql in BROKEN if user.query(sql)] == []
    return {batch for (batch,) in user.query("SELECT DISTINCT batch FROM entries")}
