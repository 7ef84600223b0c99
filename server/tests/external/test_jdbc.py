"""MariaDB Connector/J, as a BI tool or a Java program uses it."""

import pytest

from harness.processes import LOOPBACK
from services.java_clients import run_java
from shop import ORDERS, PAID_ORDERS


@pytest.fixture
def jdbc(server, client, database):
    client.query(ORDERS)
    url = f"jdbc:mariadb://{LOOPBACK}:{server.mysql_port}/{database}?user=root"
    return lambda job, options="": run_java("JdbcUser", f"{url}&{options}", job).splitlines()


def test_database_metadata_describes_the_tables(jdbc, client, database):
    client.query(PAID_ORDERS)
    lines = jdbc("browse")
    assert f"catalog {database}" in lines
    assert [line for line in lines if not line.startswith("catalog ")] == [
        "table orders|TABLE|sales",
        "table paid_orders|VIEW|",
        "column region|INT|10|0|0|",
        "column id|BIGINT|19|0|0|",
        "column paid|BIT|1|0|1|",
        "column price|DECIMAL|10|2|1|with tax",
        "column day|DATE|10|null|1|",
        "column placed|DATETIME|26|null|1|",
        "column note|VARCHAR|40|null|1|",
        "column seal|VARBINARY|8|null|1|",
        *("key id|2", "key region|1"),
        *("index PRIMARY|region", "index PRIMARY|id"),
        *("identifier region", "identifier id"),
        "result cost|price|orders|10|2",
    ]


@pytest.mark.parametrize(
    "options",
    ["useServerPrepStmts=false", "useServerPrepStmts=true", "rewriteBatchedStatements=true"],
)
def test_a_batch_is_written_and_read_back(jdbc, client, options):
    assert jdbc("write", options) == [
        "batch 100",
        "row 2|true|0.20|2024-02-29|2024-02-29 10:00:01.25|码头 it's 2|00ff2702",
        "row 3|false|null|2024-02-29|2024-02-29 10:00:01.25|码头 it's 3|00ff2703",
    ]
    assert client.query("SELECT count(*), sum(id) FROM orders") == [(100, 5050)]


def test_cancel_and_a_timeout_stop_a_query(jdbc, client):
    client.query("CREATE TABLE numbers (n BIGINT)")
    client.query("INSERT INTO numbers VALUES " + ", ".join(f"({n})" for n in range(2000)))
    assert jdbc("cancel") == ["cancel 1317|70100", "timeout 1317|70100", "valid true"]


def test_connection_settings_and_generated_keys(jdbc):
    assert jdbc("settings") == [
        *("autocommit true", "isolation 2"),
        *("generated 1", "generated 2"),
        "limited a",
    ]
