"""Whether two answers to a query are the same."""

import math
import re
from decimal import Decimal

from harness.client import Row

# DuckDB divides and averages in DOUBLE, where Wharf rounds a DECIMAL to six or more places.
TOLERANCE = 1e-6


def difference(ours: list[Row], theirs: list[Row]) -> str | None:
    if len(ours) != len(theirs):
        return f"{len(ours)} rows, where DuckDB has {len(theirs)}"
    for number, (our_row, their_row) in enumerate(zip(ours, theirs, strict=True), 1):
        if len(our_row) != len(their_row) or not all(map(_is_same, our_row, their_row)):
            return f"row {number} is {our_row}, where DuckDB has {their_row}"
    return None


def with_ties_broken(sql: str, column_count: int) -> str:
    """Adds every column to the outermost ORDER BY, so that only one answer is right."""
    body, *limit = re.split(r"(?i)\b(?=limit\s+\d+\s*\Z)", sql)
    *before, keys = re.split(r"(?i)\border\s+by\b", body)
    is_ordered = bool(before) and keys.count("(") == keys.count(")")
    positions = ", ".join(str(position + 1) for position in range(column_count))
    return " ".join([body, "," if is_ordered else "ORDER BY", positions, *limit])


def _is_same(ours: object, theirs: object) -> bool:
    if isinstance(theirs, float) and isinstance(ours, float | Decimal):
        return math.isclose(ours, theirs, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return ours == theirs
