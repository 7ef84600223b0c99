"""A wide table of seeded log records, which arrive up to a second out of time order."""

import random
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from data_sets.files import Dataset
from data_sets.table import Column, Table

START_MICROSECONDS = 1_767_225_600_000_000
RECORDS_A_SECOND = 1000


class Draws:
    """Columns of random values, each from a seed of its own."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._random = random.Random(1)

    def fractions(self) -> pa.Array:
        return pc.random(self.rows, initializer=self._random.getrandbits(32))

    def below(self, limit: int, skew: int = 1) -> pa.Array:
        """With a skew above 1, small numbers are the common ones."""
        return pc.floor(pc.multiply(pc.power(self.fractions(), skew), limit)).cast(pa.int64())

    def among(self, values: Sequence[str], skew: int) -> pa.Array:
        return pa.array(values).take(self.below(len(values), skew))

    def words(self, count: int) -> list[str]:
        letters, pick = "etaoinshrdlcumwfgypb", self._random
        return ["".join(pick.choices(letters, k=pick.randint(3, 11))) for _ in range(count)]

    def joined(self, pieces: Sequence[str], count: int, separator: str, skew: int) -> pa.Array:
        parts = (self.among(pieces, skew) for _ in range(count))
        return pc.binary_join_element_wise(*parts, separator)

    def sparse(self, values: pa.Array) -> pa.Array:
        return pc.if_else(pc.less(self.fractions(), 0.1), values, None)


HEX_DIGITS = [f"{number:04x}" for number in range(1 << 16)]

# The columns after the time and the id: each kind's type, how many there are, and their values.
KINDS: dict[str, tuple[str, int, Callable[[Draws], pa.Array]]] = {
    "code": ("int", 20, lambda draws: draws.below(600, skew=4)),
    "counter": ("bigint", 15, lambda draws: draws.below(1 << 30, skew=8)),
    "gauge": ("double", 10, lambda draws: pc.divide(draws.below(1_000_000, skew=2), 1000.0)),
    "flag": ("boolean", 8, lambda draws: pc.less(draws.fractions(), 0.2)),
    "level": ("varchar(20)", 15, lambda draws: draws.among(draws.words(8), skew=2)),
    "host": ("varchar(20)", 10, lambda draws: draws.among(draws.words(5000), skew=3)),
    "tag": ("varchar(20)", 14, lambda draws: draws.sparse(draws.among(draws.words(300), skew=2))),
    "trace": ("char(32)", 2, lambda draws: draws.joined(HEX_DIGITS, 8, "", skew=1)),
    "path": ("varchar(60)", 2, lambda draws: draws.joined(draws.words(200), 4, "/", skew=3)),
    "message": ("varchar(200)", 2, lambda draws: draws.joined(draws.words(2000), 12, " ", skew=4)),
}

LOGS = Table(
    "logs",
    (
        Column("logged_at", "datetime", has_nulls=False),
        Column("id", "bigint", has_nulls=False),
        *(
            Column(f"{kind}_{number}", sql_type, has_nulls=kind == "tag")
            for kind, (sql_type, count, _) in KINDS.items()
            for number in range(count)
        ),
    ),
    key=("logged_at",),
    row_number="id",
)


def cached_logs(cache: Path, rows: int) -> Dataset:
    return Dataset(LOGS, cache / f"logs-{rows}", partial(_generate, rows))


def _generate(rows: int) -> pa.Table:
    draws, ids = Draws(rows), pa.array(range(rows))
    sent = pc.add(pc.multiply(ids, 1_000_000 // RECORDS_A_SECOND), START_MICROSECONDS)
    others = (draw(draws) for _, count, draw in KINDS.values() for _ in range(count))
    columns = [pc.add(sent, draws.below(1_000_000)), ids, *others]
    return pa.table(columns, names=LOGS.schema.names).cast(LOGS.schema)
