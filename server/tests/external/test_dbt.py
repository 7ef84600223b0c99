"""dbt-starrocks on `dbt_project/`: a seed, a view, a table, an incremental model and tests."""

import json
import shutil
from pathlib import Path

import pytest

from harness.cache import cached
from harness.processes import run_tool


def test_a_project_builds_and_builds_again(server, database, tmp_path):
    project = shutil.copytree(Path(__file__).parent / "dbt_project", tmp_path / "project")
    environment = {
        **{"DBT_PROJECT_DIR": str(project), "DBT_PROFILES_DIR": str(project)},
        **{"WHARF_MYSQL_PORT": str(server.mysql_port), "DATABASE": database},
    }

    def dbt(*arguments):
        return run_tool([cached("dbt/bin/dbt"), *arguments], environment)

    assert "PASS=7 WARN=0 ERROR=0" in dbt("build")
    with server.connect() as client:
        client.query(f"USE {database}")
        assert client.query("SELECT * FROM totals") == [("Ada", 5.5)]

        # The incremental model takes the latest day's changes, and leaves earlier days alone.
        client.query("INSERT INTO sales VALUES (4, 'Bo', 8, '2024-03-03', true)")
        client.query("UPDATE latest SET amount = 0")
        dbt("run")
        amounts = "SELECT amount FROM latest ORDER BY id"
        assert client.query(amounts) == [(0,), (0,), (4,), (8,)]
        assert client.query("SELECT * FROM totals ORDER BY 1") == [("Ada", 5.5), ("Bo", 8)]

        client.query("INSERT INTO totals VALUES ('Cy', 0)")
        with pytest.raises(RuntimeError, match="FAIL 1 accepted_values"):
            dbt("test")

        dbt("build", "--full-refresh")
        assert client.query(amounts) == [(1.5,), (2.25,), (4,)]
        assert client.query("SHOW TABLES") == [
            ("latest",),
            ("latest__dbt_backup",),  # The adapter swaps the two, and leaves this one.
            ("paid_sales",),
            ("sales",),
            ("totals",),
        ]

    dbt("docs", "generate")
    described = json.loads((project / "target/catalog.json").read_text())["nodes"]
    assert list(described["model.shop.totals"]["columns"]) == ["customer", "total"]
