"""What the tests of several machines share."""

import json
import threading
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from harness.wharf_worker import coordinator_flags
from loading import NUMBERS_TABLE

IDS = [10001, 10002]


def until(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def backends(client):
    """Each one's Alive and ErrMsg."""
    return [(row[6], row[9]) for row in client.query("SHOW BACKENDS")]


def wait_for_alive(client, *alive):
    until(lambda: [state == "true" for state, _ in backends(client)] == list(alive))


def details(client, label="job"):
    """JobDetails, with each list of backends out of its map."""
    found = json.loads(client.query(f"SHOW LOAD WHERE LABEL = '{label}'")[-1][14])
    for key in ("All backends", "Unfinished backends"):
        found[key] = sorted(backend for backends in found[key].values() for backend in backends)
    return found


@dataclass
class Cluster:
    server: object
    workers: list
    client: object


@contextmanager
def running(new_server, workers, environment=None, flags=()):
    """It has the table `t` of numbers, and distributes whatever it can."""
    with ExitStack() as stack:
        workers = [stack.enter_context(worker) for worker in workers]
        server = stack.enter_context(new_server(environment, [*coordinator_flags(workers), *flags]))
        client = stack.enter_context(server.connect())
        client.use_new_database("db")
        client.query(NUMBERS_TABLE)
        client.query(
            """ADMIN SET FRONTEND CONFIG ("min_rows_to_distribute" = "0",
            "min_bytes_per_broker_scanner" = "1", "load_parallel_instance_num" = "1")"""
        )
        until(lambda: "not answered yet" not in str(backends(client)))
        yield Cluster(server, workers, client)


class Hold:
    """A fault for FaultyS3 that keeps the first request that it chooses waiting."""

    def __init__(self, chooses):
        self.chooses, self.key = chooses, None
        self.reached, self.released, self._lock = (
            threading.Event(),
            threading.Event(),
            threading.Lock(),
        )

    def __call__(self, operation, key):
        with self._lock:
            is_held = not self.reached.is_set() and self.chooses(operation, key)
            if is_held:
                self.key = key
                self.reached.set()
        if is_held:
            self.released.wait(300)
