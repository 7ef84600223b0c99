"""TLS on the MySQL port, with a certificate that the clients verify."""

import pymysql
import pytest

from harness.processes import LOOPBACK, run_tool
from services.command_line import PROGRAMS, CommandLine
from services.java_clients import run_java

PASSWORD = "high tide"
CIPHER = "SHOW STATUS LIKE 'Ssl_cipher'"


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    directory = tmp_path_factory.mktemp("tls")
    for name in ("server", "stranger"):
        command = [
            *("/usr/bin/openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-days", "2"),
            *("-subj", f"/CN={LOOPBACK}", "-addext", f"subjectAltName=IP:{LOOPBACK}"),
            *("-out", directory / f"{name}.pem", "-keyout", directory / f"{name}.key"),
        ]
        run_tool(command, {})
    return directory


@pytest.fixture(scope="module")
def strict_server(new_server, keys):
    flags = [f"--tls-cert={keys}/server.pem", f"--tls-key={keys}/server.key", "--require-tls"]
    with new_server({"WHARF_ROOT_PASSWORD": PASSWORD}, flags) as server:
        yield server


def connect(server, **options):
    return pymysql.connect(host=LOOPBACK, port=server.mysql_port, user="root", **options)


def cipher(connection):
    with connection, connection.cursor() as cursor:
        cursor.execute(CIPHER)
        return cursor.fetchone()[1]


@pytest.mark.parametrize("program", PROGRAMS)
def test_the_command_lines_verify_the_certificate(program, strict_server, keys):
    cli = CommandLine(program, strict_server)
    verify = "--ssl-mode=VERIFY_IDENTITY" if program == "mysql" else "--ssl-verify-server-cert"
    options = (f"--password={PASSWORD}", verify)
    _, (_, name) = cli.run(f"{CIPHER};", *options, f"--ssl-ca={keys}/server.pem")
    assert name.startswith("TLS_")
    assert "ERROR 2026" in cli.attempt("", *options, f"--ssl-ca={keys}/stranger.pem").stderr


def test_jdbc_connects(strict_server, keys):
    options = f"user=root&password={PASSWORD}&useSSL=true&serverSslCert={keys}/server.pem"
    url = f"jdbc:mariadb://{LOOPBACK}:{strict_server.mysql_port}/?{options}"
    assert run_java("JdbcUser", url, CIPHER).startswith("value TLS_")


def test_large_statements_and_results_cross(strict_server, keys):
    text = "码头" * 150_000
    connection = connect(strict_server, password=PASSWORD, ssl_ca=keys / "server.pem")
    with connection, connection.cursor() as cursor:
        cursor.execute("SELECT %s AS a UNION ALL SELECT %s", [text, text])
        assert cursor.fetchall() == ((text,), (text,))


def test_a_plain_login_is_refused_where_tls_is_required(strict_server):
    with pytest.raises(pymysql.OperationalError, match=r"3159.*turn on TLS"):
        connect(strict_server, password=PASSWORD, ssl_disabled=True)


@pytest.mark.parametrize("source", ["variables", "config"])
def test_tls_is_optional_unless_required(new_server, keys, source):
    (keys / "wharf.toml").write_text('tls_cert = "server.pem"\ntls_key = "server.key"\n')
    environment = {
        "variables": {
            "WHARF_TLS_CERT": f"{keys}/server.pem",
            "WHARF_TLS_KEY": f"{keys}/server.key",
        },
        "config": {"WHARF_CONFIG": f"{keys}/wharf.toml"},
    }
    with new_server(environment[source]) as server:
        assert cipher(connect(server, ssl_ca=keys / "server.pem")).startswith("TLS_")
        assert cipher(connect(server, ssl_disabled=True)) == ""


def test_a_key_of_another_certificate_stops_the_start(new_server, keys):
    server = new_server(flags=[f"--tls-cert={keys}/server.pem", f"--tls-key={keys}/stranger.key"])
    with pytest.raises(RuntimeError, match="not a usable pair"):
        server.start()
