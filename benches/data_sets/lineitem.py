"""TPC-H's line items, in a seeded random order."""

from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from data_sets.files import Dataset, generated_table
from data_sets.table import Column, Table

TYPES = {
    "l_orderkey": "bigint",
    "l_linenumber": "int",
    "l_partkey": "bigint",
    "l_suppkey": "bigint",
    "l_quantity": "decimal(15, 2)",
    "l_extendedprice": "decimal(15, 2)",
    "l_discount": "decimal(15, 2)",
    "l_tax": "decimal(15, 2)",
    "l_returnflag": "char(1)",
    "l_linestatus": "char(1)",
    "l_shipdate": "date",
    "l_commitdate": "date",
    "l_receiptdate": "date",
    "l_shipinstruct": "char(25)",
    "l_shipmode": "char(10)",
    "l_comment": "varchar(44)",
}

LINEITEM = Table(
    "lineitem",
    tuple(Column(name, sql_type, has_nulls=False) for name, sql_type in TYPES.items()),
    key=("l_orderkey", "l_linenumber"),
    row_number="l_partkey",
)


def cached_lineitem(cache: Path, scale: float) -> Dataset:
    return Dataset(LINEITEM, cache / f"lineitem-{scale:g}", partial(_generate, scale))


def _generate(scale: float) -> pa.Table:
    items = generated_table("tpch", LINEITEM, [f"--scale-factor={scale}"])
    return items.take(pc.sort_indices(pc.random(items.num_rows, initializer=1)))
