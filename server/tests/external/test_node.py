"""Node's mysql2, which binds every number as a DOUBLE."""

import json
from pathlib import Path

from harness.cache import cached
from harness.processes import LOOPBACK, run_tool
from shop import ORDERS

PROGRAM = Path(__file__).parent / "services/mysql2_user.js"


def test_prepared_and_text_statements_agree(server, client, database):
    client.query(ORDERS)
    url = f"mysql://root@{LOOPBACK}:{server.mysql_port}/{database}"
    environment = {"NODE_PATH": str(cached("mysql2/node_modules"))}
    order = {
        **{"region": 7, "paid": 1, "price": "1.25", "note": "码头 it's"},
        **{"day": "2024-02-29T00:00:00.000Z", "placed": "2024-02-29T10:00:01.250Z"},
        "seal": {"type": "Buffer", "data": [0, 255]},
    }
    rows = [order | {"id": 1}, order | {"id": 2}]
    assert json.loads(run_tool([cached("node/bin/node"), PROGRAM, url], environment)) == {
        "inserted": [1, 1],
        "prepared": rows,
        "text": rows,
        "several": [[{"a": 1}], [{"b": 2}]],
        "error": "ER_NO_SUCH_TABLE",
    }
