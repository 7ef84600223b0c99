"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import loads
from data_sets.customers import MAX_ROWS
from data_sets.files import FORMAT_TITLES
from harness.arguments import add_choice_of_several, add_wharf_binary
from loads.cases import PARTS, WHARF_ONLY_PARTS
from loads.engines import ENGINE_TITLES


@dataclass(frozen=True)
class Options:
    parts: list[str]
    rows: int
    runs: int
    formats: list[str]
    engines: list[str]
    chart: Path | None
    wharf: Path | None


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        prog="benches/run [load]",
        description=loads.__doc__,
        epilog="The other benchmarks are keyed, export, queries, expressions and wire.",
        allow_abbrev=False,
    )
    add_choice_of_several(parser, "--parts", PARTS)
    parser.add_argument(
        "--rows",
        type=int,
        default=6_000_000,
        help="customers, with which the other tables grow; default: %(default)s",
    )
    parser.add_argument(
        "--runs", type=int, default=3, help="loads to take the median of; default: %(default)s"
    )
    add_choice_of_several(parser, "--formats", FORMAT_TITLES)
    add_choice_of_several(parser, "--engines", ENGINE_TITLES)
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the times there")
    add_wharf_binary(parser)
    options = Options(**vars(parser.parse_args()))

    if not 1 <= options.rows <= MAX_ROWS:
        parser.error(f"--rows must be between 1 and {MAX_ROWS}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if "wharf" not in options.engines and WHARF_ONLY_PARTS & set(options.parts):
        parser.error("the parts minio and growth need wharf among the --engines")
    return options
