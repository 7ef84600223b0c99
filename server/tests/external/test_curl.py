"""Stream Load with the command that the manuals of Doris and StarRocks give."""

import gzip
import json
from urllib.parse import urlsplit

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from harness.processes import LOOPBACK
from loading import NUMBERS_TABLE, assert_numbers, numbers_text, write_numbers
from sample_table import SAMPLE_TABLE, sample_rows
from services.curl import curl
from streaming import PASSWORD, outcome

NUMBERS = range(100_000)


def upload(site, path, *headers):
    options = [option for header in headers for option in ("--header", header)]
    login = ("--location-trusted", "--user", f"root:{PASSWORD}")
    return json.loads(curl(*login, *options, "--upload-file", path, site.load_url))


def write_arrow_stream(table, path):
    with pa.ipc.new_stream(path, table.schema) as writer:
        writer.write_table(table, max_chunksize=700)


@pytest.mark.parametrize(
    "headers",
    [[], ["Transfer-Encoding: chunked"], ["Expect:"]],
    ids=["plain", "chunked", "without-expect"],
)
def test_a_text_file(site, tmp_path, headers):
    path = write_numbers(tmp_path / "numbers.csv", NUMBERS)
    site.client.query(NUMBERS_TABLE)
    reply = upload(site, path, "label: numbers", *headers)
    assert outcome(reply) == ("Success", len(NUMBERS), len(NUMBERS)), reply
    assert (reply["Label"], reply["LoadBytes"]) == ("numbers", path.stat().st_size)
    assert_numbers(site.client, NUMBERS)


@pytest.mark.parametrize("header", ["compress_type: gz", "format: gzip"])
def test_a_gzip_file(site, tmp_path, header):
    path = tmp_path / "numbers.csv.gz"
    path.write_bytes(gzip.compress(numbers_text(NUMBERS).encode()))
    site.client.query(NUMBERS_TABLE)
    reply = upload(site, path, header)
    assert outcome(reply) == ("Success", len(NUMBERS), len(NUMBERS)), reply
    assert reply["LoadBytes"] == path.stat().st_size
    assert_numbers(site.client, NUMBERS)


@pytest.mark.parametrize(
    ("file_format", "write"),
    [("parquet", parquet.write_table), ("orc", orc.write_table), ("arrow", write_arrow_stream)],
    ids=["parquet", "orc", "arrow"],
)
def test_a_file_from_pyarrow(site, tmp_path, file_format, write):
    table, path = sample_rows(3000), tmp_path / "sample"
    write(table, path)
    site.client.query(SAMPLE_TABLE)
    reply = upload(site, path, f"format: {file_format}", "strict_mode: true")
    assert outcome(reply) == ("Success", 3000, 3000), reply
    assert site.rows() == [tuple(row.values()) for row in table.to_pylist()]


@pytest.mark.parametrize(("ratio", "status", "kept"), [(0, "Fail", 0), (0.5, "Success", 9)])
def test_the_error_url_needs_no_login(site, tmp_path, ratio, status, kept):
    path = tmp_path / "numbers.csv"
    path.write_text(numbers_text(range(9)) + "a row without a tab\n")
    site.client.query(NUMBERS_TABLE)
    reply = upload(site, path, f"max_filter_ratio: {ratio}")
    assert (reply["Status"], reply["NumberFilteredRows"]) == (status, 1), reply
    assert len(site.rows()) == kept

    address = urlsplit(reply["ErrorURL"])
    assert address.hostname == LOOPBACK
    assert address.port in (site.server.http_port, site.server.backend_port)
    assert "a row without a tab" in curl("--fail", reply["ErrorURL"])


def test_a_wrong_password(site, tmp_path):
    site.client.query(NUMBERS_TABLE)
    status = curl(
        *("--location-trusted", "--user", "root:low tide"),
        *("--upload-file", write_numbers(tmp_path / "numbers.csv", NUMBERS)),
        *("--output", tmp_path / "reply", "--write-out", "%{http_code}", site.load_url),
    )
    assert status == "401"
    assert site.rows() == []
