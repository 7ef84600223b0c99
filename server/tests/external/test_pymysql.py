"""PyMySQL, which converts each value by its column definition."""

from datetime import date, datetime
from decimal import Decimal

import pymysql
import pytest
from pymysql.constants import ER, FIELD_TYPE
from pymysql.cursors import SSCursor

from harness.machine import peak_memory_bytes
from harness.processes import LOOPBACK
from loading import assert_never_shown

# The SQL type, a value, and the wire type, length and decimals that describe it.
COLUMNS = [
    ("INT", -(2**31), FIELD_TYPE.LONG, 11, 0),
    ("BOOLEAN", True, FIELD_TYPE.TINY, 1, 0),
    ("TINYINT", -128, FIELD_TYPE.TINY, 4, 0),
    ("SMALLINT", 32767, FIELD_TYPE.SHORT, 6, 0),
    ("BIGINT", 2**63 - 1, FIELD_TYPE.LONGLONG, 20, 0),
    ("FLOAT", 1.5, FIELD_TYPE.FLOAT, 12, 31),
    ("DOUBLE", -2.5e300, FIELD_TYPE.DOUBLE, 22, 31),
    ("DECIMAL(10,2)", Decimal("-12345678.90"), FIELD_TYPE.NEWDECIMAL, 12, 2),
    ("DATE", date(1, 1, 1), FIELD_TYPE.DATE, 10, 0),
    ("DATETIME", datetime(9999, 12, 31, 23, 59, 59, 999999), FIELD_TYPE.DATETIME, 26, 6),
]


@pytest.mark.parametrize(
    ("sql_type", "value", "wire_type", "length", "decimals"),
    COLUMNS,
    ids=[column[0] for column in COLUMNS],
)
def test_a_column_is_described_and_converted(client, sql_type, value, wire_type, length, decimals):
    client.query(f"CREATE TABLE t (id INT, Amount {sql_type})")
    with client.connection.cursor() as cursor:
        cursor.executemany("INSERT INTO t VALUES (%s, %s)", [(1, value), (2, None)])
        cursor.execute("SELECT Amount FROM t ORDER BY id")
        assert cursor.fetchall() == ((value,), (None,))
        assert cursor.description == (("Amount", wire_type, None, length, length, decimals, True),)


@pytest.mark.parametrize(
    ("sql_type", "value"),
    [
        pytest.param("VARCHAR(80)", '码头 🚢 it\'s "quoted" \\ \n\r\0\x1a; --', id="escapes"),
        pytest.param("CHAR(4)", "", id="empty"),
        pytest.param("STRING", "x" * 70_000, id="long"),
        pytest.param("VARBINARY(256)", bytes(range(256)), id="binary"),
        pytest.param("LARGEINT", str(-(2**127)), id="largeint"),
    ],
)
def test_text_and_bytes_come_back_unchanged(client, sql_type, value):
    client.query(f"CREATE TABLE t (id INT, v {sql_type})")
    with client.connection.cursor() as cursor:
        assert cursor.execute("INSERT INTO t VALUES (1, %s)", [value]) == 1
    assert client.query("SELECT v FROM t") == [(value,)]


@pytest.mark.parametrize(
    ("sql", "code"),
    [
        ("SELEC 1", ER.PARSE_ERROR),
        ("USE absent", ER.BAD_DB_ERROR),
        ("SELECT * FROM absent", ER.NO_SUCH_TABLE),
        ("SELECT absent FROM t", ER.BAD_FIELD_ERROR),
        ("CREATE TABLE t (id INT)", ER.TABLE_EXISTS_ERROR),
    ],
)
def test_errors_carry_mysql_codes(client, sql, code):
    client.query("CREATE TABLE t (id INT)")
    with pytest.raises(pymysql.MySQLError) as raised:
        client.query(sql)
    assert raised.value.args[0] == code
    assert client.query("SELECT 1") == [(1,)]


def test_the_root_password_outlives_a_restart_and_is_not_stored(new_server):
    password = "seventh-wave-of-the-tide"
    with new_server({"WHARF_ROOT_PASSWORD": password}) as server:
        assert server.stop() == 0
        del server.environment["WHARF_ROOT_PASSWORD"]
        server.start()
        for wrong in ("", password.upper()):
            with pytest.raises(pymysql.OperationalError, match=r"1045.*Access denied for user"):
                server.connect(wrong)
        with server.connect(password) as client:
            client.use_new_database("db")
            assert_never_shown(password, server, client)


def test_a_result_too_large_for_memory_streams_until_it_is_killed(own_server, own_client):
    own_client.query("CREATE TABLE t (id BIGINT)")
    own_client.query("INSERT INTO t VALUES " + ", ".join(f"({n})" for n in range(1000)))
    with own_client.connection.cursor(SSCursor) as cursor:
        cursor.execute("SELECT a.id, b.id, c.id FROM t a CROSS JOIN t b CROSS JOIN t c")
        assert len(cursor.fetchmany(50_000)) == 50_000
        with own_server.connect() as other:
            other.query(f"KILL QUERY {own_client.connection.thread_id()}")
        with pytest.raises(pymysql.OperationalError, match=str(ER.QUERY_INTERRUPTED)):
            cursor.fetchmany(5_000_000)
    assert own_client.query("SELECT count(*) FROM t") == [(1000,)]
    assert peak_memory_bytes(own_server.pid) < 10**9


def test_a_local_file_that_the_client_cannot_read_loads_nothing(server, client, database, tmp_path):
    client.query("CREATE TABLE t (id INT)")
    (tmp_path / "ids.tsv").write_text("1\n2\n")
    address = {"host": LOOPBACK, "port": server.mysql_port, "user": "root", "database": database}
    with pymysql.connect(**address, local_infile=True) as connection, connection.cursor() as cursor:
        load = "LOAD DATA LOCAL INFILE %s INTO TABLE t"
        with pytest.raises(pymysql.OperationalError, match="No such file"):
            cursor.execute(load, [str(tmp_path / "absent.tsv")])
        assert cursor.execute(load, [str(tmp_path / "ids.tsv")]) == 2
    assert client.query("SELECT sum(id) FROM t") == [(3,)]
