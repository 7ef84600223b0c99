"""The statement with which each engine exports. All write the same format with the same codec."""

from pathlib import Path

CODECS = {"orc": "zlib", "parquet": "snappy", "csv": "none"}


def can_write(engine: str, file_format: str) -> bool:
    return (engine, file_format) != ("duckdb", "orc")


def export_statement(engine: str, file_format: str, directory: Path) -> str:
    """Returns when its one file is written. No engine has to keep the rows in order."""
    statements = {"wharf": _wharf, "clickhouse": _clickhouse, "duckdb": _duckdb}
    return statements[engine](file_format, directory)


def _wharf(file_format: str, directory: Path) -> str:
    return f"""EXPORT TABLE customer TO "file://{directory}/customer_" WITH SYNC MODE
        PROPERTIES ("format" = "{file_format}", "compression" = "{CODECS[file_format]}",
            "column_separator" = "|", "single" = "true")"""


def _clickhouse(file_format: str, directory: Path) -> str:
    format_name = {"orc": "ORC", "parquet": "Parquet", "csv": "CSV"}[file_format]
    return f"""INSERT INTO FUNCTION file('{directory}/customer.{file_format}', '{format_name}')
        SELECT * FROM customer
        SETTINGS format_csv_delimiter = '|', output_format_parallel_formatting = 1,
            output_format_orc_compression_method = '{CODECS["orc"]}',
            output_format_parquet_compression_method = '{CODECS["parquet"]}'"""


def _duckdb(file_format: str, directory: Path) -> str:
    options = {
        "parquet": f"FORMAT parquet, COMPRESSION {CODECS['parquet']}",
        "csv": r"FORMAT csv, HEADER false, DELIMITER '|', NULLSTR '\N'",
    }
    return f"""SET preserve_insertion_order = false;
        COPY customer TO '{directory}/customer.{file_format}' ({options[file_format]})"""
