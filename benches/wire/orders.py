"""The table that is fetched: five columns, written as both servers print them."""

from datetime import datetime, timedelta
from pathlib import Path

from harness.cli import DATABASE
from harness.mariadb_server import MariadbServer
from harness.wharf_server import WharfServer

COLUMNS = "id BIGINT, quantity INT, price DECIMAL(12, 2), customer VARCHAR(40), placed DATETIME"


def write_orders(path: Path, rows: int) -> list[bytes]:
    """Returns the lines, sorted."""
    start = datetime(2024, 1, 1)
    lines = [
        f"{row}\t{row % 97}\t{row * 31 % 100_000}.{row % 100:02}"
        f"\tcustomer-{row * 7919 % 1_000_003}\t{start + timedelta(seconds=row * 13)}".encode()
        for row in range(rows)
    ]
    path.write_bytes(b"\n".join([*lines, b""]))
    return sorted(lines)


def fill_wharf(server: WharfServer, path: Path) -> None:
    with server.connect() as client:
        client.use_new_database(DATABASE)
        client.query(f"CREATE TABLE orders ({COLUMNS})")
        client.query(
            f'LOAD LABEL fill (DATA INFILE("file://{path}") INTO TABLE orders) WITH BROKER'
        )
        client.finish_load("fill")


def fill_mariadb(server: MariadbServer, path: Path) -> None:
    with server.connect() as client:
        client.use_new_database(DATABASE)
        client.query(f"CREATE TABLE orders ({COLUMNS}, PRIMARY KEY (id))")
        client.query(f"LOAD DATA INFILE '{path}' INTO TABLE orders")
        client.query("COMMIT")
