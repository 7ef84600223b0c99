"""Compares a loaded table with the aggregates computed from its source."""

from collections.abc import Callable, Sequence

Aggregates = dict[str, int | str | None]
"""The SQL expressions of one query, each with the value it must have."""

Checks = list[Aggregates]


class WrongContentsError(Exception):
    pass


def verify(
    checks: Checks, query_row: Callable[[str], Sequence[object]], table: str = "customer"
) -> None:
    differences = []
    for aggregates in checks:
        row = query_row(f"SELECT {', '.join(aggregates)} FROM {table}")
        differences += [
            f"{expression} is {actual!r}, but the source has {expected!r}"
            for (expression, expected), actual in zip(aggregates.items(), row, strict=True)
            if actual != expected
        ]
    if differences:
        raise WrongContentsError("\n".join(differences))
