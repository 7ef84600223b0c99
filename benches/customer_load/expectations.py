"""Computes with pyarrow, from the source rows, what SQL aggregates must return after a load.

Plain sums would miss a column whose values slipped to other rows, so each column is
also summed with a weight taken from its row's key. No aggregate depends on row order.
"""

import pyarrow as pa
import pyarrow.compute as pc

from customer_load.checks import Aggregates, Checks
from customer_load.schema import COLUMNS, KEY

# A prime, so that no batch or stripe size is a multiple of it, and small enough that
# the weighted sums fit a BIGINT.
WEIGHT_MODULUS = 1009
WEIGHT_SQL = f"({KEY} % {WEIGHT_MODULUS})"


def expected_aggregates(customers: pa.Table) -> Checks:
    keys = customers[KEY]
    weights = pc.subtract(keys, pc.multiply(pc.divide(keys, WEIGHT_MODULUS), WEIGHT_MODULUS))
    checks: Checks = [{"count(*)": customers.num_rows}]
    for column in COLUMNS:
        values = customers[column.name]
        aggregates_of_type = _text_aggregates if column.is_text else _integer_aggregates
        checks.append(
            {
                f"count({column.name})": len(values) - values.null_count,
                f"min({column.name})": pc.min(values).as_py(),
                f"max({column.name})": pc.max(values).as_py(),
                **aggregates_of_type(column.name, values, weights),
            }
        )
    return checks


def _integer_aggregates(name: str, values: pa.ChunkedArray, weights: pa.ChunkedArray) -> Aggregates:
    return {
        f"sum({name})": pc.sum(values).as_py(),
        f"sum({WEIGHT_SQL} * {name})": pc.sum(pc.multiply_checked(weights, values)).as_py(),
    }


def _text_aggregates(name: str, values: pa.ChunkedArray, weights: pa.ChunkedArray) -> Aggregates:
    byte_lengths = pc.binary_length(values)
    weighted = pc.multiply_checked(pc.multiply_checked(weights, byte_lengths), _initials(values))
    return {
        f"count(distinct {name})": pc.count_distinct(values).as_py(),
        f"sum(octet_length({name}))": pc.sum(byte_lengths).as_py(),
        f"sum(char_length({name}))": pc.sum(pc.utf8_length(values)).as_py(),
        f"sum({WEIGHT_SQL} * octet_length({name}) * ascii({name}))": pc.sum(weighted).as_py(),
    }


def _initials(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """SQL's `ascii`. The engines disagree beyond ASCII, but no value starts there."""
    alphabet = pa.array([chr(code) for code in range(128)])
    return pc.index_in(pc.utf8_slice_codeunits(values, 0, 1), value_set=alphabet)
