"""SQLAlchemy with the `mysql` and `starrocks` dialects, and pandas on top of it."""

from datetime import date, datetime
from decimal import Decimal

import pandas as pd
import pytest
import sqlalchemy as sa

from harness.processes import LOOPBACK
from shop import ORDERS, PAID_ORDERS


@pytest.fixture(params=["mysql+pymysql", "starrocks"])
def engine(request, server, client, database):
    client.query(ORDERS)
    engine = sa.create_engine(f"{request.param}://root@{LOOPBACK}:{server.mysql_port}/{database}")
    yield engine
    engine.dispose()


def test_the_inspector_lists_what_exists(engine, client, database):
    client.query(PAID_ORDERS)
    inspector = sa.inspect(engine)
    assert database in inspector.get_schema_names()
    assert inspector.get_table_names() == ["orders"]
    assert inspector.get_view_names() == ["paid_orders"]
    assert "WHERE paid" in inspector.get_view_definition("paid_orders")
    assert [column["name"] for column in inspector.get_columns("paid_orders")] == ["id", "price"]
    assert (inspector.has_table("orders"), inspector.has_table("absent")) == (True, False)
    with pytest.raises(sa.exc.NoSuchTableError):
        inspector.get_columns("absent")


def test_a_table_is_reflected_and_used(engine):
    orders = sa.Table("orders", sa.MetaData(), autoload_with=engine)
    assert [column.name for column in orders.primary_key] == ["region", "id"]
    assert [column.name for column in orders.c if not column.nullable] == ["region", "id"]
    types = [column.type.python_type for column in orders.c if column.name != "paid"]
    assert types == [int, int, Decimal, date, datetime, str, bytes]
    price = orders.c.price
    assert (price.type.precision, price.type.scale, orders.c.note.type.length) == (10, 2, 40)
    assert (orders.comment, price.comment) == ("sales", "with tax")

    with engine.begin() as connection:
        connection.execute(orders.insert(), [{"region": 1, "id": n} for n in range(3)])
        connection.execute(orders.update().where(orders.c.id == 1).values(price=Decimal(2)))
        connection.execute(orders.delete().where(orders.c.id == 0))
        assert connection.scalar(sa.select(sa.func.sum(price))) == Decimal("2.50")


def test_a_declared_table_is_created_once_and_dropped(engine):
    metadata = sa.MetaData()
    sa.Table("notes", metadata, sa.Column("id", sa.Integer), sa.Column("text", sa.String(20)))
    metadata.create_all(engine)
    metadata.create_all(engine)
    assert sorted(sa.inspect(engine).get_table_names()) == ["notes", "orders"]
    metadata.drop_all(engine)
    assert sa.inspect(engine).get_table_names() == ["orders"]


def test_a_data_frame_comes_back_unchanged(engine):
    frame = pd.DataFrame(
        {
            "id": [1, 2, 3],
            "Weight": [1.5, None, -2e10],
            "name": ["码头", None, "it's"],
            "seen": pd.to_datetime(["2024-02-29 10:00:01", None, "1999-12-31 00:00:00"]),
        }
    )
    frame.to_sql("frames", engine, index=False)
    frame[:2].to_sql("frames", engine, index=False, if_exists="replace")
    frame[2:].to_sql("frames", engine, index=False, if_exists="append", method="multi")
    pd.testing.assert_frame_equal(pd.read_sql("SELECT * FROM frames ORDER BY id", engine), frame)
    whole = pd.read_sql_table("frames", engine).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(whole, frame)


def test_a_data_frame_is_written_with_its_index(engine):
    frame = pd.DataFrame({"flag": [True, False]}, index=pd.Index([5, 6], name="id"))
    frame.to_sql("frames", engine)
    read = pd.read_sql("SELECT * FROM frames ORDER BY id", engine, index_col="id")
    pd.testing.assert_frame_equal(read.astype(bool), frame)
