"""A PyMySQL connection that knows how to wait for a load."""

import time
from collections.abc import Mapping
from typing import Any, Self

import pymysql
from pymysql.cursors import DictCursor

Row = tuple[Any, ...]
LoadJob = dict[str, Any]
"""A row of SHOW LOAD, by column name."""

# Shorter, and the polling takes a measurable share of the cores from the load.
POLL_INTERVAL_SECONDS = 0.02
REPLY_TIMEOUT_SECONDS = 300


def broker_clause(properties: Mapping[str, str]) -> str:
    if not properties:
        return "WITH BROKER"
    pairs = ", ".join(f'"{key}"="{value}"' for key, value in properties.items())
    return f"WITH BROKER 'broker' ({pairs})"


class Client:
    def __init__(self, host: str, port: int, password: str) -> None:
        # Preparing for TLS would cost the client 60 ms for each connection.
        self.connection = pymysql.connect(
            host=host,
            port=port,
            user="root",
            password=password,
            read_timeout=REPLY_TIMEOUT_SECONDS,
            ssl_disabled=True,
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.connection.close()

    def query(self, sql: str) -> list[Row]:
        with self.connection.cursor() as cursor:
            cursor.execute(sql)
            return list(cursor.fetchall())

    def use_new_database(self, name: str) -> None:
        self.query(f"CREATE DATABASE {name}")
        self.query(f"USE {name}")

    def wait_for_load(self, label: str, timeout_seconds: float = 120) -> LoadJob:
        """Returns the label's newest job once it is FINISHED or CANCELLED."""
        deadline = time.monotonic() + timeout_seconds
        while True:
            with self.connection.cursor(DictCursor) as cursor:
                cursor.execute(f"SHOW LOAD WHERE LABEL = '{label}'")
                job: LoadJob = cursor.fetchall()[-1]
            if job["State"] in ("FINISHED", "CANCELLED"):
                return job
            if time.monotonic() > deadline:
                raise TimeoutError(f"load {label} still runs after {timeout_seconds} s: {job}")
            time.sleep(POLL_INTERVAL_SECONDS)

    def finish_load(self, label: str, timeout_seconds: float = 120) -> LoadJob:
        """Like `wait_for_load`, but a CANCELLED job is an error."""
        job = self.wait_for_load(label, timeout_seconds)
        if job["State"] != "FINISHED":
            raise RuntimeError(f"load {label} failed: {job['ErrorMsg']} ({job['EtlInfo']})")
        return job
