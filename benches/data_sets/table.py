"""A table's definition, in SQL that Wharf and DuckDB both take."""

from dataclasses import dataclass
from typing import NamedTuple

import pyarrow as pa

ARROW_TYPES = {
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "bigint": pa.int64(),
    "double": pa.float64(),
    "decimal(15, 2)": pa.decimal128(15, 2),
    "date": pa.date32(),
    "datetime": pa.timestamp("us"),
}


class Column(NamedTuple):
    name: str
    sql_type: str
    has_nulls: bool = True

    @property
    def is_text(self) -> bool:
        return "char" in self.sql_type


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    key: tuple[str, ...]
    """The leading columns, by which Wharf and ClickHouse sort."""
    row_number: str
    """An integer column in which neighbouring rows differ."""

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(
            (column.name, pa.string() if column.is_text else ARROW_TYPES[column.sql_type])
            for column in self.columns
        )

    @property
    def definitions(self) -> str:
        return ", ".join(f"{column.name} {column.sql_type}" for column in self.columns)

    @property
    def wharf_definition(self) -> str:
        return f"""create table if not exists {self.name}({self.definitions})
            duplicate key ({", ".join(self.key)}) distributed by hash({self.key[0]}) buckets 5
            properties("replication_num"="1")"""
