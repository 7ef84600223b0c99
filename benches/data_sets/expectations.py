"""Computes with pyarrow, from the source rows, what SQL aggregates must return after a load.

Plain sums would miss a column whose values slipped to other rows, so each column is
also summed with a weight taken from its row. No aggregate depends on row order.
"""

import pyarrow as pa
import pyarrow.compute as pc

from data_sets.checks import Aggregates, Checks
from data_sets.table import Column, Table

# A prime, so that no batch or stripe size is a multiple of it, and small enough that
# the weighted sums fit a BIGINT.
WEIGHT_MODULUS = 1009

Term = tuple[str, pa.ChunkedArray]
"""An SQL expression, and its value in each row."""


def expected_aggregates(table: Table, rows: pa.Table) -> Checks:
    numbers = rows[table.row_number]
    weights = pc.subtract(numbers, pc.multiply(pc.divide(numbers, WEIGHT_MODULUS), WEIGHT_MODULUS))
    weight = (f"({table.row_number} % {WEIGHT_MODULUS})", weights)
    checks: Checks = [{"count(*)": rows.num_rows}]
    return checks + [_aggregates(column, rows[column.name], weight) for column in table.columns]


def repeated(checks: Checks, times: int) -> Checks:
    """For a table that holds each row so many times."""

    def scaled(sql: str, value: int | str | None) -> int | str | None:
        is_additive = sql.startswith(("count", "sum")) and isinstance(value, int)
        return value * times if value and is_additive else value

    return [{sql: scaled(sql, value) for sql, value in each.items()} for each in checks]


def _aggregates(column: Column, values: pa.ChunkedArray, weight: Term) -> Aggregates:
    name, (sql, numbers) = column.name, _as_integer(column, values)
    ordered_sql, ordered = (name, values) if column.is_text else (sql, numbers)
    aggregates: Aggregates = {
        f"count({name})": len(values) - values.null_count,
        f"min({ordered_sql})": pc.min(ordered).as_py(),
        f"max({ordered_sql})": pc.max(ordered).as_py(),
        f"sum({sql})": pc.sum(numbers).as_py(),
        f"sum({weight[0]} * {sql})": pc.sum(pc.multiply_checked(weight[1], numbers)).as_py(),
    }
    if column.is_text:
        aggregates[f"sum(char_length({name}))"] = pc.sum(pc.utf8_length(values)).as_py()
    return aggregates


def _as_integer(column: Column, values: pa.ChunkedArray) -> Term:
    """A whole number that depends on the value, and that every engine computes alike."""
    name = column.name
    if column.is_text:
        product = pc.multiply_checked(pc.binary_length(values), _initials(values))
        return f"(octet_length({name}) * ascii({name}))", product
    if column.sql_type == "boolean":
        return f"(CASE WHEN {name} THEN 1 WHEN NOT {name} THEN 0 END)", values.cast(pa.int64())
    if column.sql_type == "double":
        return f"floor({name})", pc.floor(values).cast(pa.int64())
    if column.sql_type.startswith("decimal"):
        return f"({name} * 100)", pc.multiply(values, 100).cast(pa.int64())
    if column.sql_type.startswith("date"):
        units = {"year": 372, "month": 31, "day": 1}
        if column.sql_type == "datetime":
            units = {"day": 86_400, "hour": 3600, "minute": 60, "second": 1}
        total = pa.scalar(0)
        for unit, factor in units.items():
            total = pc.add(total, pc.multiply(getattr(pc, unit)(values), factor))
        terms = (f"{unit}({name}) * {factor}" for unit, factor in units.items())
        return f"({' + '.join(terms)})", total
    return name, values


def _initials(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """SQL's `ascii`. The engines disagree beyond ASCII, but no value starts there."""
    alphabet = pa.array([chr(code) for code in range(128)])
    return pc.index_in(pc.utf8_slice_codeunits(values, 0, 1), value_set=alphabet)
