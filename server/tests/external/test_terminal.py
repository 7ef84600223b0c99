"""`wharf sql` and `wharf load` on a terminal, as a person uses them."""

import os
import stat

import pexpect
import pytest

from harness.processes import LOOPBACK
from streaming import PASSWORD


@pytest.fixture
def spawn(site, tmp_path):
    def start(*arguments):
        url = f"http://{LOOPBACK}:{site.server.http_port}"
        environment = {"HOME": str(tmp_path), "TERM": "xterm", "WHARF_URL": url}
        program = pexpect.spawn(
            os.environ["WHARF_BIN"], [*arguments, "-p"], 60, env=environment, encoding="utf-8"
        )
        program.expect_exact("Password for root:")
        program.waitnoecho()
        program.sendline(PASSWORD)
        return program

    return start


def answer(shell, typed, *expected):
    shell.expect_exact("\x1b[?2004h")  # It has begun to read a line.
    shell.send(typed)
    for text in expected:
        shell.expect_exact(text)


def test_the_shell_completes_cancels_and_remembers(spawn, site, tmp_path):
    site.client.query("CREATE TABLE lighthouses (height_metres INT)")
    shell = spawn("sql", site.database)
    answer(shell, "insert into lightho\t values (41);\r", "OK, 1 row affected")
    answer(shell, "set @more =\r")
    answer(shell, "1;\r", "OK")
    answer(shell, "select sleep(1000);\r")
    while not any("sleep(1000)" in str(row) for row in site.client.query("SHOW PROCESSLIST")):
        assert shell.isalive()
    shell.sendintr()
    shell.expect_exact("cancelled")
    answer(shell, "select height_m\t + @more as total from lighthouses;\r", "│    42 │", "1 row")
    answer(shell, "select password('sesame');\r")
    answer(shell, "select 6 * 7 as n\\G\r", "n: 42")
    answer(shell, "\x04")
    shell.expect(pexpect.EOF)
    assert shell.wait() == 0

    history = tmp_path / ".wharf_history"
    assert stat.S_IMODE(history.stat().st_mode) == 0o600
    assert "lighthouses" in history.read_text()
    assert "sesame" not in history.read_text()
    shell = spawn("sql")
    answer(shell, "\x1b[A\r", "n: 42")
    answer(shell, "exit\r")
    shell.expect(pexpect.EOF)


def test_a_load_shows_its_progress(spawn, site, tmp_path):
    source = tmp_path / "numbers.csv"
    source.write_text("n\n" + "".join(f"{n}\n" for n in range(300_000)))
    load = spawn("load", str(source), "--table", f"{site.database}.t", "--create")
    for text in ["Reading numbers.csv", "Loading numbers.csv", "Loaded 300,000 rows"]:
        load.expect_exact(text)
    load.expect(pexpect.EOF)
    assert load.wait() == 0
