"""Counts the differences from MariaDB by kind, and fails on any that the docs do not describe."""

import argparse
import sys
import tempfile
from collections import Counter
from pathlib import Path
from random import Random

from expressions.answers import Evaluator
from expressions.difference import innermost
from expressions.grammar import generate
from expressions.kinds import KINDS
from harness.arguments import add_wharf_binary, positive
from harness.build import build_wharf
from harness.cache import cached
from harness.mariadb_server import MariadbServer
from harness.markdown import table
from harness.wharf_server import WharfServer, wharf_version

DOCS = Path(__file__).parents[2] / "docs" / "expressions.md"
WHARF_RULES_FOR_MARIADB = (
    "SET NAMES utf8mb4 COLLATE utf8mb4_nopad_bin",
    "SET collation_server = utf8mb4_nopad_bin, div_precision_increment = 30",
)


def main() -> int:
    options = _options()
    documented = {name: fits for name, fits in KINDS.items() if f"| {name} |" in DOCS.read_text()}
    binary, random = options.wharf or build_wharf(), Random(options.seed)
    with (
        tempfile.TemporaryDirectory(dir=cached("")) as scratch,
        WharfServer(binary, Path(scratch), Path(scratch)) as wharf,
        MariadbServer(Path(scratch)) as mariadb,
        wharf.connect() as our_client,
        mariadb.connect() as their_client,
    ):
        print(f"Wharf {wharf_version(binary)}, {mariadb.version()}; seed {options.seed}\n")
        for setting in WHARF_RULES_FOR_MARIADB:
            their_client.query(setting)
        servers = Evaluator(our_client), Evaluator(their_client)
        found = [innermost(generate(random), *servers) for _ in range(options.count)]

    counts = Counter({"The same answer": found.count(None)})
    for difference in filter(None, found):
        kind = next((name for name, fits in documented.items() if fits(difference)), None)
        counts[kind or "UNDOCUMENTED"] += 1
        if kind is None or options.verbose:
            print(f"{kind or 'UNDOCUMENTED'}: {difference}")
    rows = ([kind, f"{count:,}"] for kind, count in counts.most_common())
    print(table(["Outcome", "Expressions"], rows, text_columns=1))
    return int("UNDOCUMENTED" in counts)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="benches/run expressions", description=__doc__)
    parser.add_argument("--seed", type=int, default=1, help="default: %(default)s")
    parser.add_argument("--count", type=positive(int), default=5000, help="default: %(default)s")
    parser.add_argument("--verbose", action="store_true", help="print documented differences too")
    add_wharf_binary(parser)
    return parser.parse_args()


if __name__ == "__main__":
    sys.exit(main())
