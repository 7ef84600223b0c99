"""A history that has every kind of write in it, and a picture of all that a user can see of it."""

import hashlib

from proofs import PAD, infile

LABELS = ["both", "small", "large", "kept", "dropped", "tiny", "parts", "wrong", "mistake"]


def big(keys, value):
    return [(key, value, PAD) for key in keys]


def steps(sources, exports):
    """Pairs of an action, or a statement, and whether it changes the picture."""
    days = [(f"2024-01-0{1 + n % 3}", n) for n in range(300)]
    sums = [(n % 7, n) for n in range(300)]

    def both(user):
        user.load("both", infile(sources / "a", days, "log"), infile(sources / "b", sums, "sums"))

    def failing(user):
        reply = user.try_stream("keyed", [*big(range(70), 9), ("bad",)], label="wrong")
        assert reply["Status"] == "Fail"

    def export(user):
        user.query(
            f"""EXPORT TABLE log TO "file://{exports}/log/" WITH SYNC MODE
            PROPERTIES ("label" = "out", "partition_by" = "day")"""
        )

    def prepare(label, rows):
        return lambda user: user.stream("keyed", rows, label=label, two_phase_commit="true")

    def parts(user):
        user.step("begin", "parts", "keyed")
        user.step("load", "parts", "keyed", big(range(100, 170), 6))
        user.step("load", "parts", "keyed", [(1, 7, "last")])
        user.step("prepare", "parts", "keyed")

    def partial(user):
        user.stream(
            "keyed",
            [(key, PAD + "y") for key in range(70)],
            partial_update="true",
            columns="k, pad",
        )

    changes = [
        "CREATE DATABASE db",
        "CREATE TABLE db.log (day DATE NOT NULL, n INT) DUPLICATE KEY (day) PARTITION BY (day)",
        "CREATE TABLE sums (k INT, total BIGINT SUM) AGGREGATE KEY (k)",
        "CREATE TABLE keyed (k INT, v INT, pad STRING) PRIMARY KEY (k)",
        both,
        "INSERT INTO sums VALUES (1, 1), (9, 9)",
        lambda user: user.stream("keyed", [(1, 1, "one"), (2, 2, "two")], label="small"),
        lambda user: user.stream("keyed", big(range(2, 72), 3), label="large"),
        (failing,),
        prepare("kept", big(range(50, 120), 4)),
        prepare("dropped", big(range(70), 5)),
        prepare("tiny", [(2, 8, "tiny")]),
        lambda user: user.end_prepared("kept", "commit"),
        lambda user: user.end_prepared("dropped", "abort"),
        parts,
        ("ALTER TABLE keyed COMPACT",),
        lambda user: user.end_prepared("tiny", "commit"),
        lambda user: user.step("commit", "parts", "keyed"),
        partial,
        "UPDATE keyed SET v = v + 10 WHERE k < 20",
        "DELETE FROM keyed WHERE k % 5 = 0",
        "ALTER TABLE keyed CREATE TAG before",
        "ALTER TABLE keyed ADD COLUMN note INT DEFAULT '7', MODIFY COLUMN v BIGINT",
        lambda user: user.stream("keyed", [(k, 0, PAD, 0) for k in range(80)], label="mistake"),
        ("ALTER TABLE keyed COMPACT",),
        "UNDO LOAD mistake",
        "RESTORE TABLE keyed TO VERSION AS OF 'before'",
        ("ALTER TABLE sums COMPACT",),
        export,
        f'SELECT k, v FROM keyed INTO OUTFILE "file://{exports}/keyed_"',
        "CREATE TABLE copy AS SELECT * FROM keyed",
        "INSERT OVERWRITE sums SELECT k, total * 2 FROM sums",
        "TRUNCATE TABLE log",
        "ALTER TABLE log SET ('history_keep_seconds' = '0')",
        ("VACUUM log",),
        "DROP TABLE sums",
        "RECOVER TABLE sums AS totals",
        "DROP TABLE copy FORCE",
        "CREATE USER ada",
        "DROP DATABASE db",
    ]
    for change in changes:
        action = change[0] if isinstance(change, tuple) else change
        if isinstance(action, str):
            action = lambda user, sql=action: user.query(sql)  # noqa: E731
        yield action, not isinstance(change, tuple)


def picture(user, exports):
    seen = {
        "users": user.query("SHOW USERS"),
        "exported": sorted(str(path) for path in exports.rglob("*") if path.is_file()),
    }
    if ("db",) not in user.query("SHOW DATABASES"):
        return seen
    user.query("USE db")
    seen["labels"] = {label: user.label_state(label) for label in LABELS}
    seen["exports"] = len(user.query("SHOW EXPORT WHERE State <> 'CANCELLED'"))
    for (table,) in user.query("SHOW TABLES"):
        pasts = [f"FOR VERSION AS OF '{tag[0]}'" for tag in user.query(f"SHOW TAGS FROM {table}")]
        rows = [sorted(user.query(f"SELECT * FROM {table} {past}")) for past in ["", *pasts]]
        seen[table] = (
            user.query(f"SHOW CREATE TABLE {table}"),
            max(row[0] for row in user.query(f"DESCRIBE HISTORY {table}")),
            [(len(each), hashlib.md5(repr(each).encode()).hexdigest()) for each in rows],
        )
    return seen
