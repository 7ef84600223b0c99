"""Where the Stream Load clients send their rows: a table named `t` behind a password."""

from dataclasses import dataclass

import requests

from harness.client import REPLY_TIMEOUT_SECONDS, Client
from harness.processes import LOOPBACK
from harness.stream_load import load_path
from harness.wharf_server import WharfServer

PASSWORD = "high tide"

KEYED_TABLE = "CREATE TABLE t (id BIGINT, name VARCHAR(40)) UNIQUE KEY (id)"
ENABLE_DELETES = 'ALTER TABLE t ENABLE FEATURE "BATCH_DELETE"'


@dataclass
class Site:
    server: WharfServer
    client: Client
    database: str

    @property
    def origin(self):
        return f"http://{LOOPBACK}:{self.server.http_port}"

    @property
    def load_url(self):
        return self.origin + load_path(self.database, "t")

    @property
    def backend_load_url(self):
        return f"http://{LOOPBACK}:{self.server.backend_port}{load_path(self.database, 't')}"

    def rows(self):
        return self.client.query("SELECT * FROM t ORDER BY id")

    def call(self, method, url, body=None, **headers):
        """Returns the JSON reply. Like `curl --location-trusted`, it keeps its login on a 307."""
        with requests.Session() as session:
            session.should_strip_auth = lambda old_url, new_url: False
            response = session.request(
                method,
                url,
                data=body,
                headers=headers,
                auth=("root", PASSWORD),
                timeout=REPLY_TIMEOUT_SECONDS,
            )
        response.raise_for_status()
        return response.json()


def outcome(reply):
    return reply["Status"], reply["NumberTotalRows"], reply["NumberLoadedRows"]
