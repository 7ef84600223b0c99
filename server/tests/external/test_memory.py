"""Loads that tempt a server to keep something for each row, file, partition or chunk."""

from datetime import date, timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

import pytest

from harness.machine import peak_memory_bytes
from harness.processes import LOOPBACK
from harness.stream_load import load_path, require_loaded, send_chunked
from loading import NUMBERS_TABLE, assert_numbers, failed_load, load, write_numbers
from proofs import IS_FULL_SIZE

MAX_PEAK_BYTES = 10**9
SCALE = 40 if IS_FULL_SIZE else 1


def served_text(server, url):
    address = urlsplit(url)
    assert (address.hostname, address.port) == (LOOPBACK, server.http_port)
    connection = HTTPConnection(address.netloc, timeout=30)
    connection.request("GET", f"{address.path}?{address.query}")
    with connection.getresponse() as response:
        assert response.status == 200
        return response.read().decode()


@pytest.mark.parametrize(
    "line", ["this row has a single field and no tab", "not a number\tbut the right field count"]
)
def test_a_file_of_nothing_but_bad_rows(own_server, own_client, tmp_path, line):
    rows = 500_000 * SCALE
    path = tmp_path / "bad.csv"
    path.write_text(f"{line}\n" * rows)
    own_client.query(NUMBERS_TABLE)
    job = failed_load(own_client, f"file://{path}", properties='"strict_mode"="true"')
    assert job["ErrorMsg"].startswith("type:ETL_QUALITY_UNSATISFIED; msg:")
    assert f"dpp.abnorm.ALL={rows}; dpp.norm.ALL=0" in job["EtlInfo"]
    assert line.split("\t")[0] in served_text(own_server, job["URL"])
    assert list(own_server.data_directory.glob("tables/**/*.parquet")) == []
    assert peak_memory_bytes(own_server.pid) < MAX_PEAK_BYTES


def test_ten_thousand_small_files(own_server, own_client, tmp_path):
    numbers = range(30_000 * SCALE)
    for part in range(10_000):
        write_numbers(tmp_path / f"{part % 100}/{part}.csv", numbers[part::10_000])
    own_client.query(NUMBERS_TABLE)
    load(own_client, f"file://{tmp_path}/*/*.csv")
    assert peak_memory_bytes(own_server.pid) < MAX_PEAK_BYTES
    assert_numbers(own_client, numbers)


def test_a_thousand_partitions_fed_in_turn(own_server, own_client, tmp_path):
    numbers = range(100_000 * SCALE)
    days = [date(2020, 1, 1) + timedelta(days=offset) for offset in range(1000)]
    path = tmp_path / "days.csv"
    path.write_text("".join(f"{days[n % 1000]}\t{n}\trow number {n}\n" for n in numbers))
    own_client.query(
        """CREATE TABLE t (day DATE NOT NULL, id BIGINT, name VARCHAR(40))
        DUPLICATE KEY (day, id) PARTITION BY date_trunc("day", day)"""
    )
    load(own_client, f"file://{path}")
    assert peak_memory_bytes(own_server.pid) < MAX_PEAK_BYTES
    assert len(own_client.query("SHOW PARTITIONS FROM t")) == 1000
    assert own_client.query(f"SELECT min(id) FROM t WHERE day = '{days[999]}'") == [(999,)]
    assert_numbers(own_client, numbers)


@pytest.mark.parametrize("model", ["DUPLICATE", "UNIQUE"])
def test_a_body_larger_than_the_memory_allowed(own_server, own_client, database, model):
    # Wide rows keep a debug binary quick. Every key comes twice, half a body apart.
    filler, rows_a_chunk = "x" * 4000, 250
    keys = 625_000 if SCALE > 1 else 150_000
    chunks = (
        "".join(
            f"{(n * 7919) % keys}\t{n // keys}\t{n}{filler}\n"
            for n in range(start, start + rows_a_chunk)
        ).encode()
        for start in range(0, 2 * keys, rows_a_chunk)
    )
    assert 2 * keys * len(filler) > MAX_PEAK_BYTES
    own_client.query(f"CREATE TABLE t (id BIGINT, lap INT, filler STRING) {model} KEY (id)")
    reply = send_chunked(own_server.backend_port, load_path(database, "t"), {}, chunks)
    require_loaded(reply, 2 * keys)
    assert peak_memory_bytes(own_server.pid) < MAX_PEAK_BYTES
    laps = own_client.query("SELECT lap, count(*), sum(id) FROM t GROUP BY lap ORDER BY lap")
    kept = [1] if model == "UNIQUE" else [0, 1]
    assert laps == [(lap, keys, sum(range(keys))) for lap in kept]
