"""Seeded rows of the scalar types, shaped to call for each encoding a writer may choose."""

import random
from datetime import date, datetime, timedelta
from decimal import Decimal

import pyarrow as pa

SAMPLE_TABLE = """
    CREATE TABLE t (
        id BIGINT NOT NULL, flag BOOLEAN, tiny TINYINT, runs SMALLINT, outliers INT, wide BIGINT,
        single FLOAT, ratio DOUBLE, price DECIMAL(12,2), total DECIMAL(38,6), day DATE,
        moment DATETIME, country VARCHAR(20), token STRING, payload VARBINARY(16), unset INT
    ) DUPLICATE KEY (id)"""

COUNTRIES = ["", "PERU", "CÔTE D'IVOIRE", "中国", "UNITED ARAB EMIRATES"]


def sample_rows(count):
    rng = random.Random(7)

    def signed(bits):
        return rng.getrandbits(bits) - 2 ** (bits - 1)

    makers = {
        "flag": (pa.bool_(), lambda _: rng.random() < 0.5),
        "tiny": (pa.int8(), lambda _: signed(8)),
        "runs": (pa.int16(), lambda row: row // 100),
        "outliers": (pa.int32(), lambda row: signed(4 if row % 97 else 32)),
        "wide": (pa.int64(), lambda _: signed(64)),
        "single": (pa.float32(), lambda _: signed(10) / 4),
        "ratio": (pa.float64(), lambda _: rng.random()),
        "price": (pa.decimal128(12, 2), lambda _: Decimal(f"{signed(40)}e-2")),
        "total": (pa.decimal128(38, 6), lambda _: Decimal(f"{signed(120)}e-6")),
        "day": (pa.date32(), lambda _: date(2000, 1, 1) + timedelta(days=signed(16))),
        "moment": (
            pa.timestamp("us"),
            lambda _: datetime(2020, 1, 1) + timedelta(microseconds=signed(50)),
        ),
        "country": (pa.string(), lambda _: rng.choice(COUNTRIES)),
        "token": (pa.string(), lambda _: rng.randbytes(rng.randrange(20)).hex()),
        "payload": (pa.binary(), lambda _: rng.randbytes(rng.randrange(17))),
        "unset": (pa.int32(), lambda _: None),
    }
    columns = {
        name: pa.array([make(row) if rng.random() < 0.9 else None for row in range(count)], kind)
        for name, (kind, make) in makers.items()
    }
    return pa.table({"id": range(count), **columns})
