"""Metrics as Prometheus reads them, and the packages."""

import os
import re
import subprocess
from pathlib import Path

import requests

from harness.cache import cached
from harness.processes import LOOPBACK, Daemon
from harness.wharf_server import READY_LINE, clean_environment

REPOSITORY = Path(__file__).parents[3]


def test_promtool_accepts_the_metrics_and_the_manual_lists_them(server, client):
    client.query("CREATE TABLE t AS SELECT 1 AS n")
    metrics = requests.get(f"http://{LOOPBACK}:{server.http_port}/metrics").text
    promtool = [cached("prometheus/usr/bin/promtool"), "check", "metrics"]
    checked = subprocess.run(promtool, input=metrics, capture_output=True, text=True)
    assert (checked.returncode, checked.stderr.strip()) == (0, "")
    manual = (REPOSITORY / "docs/monitoring.md").read_text()
    names = re.findall(r"^# TYPE wharf_(\w+)", metrics, re.MULTILINE)
    assert names
    assert [name for name in names if f"`{name}" not in manual] == []


def test_the_archive_and_the_package_each_run_the_demo(tmp_path):
    subprocess.run([REPOSITORY / "server/packaging/build", tmp_path], check=True)
    subprocess.run(["sha256sum", "--check", "SHA256SUMS"], cwd=tmp_path, check=True)
    subprocess.run(["tar", "xf", *tmp_path.glob("*.tar.gz")], cwd=tmp_path, check=True)
    subprocess.run(["dpkg-deb", "-x", *tmp_path.glob("*.deb"), tmp_path / "root"], check=True)
    assert (tmp_path / "root/lib/systemd/system/wharf.service").exists()

    config = ["--config", tmp_path / "root/etc/wharf/wharf.toml", "--file-root", tmp_path]
    ports = ["--mysql-port", "0", "--http-port", "0", "--backend-port", "0"]
    (archived,) = tmp_path.glob("wharf-*/wharf")
    for number, binary in enumerate([archived, tmp_path / "root/usr/bin/wharf"]):
        assert os.access(binary, os.X_OK)
        command = [binary, "demo", "--rows", "100", "--data-dir", tmp_path / f"data{number}"]
        demo = Daemon([*command, *config, *ports], clean_environment(), tmp_path / f"{number}.log")
        try:
            demo.wait_until(lambda demo=demo: READY_LINE.search(demo.output()))
            assert "Loaded 100 rows" in demo.output()
        finally:
            assert demo.stop() == 0
