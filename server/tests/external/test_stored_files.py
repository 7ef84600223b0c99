"""A table's files are standard Parquet, with columns named by id."""

import duckdb
import pytest
from pyarrow import orc, parquet

from loading import load
from sample_table import SAMPLE_TABLE, sample_rows

SOURCE = sample_rows(30_000)


@pytest.fixture(scope="module", params=["orc", "parquet"])
def stored_files(request, new_server, tmp_path_factory):
    """The two formats reach the writer in different shapes."""
    path = tmp_path_factory.mktemp("source") / f"sample.{request.param}"
    if request.param == "orc":
        orc.write_table(SOURCE, path, dictionary_key_size_threshold=0.8)
    else:
        parquet.write_table(SOURCE, path)
    with new_server() as server, server.connect() as client:
        client.use_new_database("db")
        client.query(SAMPLE_TABLE)
        load(client, f"file://{path}")
    files = [str(file) for file in server.data_directory.glob("tables/**/*.parquet")]
    assert files
    return files


def assert_holds_the_source(table):
    rows = sorted(table.to_pylist(), key=lambda row: row["C1"])
    for column_id, name in enumerate(SOURCE.column_names, start=1):
        assert [row[f"C{column_id}"] for row in rows] == SOURCE[name].to_pylist(), name


def test_pyarrow_reads_them(stored_files):
    assert_holds_the_source(parquet.read_table(stored_files, partitioning=None))


def test_duckdb_reads_them(stored_files):
    with duckdb.connect() as connection:
        assert_holds_the_source(connection.read_parquet(stored_files).to_arrow_table())


@pytest.mark.parametrize("name", ["id", "wide", "price", "total", "day", "moment", "country"])
def test_their_statistics_do_not_hide_the_extremes(stored_files, name):
    column = f"C{SOURCE.column_names.index(name) + 1}"
    values = SOURCE[name].drop_null().to_pylist()
    with duckdb.connect() as connection:
        for extreme in (min(values), max(values)):
            connection.execute(
                f"SELECT count(*) FROM read_parquet(?) WHERE {column} = ?", [stored_files, extreme]
            )
            assert connection.fetchall() == [(values.count(extreme),)]
