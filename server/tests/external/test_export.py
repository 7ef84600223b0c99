"""Other programs read what Wharf exports, and real stores take it."""

import json
import secrets
import time
from datetime import date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pymysql
import pytest
from minio import Minio
from pyarrow import csv, dataset, orc, parquet

from harness.client import broker_clause
from harness.minio_server import BUCKET
from loading import NUMBERS_TABLE, assert_never_shown, assert_numbers, load
from sample_table import SAMPLE_TABLE, sample_rows
from services.azurite import ACCOUNT, CONTAINER, Azurite
from services.hdfs import HdfsCluster
from services.minio_users import add_reader

AWKWARD_TEXT = [None, "", r"\N", "a,b", 'say "hi"', "two\nlines", "end\r", " padded ", "中国"]
NUMBERS = range(1, 400_001)
"""As CSV they take several parts of an upload, and several blocks of HDFS."""


def pairs(properties):
    return ", ".join(f"'{key}' = '{value}'" for key, value in properties.items())


def export(client, url, storage=None, **properties):
    client.query(
        f"""EXPORT TABLE t TO "{url}" WITH SYNC MODE PROPERTIES ({pairs(properties)})
        {broker_clause(storage or {})}"""
    )


def exported_file(client, directory, **properties):
    export(client, f"file://{directory}/out/", **properties)
    (manifest,) = (directory / "out").glob("_manifest_*.json")
    (entry,) = json.loads(manifest.read_text())["files"]
    return manifest.parent / entry["path"]


def fill(client, directory, definition, rows):
    parquet.write_table(rows, directory / "source.parquet")
    client.query(definition)
    load(client, f"file://{directory}/source.parquet")


def fill_with_numbers(client):
    client.query(NUMBERS_TABLE)
    client.query(
        f"""INSERT INTO t SELECT value, concat('row number ', CAST(value AS STRING))
        FROM generate_series({NUMBERS[0]}, {NUMBERS[-1]})"""
    )


def assert_same(found, expected):
    assert found.cast(expected.schema).sort_by("id").equals(expected)


def in_duckdb(source):
    return duckdb.sql(f"SELECT * FROM {source}").to_arrow_table()


@pytest.mark.parametrize("codec", ["snappy", "zstd", "gzip", "lz4", "none"])
def test_pyarrow_and_duckdb_read_parquet(client, tmp_path, codec):
    rows = sample_rows(20_000)
    fill(client, tmp_path, SAMPLE_TABLE, rows)
    path = exported_file(client, tmp_path, format="parquet", compression=codec)
    assert parquet.read_schema(path) == rows.schema
    assert_same(parquet.read_table(path), rows)
    assert_same(in_duckdb(f"read_parquet('{path}')"), rows)


@pytest.mark.parametrize("codec", ["zlib", "zstd", "snappy", "lz4", "none"])
def test_pyarrow_reads_orc(client, tmp_path, codec):
    rows = sample_rows(20_000)
    fill(client, tmp_path, SAMPLE_TABLE, rows)
    path = exported_file(client, tmp_path, format="orc", compression=codec, load_mem_limit=1)
    file = orc.ORCFile(path)
    assert file.compression == codec.upper().replace("NONE", "UNCOMPRESSED")
    assert file.nstripes > 1
    assert_same(file.read(), rows)


@pytest.mark.parametrize("codec", ["none", "gzip", "zstd"])
def test_pyarrow_and_duckdb_read_csv(client, tmp_path, codec):
    rows = sample_rows(20_000)
    awkward = pa.array(AWKWARD_TEXT[row % len(AWKWARD_TEXT)] for row in range(rows.num_rows))
    for name, values in {"token": awkward, "payload": awkward.cast(pa.binary())}.items():
        rows = rows.set_column(rows.column_names.index(name), name, values)
    fill(client, tmp_path, SAMPLE_TABLE, rows)
    path = exported_file(
        client,
        tmp_path,
        format="csv_with_names",
        column_separator=",",
        enclose='"',
        compression=codec,
    )
    conversion = csv.ConvertOptions(
        column_types=rows.schema,
        null_values=[r"\N"],
        strings_can_be_null=True,
        quoted_strings_can_be_null=False,
    )
    parsing = csv.ParseOptions(newlines_in_values=True)
    assert_same(csv.read_csv(path, parse_options=parsing, convert_options=conversion), rows)
    options = r"""header = true, quote = '"', escape = '"', nullstr = '\N',
        allow_quoted_nulls = false, all_varchar = true"""
    assert_same(in_duckdb(f"read_csv('{path}', {options})"), rows)


def test_nested_values_and_the_edges_of_time(client, tmp_path):
    point = pa.struct({"price": pa.decimal128(20, 3), "days": pa.list_(pa.date32())})
    around_1970 = [datetime(1969, 12, 31, 23, 59, second, 500_000) for second in (58, 59)]
    rows = pa.table(
        {
            "id": range(4),
            "words": [["a", None], [], None, [""]],
            "scores": pa.array(
                [[("k", 1), ("l", None)], None, [], [("", 2)]], pa.map_(pa.string(), pa.int32())
            ),
            "point": pa.array(
                [(Decimal("-1.5"), [date.min, date.max]), None, (None, None), (0, [])], point
            ),
            "huge": [str(2**127 - 1), str(-(2**127)), None, "0"],
            "moment": [*around_1970, datetime(1900, 1, 1, 0, 0, 0, 999), datetime(2200, 1, 1)],
        }
    )
    definition = """CREATE TABLE t (id BIGINT, words ARRAY<STRING>, scores MAP<STRING, INT>,
        point STRUCT<price DECIMAL(20,3), days ARRAY<DATE>>, huge LARGEINT, moment DATETIME)"""
    fill(client, tmp_path, definition, rows)
    path = exported_file(client, tmp_path / "p", format="parquet")
    assert_same(parquet.read_table(path), rows)
    assert_same(in_duckdb(f"read_parquet('{path}')"), rows)
    assert_same(orc.read_table(exported_file(client, tmp_path / "o", format="orc")), rows)


def test_pyarrow_and_duckdb_read_partition_directories(client, tmp_path):
    rows = pa.table({"id": range(6), "k": ["a/b", "..", "x=1", "50%", "é ", None]})
    fill(client, tmp_path, "CREATE TABLE t (id BIGINT, k STRING)", rows)
    client.query(
        f"""INSERT INTO FILES('path' = 'file://{tmp_path}/out', 'format' = 'parquet',
        'partition_by' = 'k', 'keep_partition_columns' = 'false') SELECT * FROM t"""
    )
    assert_same(dataset.dataset(tmp_path / "out", partitioning="hive").to_table(), rows)
    assert_same(in_duckdb(f"read_parquet('{tmp_path}/out/*/*', hive_partitioning = true)"), rows)


def assert_loads_back(client, url, storage):
    assert client.query(f"SELECT count(*) FROM FILES('path' = '{url}', {pairs(storage)})") == [
        (len(NUMBERS),)
    ]
    client.query("TRUNCATE TABLE t")
    load(client, url, storage)
    assert_numbers(client, NUMBERS)


def assert_late_failure(client, url, storage, **properties):
    """Fails on its last row, once it has written several megabytes."""
    with pytest.raises(pymysql.Error, match=r'add the property "enclose" = "[^.]*$'):
        client.query(
            f"""SELECT id, name, if(id = {NUMBERS[-1]}, '\\t', name) FROM t ORDER BY id
            INTO OUTFILE '{url}' PROPERTIES ({pairs(storage | properties)})"""
        )


@pytest.fixture
def objects(minio):
    return Minio(
        endpoint=minio.address,
        access_key=minio.access_key,
        secret_key=minio.secret_key,
        secure=False,
    )


def test_minio_takes_a_file_of_several_parts(server, client, minio, objects):
    fill_with_numbers(client)
    export(client, "oss://lake/whole/", minio.oss_properties())
    manifest, data = objects.list_objects(bucket_name=BUCKET, prefix="whole/")
    assert manifest.object_name.startswith("whole/_manifest_")
    assert data.etag.endswith("-2")
    assert_loads_back(client, "oss://lake/whole/", minio.oss_properties())
    assert_never_shown(minio.secret_key, server, client)


@pytest.mark.parametrize("size", ["1MB", "1GB"])
def test_a_failed_export_leaves_minio_no_object_and_no_upload(client, minio, objects, size):
    fill_with_numbers(client)
    assert_late_failure(client, "oss://lake/failed/", minio.oss_properties(), max_file_size=size)
    assert list(objects.list_objects(bucket_name=BUCKET, prefix="failed/")) == []
    assert list((minio.directory / "objects/.minio.sys/multipart").rglob("xl.meta")) == []


def test_keys_that_cannot_write_are_named_as_the_cause_but_not_shown(server, client, minio):
    client.query(NUMBERS_TABLE)
    wrong = minio.oss_properties() | {"fs.oss.accessKeySecret": secrets.token_hex(20)}
    for storage in (wrong, add_reader(minio, "denied")):
        with pytest.raises(pymysql.Error, match="refused access") as refusal:
            export(client, "oss://lake/denied/", storage)
        secret = storage["fs.oss.accessKeySecret"]
        assert secret not in f"{refusal.value} {client.query('SHOW EXPORT')}"
        assert_never_shown(secret, server, client)


def test_azurite_takes_a_file_of_several_blocks(client, tmp_path):
    fill_with_numbers(client)
    url = f"wasb://{CONTAINER}@{ACCOUNT}.blob.core.windows.net/out/"
    with Azurite(tmp_path) as azurite:
        storage = {
            "azure.blob.endpoint": azurite.endpoint,
            "azure.blob.shared_key": azurite.account_key,
        }
        assert_late_failure(client, url, storage, max_file_size="1MB")
        export(client, url, storage)
        assert_loads_back(client, url, storage)


def test_hdfs_gets_whole_exports_from_their_own_user(client, tmp_path):
    fill_with_numbers(client)
    alice = {"username": "alice"}
    with HdfsCluster(tmp_path) as hdfs:
        hdfs.shell("alice", "-mkdir", "/alice")
        url = f"{hdfs.url}/alice/out/"
        assert_late_failure(client, url, alice, max_file_size="1MB")
        with pytest.raises(pymysql.Error, match="Permission denied: user=bob"):
            export(client, url, {"username": "bob"})
        export(client, url, alice, include_query_id="false")
        with pytest.raises(pymysql.Error, match="already exists"):
            export(client, url, alice, include_query_id="false")

        listing = hdfs.shell("alice", "-ls", "-R", "/alice/out").splitlines()
        manifest, data = (line.split() for line in listing)
        assert manifest[-1].startswith("/alice/out/_manifest_")
        assert (data[2], data[-1]) == ("alice", "/alice/out/data_0_0_0.csv")
        assert len(hdfs.shell("alice", "-cat", data[-1]).splitlines()) == len(NUMBERS)
        assert_loads_back(client, url, alice)

        by_parity = f"'uri' = '{hdfs.url}/alice/by', 'format' = 'orc', {pairs(alice)}"
        client.query(
            f"INSERT INTO HDFS({by_parity}, 'partition_by' = 'odd') SELECT id, id % 2 odd FROM t"
        )
        assert client.query(
            f"SELECT count(*) FROM HDFS({by_parity}, 'path_partition_keys' = 'odd') WHERE odd = 1"
        ) == [(len(NUMBERS) // 2,)]


def start_endless_export(client, directory):
    """Returns its staging directory, once that holds a file."""
    fill_with_numbers(client)
    client.query(
        f"""EXPORT TABLE t WHERE sleep(if(id = {NUMBERS[-1]}, 600, NULL)) IS NULL
        TO 'file://{directory}/' PROPERTIES ('label' = 'endless', 'max_file_size' = '1MB')"""
    )
    deadline = time.monotonic() + 120
    while not (staged := list(directory.glob("__starrocks_export_tmp_*/*"))):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return staged[0].parent


def test_a_cancelled_export_removes_its_files(client, tmp_path):
    staging = start_endless_export(client, tmp_path)
    query_id = staging.name.rpartition("_")[2]
    client.query(f"CANCEL EXPORT WHERE QUERYID = '{query_id}'")
    assert list(tmp_path.iterdir()) == []


def test_after_a_kill_the_next_start_removes_the_files(own_server, own_client, database, tmp_path):
    start_endless_export(own_client, tmp_path)
    own_server.kill()
    own_server.start()
    with own_server.connect() as client:
        (job,) = client.query(f"SHOW EXPORT FROM {database}")
    assert job[2] == "CANCELLED"
    assert "its files were removed" in job[10]
    assert list(tmp_path.iterdir()) == []
