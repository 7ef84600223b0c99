"""The mysql 9 and mariadb clients, and the customer load from MinIO as a user types it."""

import time

import pytest
from pyarrow import orc

from data_sets.checks import verify
from data_sets.customers import COLUMNS, CUSTOMER, cached_customers
from harness.client import broker_clause
from services.command_line import PROGRAMS, CommandLine

ROWS = 20_000
SHOW_LOAD_COLUMNS = [
    *("JobId", "Label", "State", "Progress", "Type", "EtlInfo", "TaskInfo", "ErrorMsg"),
    *("CreateTime", "EtlStartTime", "EtlFinishTime", "LoadStartTime", "LoadFinishTime"),
    *("URL", "JobDetails"),
]

pytestmark = pytest.mark.parametrize("program", PROGRAMS)


@pytest.fixture(scope="module")
def customers(minio, tmp_path_factory):
    dataset = cached_customers(tmp_path_factory.mktemp("customers"), ROWS)
    minio.upload(dataset.file("orc"), "data/customer.orc")
    return dataset


def finished_job(cli):
    for _ in range(600):
        headings, cells = cli.run("use load_test;\nshow load where label='customer_label';")
        job = dict(zip(headings, cells, strict=True))
        if job["State"] not in ("PENDING", "LOADING"):
            return job
        time.sleep(0.2)
    raise TimeoutError(job)


def test_customers_load_from_minio_and_survive_kill_9(program, own_server, minio, customers):
    cli = CommandLine(program, own_server)
    load = f"""
        LOAD LABEL load_test.customer_label (
            DATA INFILE("oss://lake/data/customer.orc") INTO TABLE customer format as "orc")
        {broker_clause(minio.oss_properties())};"""
    use = "create database if not exists load_test;\nuse load_test;\n"
    cli.run(f"{use}{CUSTOMER.wharf_definition};{load}")

    job = finished_job(cli)
    assert list(job)[:15] == SHOW_LOAD_COLUMNS
    assert (job["State"], job["Type"], job["ErrorMsg"]) == ("FINISHED", "BROKER", "N/A")
    assert job["EtlInfo"] == f"unselected.rows=0; dpp.abnorm.ALL=0; dpp.norm.ALL={ROWS}"
    assert cli.run("select count(1) from customer;", "load_test") == [["count(1)"], [str(ROWS)]]
    headings, *rows = cli.run("select * from customer limit 2;", "load_test")
    assert headings == [column.name for column in COLUMNS]
    assert len(rows) == 2
    source = orc.read_table(customers.file("orc")).to_pylist()
    for row in rows:
        values = source[int(row[0]) - 1].values()
        assert row == ["NULL" if value is None else str(value) for value in values]

    own_server.kill()
    own_server.start()

    assert finished_job(cli) == job
    with own_server.connect() as client:
        client.query("USE load_test")
        verify(customers.checks(), lambda sql: client.query(sql)[0])
    assert "Label [customer_label] has already been used" in cli.attempt(load).stderr
    assert own_server.stop() == 0


def test_values_print_as_in_mysql(program, server, client, database):
    script = """
        -- A comment of its own.
        CREATE TABLE t (id INT, flag BOOLEAN, price DECIMAL(6,2), day DATE, note STRING);
        INSERT INTO t VALUES (1, true, 1.5, '2024-02-29', '码头 🚢'), (2, NULL, NULL, NULL, '');
        SELECT * FROM t ORDER BY id;"""
    assert CommandLine(program, server).run(script, database) == [
        ["id", "flag", "price", "day", "note"],
        ["1", "1", "1.50", "2024-02-29", "码头 🚢"],
        ["2", "NULL", "NULL", "NULL", ""],
    ]


def test_several_statements_in_one_packet_stay_in_step(program, server):
    script = "DELIMITER //\nSELECT 1 AS a; SELECT 2 AS b//\nSELECT 3 AS c//\n"
    assert CommandLine(program, server).run(script) == [["a"], ["1"], ["b"], ["2"], ["c"], ["3"]]


def test_an_error_leaves_the_connection_usable(program, server, client, database):
    script = "SELECT * FROM absent;\nSELEC 1;\nSELECT 7 AS n;"
    result = CommandLine(program, server).attempt(script, "--force", database)
    assert "ERROR 1146 (42S02)" in result.stderr
    assert "ERROR 1064 (42000)" in result.stderr
    assert result.stdout == "n\n7\n"


def test_an_unknown_database_is_refused_at_login(program, server):
    assert "ERROR 1049 (42000)" in CommandLine(program, server).attempt("", "absent").stderr


def test_status_describes_the_connection(program, server, client, database):
    # In batch mode, mysql takes its own commands only when told to.
    options = ["--commands"] if program == "mysql" else []
    result = CommandLine(program, server).attempt(r"\s", *options, database)
    assert result.stderr == ""
    assert f"Current database:\t{database}" in result.stdout
    assert "Uptime" in result.stdout


def test_the_password_is_checked(program, new_server):
    with new_server({"WHARF_ROOT_PASSWORD": "high tide"}) as server:
        cli = CommandLine(program, server)
        assert cli.run("SELECT 1 AS n;", "--password=high tide") == [["n"], ["1"]]
        for wrong in ("--password=low tide", "--skip-password"):
            assert "ERROR 1045 (28000): Access denied" in cli.attempt("SELECT 1;", wrong).stderr


def test_a_local_file_loads_with_its_receipt_as_warnings(
    program, server, client, database, tmp_path
):
    path = tmp_path / "people.csv"
    path.write_text("id,name\n" + "".join(f"{n},name {n}\n" for n in range(50_000)) + "stray\n")
    client.query("CREATE TABLE t (id INT, name VARCHAR(20))")
    load = f"""LOAD DATA LOCAL INFILE '{path}' {{}} INTO TABLE t
        FIELDS TERMINATED BY ',' IGNORE 1 LINES;"""
    cli = CommandLine(program, server)

    # mysql always announces that it can send files, and then refuses by itself.
    refusal = "ERROR 2068" if program == "mysql" else "ERROR 3948"
    assert refusal in cli.attempt(load.format("IGNORE"), "--local-infile=0", database).stderr
    assert "ERROR 1105" in cli.attempt(load.format(""), "--local-infile=1", database).stderr
    assert client.query("SELECT count(*) FROM t") == [(0,)]

    _, warning = cli.run(load.format("IGNORE") + "SHOW WARNINGS;", "--local-infile=1", database)
    assert "stray" in warning[2]
    assert client.query("SELECT count(*), max(name) FROM t") == [(50_000, "name 9999")]
