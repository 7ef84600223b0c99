"""mysql-connector-python, in pure Python and on Oracle's C library."""

from datetime import date, datetime
from decimal import Decimal
from io import BytesIO

import mysql.connector
import pytest

from harness.processes import LOOPBACK
from shop import ORDERS

PLACED = datetime(2024, 2, 29, 10, 0, 1, 250)
ROWS = [
    (1, 2**63 - 1, True, Decimal("-1.50"), date(2024, 2, 29), PLACED, "码头 it's", b"\0\xff'\\"),
    (2, 0, None, None, None, None, None, None),
]


@pytest.fixture(params=[True, False], ids=["python", "c"])
def connection(request, server, client, database):
    client.query(ORDERS)
    address = {"host": LOOPBACK, "port": server.mysql_port, "user": "root", "database": database}
    with mysql.connector.connect(**address, use_pure=request.param) as connection:
        yield connection


@pytest.mark.parametrize("prepared", [False, True], ids=["text", "prepared"])
def test_values_come_back_as_they_were_bound(connection, prepared):
    with connection.cursor(prepared=prepared) as cursor:
        cursor.executemany(f"INSERT INTO orders VALUES ({', '.join(['%s'] * 8)})", ROWS)
        for row in ROWS:
            cursor.execute("SELECT * FROM orders WHERE region = %s LIMIT %s", (row[0], 5))
            assert cursor.fetchall() == [row]


@pytest.mark.parametrize("connection", [True], indirect=True)
def test_a_file_is_sent_as_long_data(connection):
    with connection.cursor(prepared=True) as cursor:
        cursor.execute("SELECT length(%s), %s", (BytesIO(b"\xff" * 300_000), 7))
        assert cursor.fetchall() == [(300_000, 7)]


def test_several_statements_give_several_results(connection):
    with connection.cursor() as cursor:
        cursor.execute("SELECT 1; SET @a = 2; SELECT @a")
        assert [rows for _, rows in cursor.fetchsets()] == [[(1,)], [], [(2,)]]


def test_warnings_are_fetched(connection):
    connection.get_warnings = True
    with connection.cursor() as cursor:
        cursor.execute("INSERT INTO orders (region, id) VALUES (1, 1)")
        assert cursor.warnings is None
        cursor.execute("ROLLBACK")
        assert "Nothing was rolled back" in cursor.warnings[0][2]


def test_a_pool_can_reset_a_connection_or_change_its_user(connection, client, database):
    user = f"{database}_user"
    client.query(f"CREATE USER {user} IDENTIFIED BY 'tide'")
    with connection.cursor() as cursor:
        cursor.execute("SET @a = 1")
        connection.reset_session()
        cursor.execute("SELECT @a, database()")
        assert cursor.fetchall() == [(None, database)]
    connection.cmd_change_user(user, "tide")
    with connection.cursor() as cursor:
        cursor.execute("SELECT current_user()")
        assert user in cursor.fetchall()[0][0]
