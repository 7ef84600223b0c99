"""Times round trips and a large result on Wharf and MariaDB, and checks every row."""

import argparse
import tempfile
from pathlib import Path

from harness.arguments import add_wharf_binary, positive
from harness.build import build_wharf
from harness.cache import cached
from harness.cli import Server, run_script
from harness.machine import describe_hardware
from harness.mariadb_server import MariadbServer
from harness.markdown import table
from harness.wharf_server import WharfServer, wharf_version
from wire.orders import fill_mariadb, fill_wharf, write_orders
from wire.slow_reader import slow_reader_table

HEADINGS = ["Work", "Wharf", "MariaDB", "Ratio", "Wharf's CPU time", "MariaDB's CPU time"]


def main() -> None:
    options = _options()
    binary = options.wharf or build_wharf()
    with tempfile.TemporaryDirectory(dir=cached("")) as directory:
        scratch = Path(directory)
        source = scratch / "orders.tsv"
        lines = write_orders(source, options.rows)
        trips = options.round_trips
        works = {
            f"{trips:,} times `select 1`": ("select 1;\n" * trips, [b"1"] * trips),
            f"Fetch {options.rows:,} rows": ("SELECT * FROM orders;\n", lines),
        }
        with WharfServer(binary, scratch, scratch) as wharf, MariadbServer(scratch) as mariadb:
            fill_wharf(wharf, source)
            fill_mariadb(mariadb, source)
            print(f"Wharf {wharf_version(binary)}, {mariadb.version()}; {describe_hardware()}")
            rows = [
                [name, *_compare([wharf, mariadb], script, expected, scratch, options.runs)]
                for name, (script, expected) in works.items()
            ]
            print(f"\nThe median of {options.runs} runs of the mariadb client\n")
            print(table(HEADINGS, rows, text_columns=1))
            print(f"\nWharf, while a client reads slowly for {options.slow_seconds:g} s\n")
            print(slow_reader_table(wharf, lines, options.slow_seconds))


def _compare(
    servers: list[Server], script: str, expected: list[bytes], scratch: Path, runs: int
) -> list[str]:
    # The servers take turns, and the first round only warms them up.
    _, *rounds = (
        [run_script(server, script, expected, scratch) for server in servers]
        for _ in range(runs + 1)
    )
    ours, theirs = (sorted(timings)[runs // 2] for timings in zip(*rounds, strict=True))
    return [
        *(f"{timing.seconds:.2f} s" for timing in (ours, theirs)),
        f"{ours.seconds / theirs.seconds:.2f}",
        *(f"{timing.server_processor_seconds:.2f} s" for timing in (ours, theirs)),
    ]


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run wire", description=__doc__)
    defaults = {"--rows": 1_000_000, "--round-trips": 20_000, "--runs": 5, "--slow-seconds": 10}
    for flag, default in defaults.items():
        parser.add_argument(flag, type=positive(int), default=default, help="default: %(default)s")
    add_wharf_binary(parser)
    return parser.parse_args()


if __name__ == "__main__":
    main()
