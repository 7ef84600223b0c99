"""ORC and Parquet from another writer: every value must arrive as pyarrow was given it."""

import json
from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest
from pyarrow import orc, parquet

from loading import failed_load, load
from sample_table import SAMPLE_TABLE, sample_rows

WRITERS = {"orc": orc.write_table, "parquet": parquet.write_table}
COMPRESSIONS = {
    "orc": ["uncompressed", "zlib", "snappy", "lz4", "zstd"],
    "parquet": ["none", "gzip", "snappy", "lz4", "zstd", "brotli"],
}
TIMES = [
    datetime(1, 1, 1),
    datetime(1582, 10, 10, 12),
    datetime(1677, 1, 1, 0, 0, 0, 1),
    datetime(1969, 12, 31, 23, 59, 58, 500000),
    datetime(2024, 2, 29, 10, 20, 30, 123456),
    datetime(2263, 1, 1),
    datetime(9999, 12, 31, 23, 59, 59, 999999),
    None,
]

each_format = pytest.mark.parametrize("file_format", WRITERS)


@pytest.fixture
def load_column(client, tmp_path):
    """Writes one column to a file, loads it strictly and returns what a query sees."""

    def run(file_format, sql_type, values, properties='"strict_mode"="true"', **options):
        path = tmp_path / f"values.{file_format}"
        WRITERS[file_format](pa.table({"id": range(len(values)), "v": values}), path, **options)
        client.query(f"CREATE TABLE t (id INT, v {sql_type})")
        load(client, f"file://{path}", properties=properties)
        return [value for (value,) in client.query("SELECT v FROM t ORDER BY id")]

    return run


def assert_sample_loads(client, path, **options):
    table = sample_rows(3000)
    WRITERS[path.suffix[1:]](table, path, **options)
    client.query(SAMPLE_TABLE)
    load(client, f"file://{path}", properties='"strict_mode"="true"')
    expected = [tuple(row.values()) for row in table.to_pylist()]
    assert client.query("SELECT * FROM t ORDER BY id") == expected


@pytest.mark.parametrize(
    ("file_format", "compression"),
    [(name, compression) for name in COMPRESSIONS for compression in COMPRESSIONS[name]],
)
def test_every_compression(client, tmp_path, file_format, compression):
    assert_sample_loads(client, tmp_path / f"sample.{file_format}", compression=compression)


@pytest.mark.parametrize(
    ("file_format", "options"),
    [
        ("orc", {"file_version": "0.11"}),
        ("orc", {"dictionary_key_size_threshold": 1.0, "compression": "zlib"}),
        ("orc", {"stripe_size": 1024, "batch_size": 500}),
        ("parquet", {"version": "1.0", "store_schema": False}),
        ("parquet", {"data_page_version": "2.0", "use_dictionary": False}),
        ("parquet", {"row_group_size": 700, "store_decimal_as_integer": True}),
    ],
    ids=str,
)
def test_other_layouts(client, tmp_path, file_format, options):
    assert_sample_loads(client, tmp_path / f"sample.{file_format}", **options)


@each_format
def test_dates_of_years_1_to_9999(load_column, file_format):
    dates = [date(1, 1, 1), date(1582, 10, 10), date(1969, 12, 31), date(9999, 12, 31), None]
    assert load_column(file_format, "DATE", dates) == dates


@each_format
def test_times_of_years_1_to_9999(load_column, file_format):
    assert load_column(file_format, "DATETIME", TIMES) == TIMES


@pytest.mark.parametrize("store_schema", [True, False])
def test_int96_times_of_years_1_to_9999(load_column, store_schema):
    options = {"use_deprecated_int96_timestamps": True, "store_schema": store_schema}
    assert load_column("parquet", "DATETIME", TIMES, **options) == TIMES


@pytest.mark.parametrize(
    ("file_format", "zone", "options", "hour"),
    [
        ("orc", None, {}, 1),
        ("orc", "UTC", {}, 9),
        ("parquet", None, {}, 1),
        ("parquet", "UTC", {}, 9),
        ("parquet", None, {"use_deprecated_int96_timestamps": True, "store_schema": False}, 9),
    ],
    ids=str,
)
def test_only_instants_move_to_the_jobs_zone(load_column, file_format, zone, options, hour):
    values = pa.array([datetime(2024, 3, 5, 1)], pa.timestamp("us", zone))
    loaded = load_column(file_format, "DATETIME", values, '"timezone"="Asia/Shanghai"', **options)
    assert loaded == [datetime(2024, 3, 5, hour)]


@each_format
@pytest.mark.parametrize(("precision", "scale"), [(9, 2), (18, 0), (19, 4), (38, 10), (38, 38)])
def test_decimals_to_their_last_digit(load_column, file_format, precision, scale):
    nines = "9" * precision
    values = [*(Decimal(f"{digits}e-{scale}") for digits in (nines, f"-{nines}", 1, 0)), None]
    column = pa.array(values, pa.decimal128(precision, scale))
    assert load_column(file_format, f"DECIMAL({precision},{scale})", column) == values


@each_format
@pytest.mark.parametrize(
    ("sql_type", "arrow_type", "values"),
    [
        ("ARRAY<INT>", pa.list_(pa.int32()), [[1, None, 3], [], None]),
        ("ARRAY<ARRAY<STRING>>", pa.list_(pa.list_(pa.string())), [[['"a"', "码"], [], None]]),
        ("MAP<STRING,BIGINT>", pa.map_(pa.string(), pa.int64()), [{"a": 1, "b": None}, {}, None]),
        (
            "STRUCT<x INT, tags ARRAY<STRING>>",
            pa.struct({"x": pa.int32(), "tags": pa.list_(pa.string())}),
            [{"x": 1, "tags": ["a"]}, None, {"x": None, "tags": None}],
        ),
    ],
    ids=["array", "array of arrays", "map", "struct"],
)
def test_nested_values(load_column, file_format, sql_type, arrow_type, values):
    loaded = load_column(file_format, sql_type, pa.array(values, arrow_type))
    assert [text and json.loads(text) for text in loaded] == values


@each_format
def test_a_cut_file_is_named_and_loads_nothing(client, tmp_path, file_format):
    whole, cut = tmp_path / f"a_whole.{file_format}", tmp_path / f"b_cut.{file_format}"
    WRITERS[file_format](sample_rows(3000), whole)
    cut.write_bytes(whole.read_bytes()[:-2000])
    client.query(SAMPLE_TABLE)
    assert cut.name in failed_load(client, f"file://{tmp_path}/*")["ErrorMsg"]
