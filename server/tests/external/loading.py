"""Loads into a table named `t`, and the checks that several topics share."""

from harness.client import broker_clause

NUMBERS_TABLE = "CREATE TABLE t (id BIGINT, name VARCHAR(40)) DUPLICATE KEY (id)"


def submit(client, url, storage=None, *, label="job", clauses="", properties=""):
    client.query(
        f"""LOAD LABEL {label} (DATA INFILE("{url}") INTO TABLE t {clauses})
        {broker_clause(storage or {})} {f"PROPERTIES ({properties})" if properties else ""}"""
    )


def load(client, url, storage=None, *, label="job", **options):
    submit(client, url, storage, label=label, **options)
    return client.finish_load(label)


def failed_load(client, url, storage=None, *, label="job", **options):
    """Returns a job that ended CANCELLED and left the table as it was."""
    before = client.query("SELECT count(*) FROM t")
    submit(client, url, storage, label=label, **options)
    job = client.wait_for_load(label)
    assert job["State"] == "CANCELLED", job
    assert client.query("SELECT count(*) FROM t") == before
    return job


def numbers_text(ids):
    """Rows for NUMBERS_TABLE, separated by tabs."""
    return "".join(f"{number}\trow number {number}\n" for number in ids)


def write_numbers(path, ids):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(numbers_text(ids))
    return path


def assert_numbers(client, ids):
    totals = client.query(
        """SELECT count(*), count(DISTINCT id), sum(id) FROM t
        WHERE name = concat('row number ', CAST(id AS STRING))"""
    )
    assert totals == [(len(ids), len(set(ids)), sum(ids))]
    assert client.query("SELECT count(*) FROM t") == [(len(ids),)]


def assert_never_shown(secret, server, client):
    """Looks in SHOW LOAD, its system table, the log and every file of the data directory."""
    files = [path for path in server.data_directory.rglob("*") if path.is_file()]
    assert files
    places = {path: path.read_bytes() for path in [server.log_path, *files]}
    for sql in ("SHOW LOAD", "SELECT * FROM information_schema.loads"):
        places[sql] = repr(client.query(sql)).encode()
    wanted = secret.encode() if isinstance(secret, str) else secret
    assert [place for place, contents in places.items() if wanted in contents] == []
