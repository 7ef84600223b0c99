"""Stream Load through the pydoris and DorisClient packages."""

import json
from types import SimpleNamespace

import pytest
from DorisClient import DorisSession
from pydoris.doris_client import DorisClient

from harness.processes import LOOPBACK
from streaming import ENABLE_DELETES, KEYED_TABLE, PASSWORD


@pytest.fixture
def pydoris(site):
    site.client.query(KEYED_TABLE)
    return DorisClient(LOOPBACK, str(site.server.http_port), "root", PASSWORD)


@pytest.fixture
def session(site, monkeypatch):
    # It sleeps three seconds before every attempt, the first included.
    monkeypatch.setattr("DorisClient.BaseSession.time", SimpleNamespace(sleep=lambda _: None))
    frontends = [f"{LOOPBACK}:{site.server.http_port}"]
    return DorisSession(frontends, site.database, "root", PASSWORD, site.server.mysql_port)


def test_pydoris_writes_csv_then_json(site, pydoris):
    assert pydoris.write(site.database, "t", "1,one\n2,two")
    pydoris.options.set_json_format().set_auto_uuid_label()
    lines = [json.dumps({"id": 2, "name": "二"}), json.dumps({"name": None, "id": 3})]
    assert pydoris.write(site.database, "t", "\n".join(lines))
    assert site.rows() == [(1, "one"), (2, "二"), (3, None)]


def test_pydoris_writes_an_open_file(site, pydoris, tmp_path):
    path = tmp_path / "rows.csv"
    path.write_text("1|one\n2|two\n")
    pydoris.options.set_csv_format("|")
    with path.open("rb") as file:
        assert pydoris.write(site.database, "t", file)
    assert site.rows() == [(1, "one"), (2, "two")]


def test_pydoris_reports_loads_that_wrote_nothing(site, pydoris):
    pydoris.options.set_label("once")
    assert not pydoris.write(site.database, "t", "1,one,too many")
    assert pydoris.write(site.database, "t", "1,one")
    assert not pydoris.write(site.database, "t", "2,two")
    assert site.rows() == [(1, "one")]


def test_doris_client_upserts_deletes_and_merges(session):
    session.execute(KEYED_TABLE)
    session.execute(ENABLE_DELETES)
    assert session.streamload("t", [{"id": n, "name": "first"} for n in range(4)])
    assert session.streamload("t", [{"id": 0}], merge_type="DELETE")
    changes = [{"id": 1, "name": None, "op": "D"}, {"id": 2, "name": "second", "op": "U"}]
    assert session.streamload("t", changes, merge_type="MERGE", delete="op='D'")
    rows = session.read("SELECT * FROM t ORDER BY id")
    assert rows == [{"id": 2, "name": "second"}, {"id": 3, "name": "first"}]


def test_doris_client_orders_changes_by_a_sequence_column(site, session):
    session.execute(f'{KEYED_TABLE} PROPERTIES ("function_column.sequence_type" = "int")')
    for name, version in (("newer", 9), ("late", 5)):
        change = {"id": 1, "name": name, "version": version}
        assert session.streamload("t", [change], sequence_col="version")
    assert site.rows() == [(1, "newer")]
