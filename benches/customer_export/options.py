"""The command line."""

import argparse
from dataclasses import dataclass
from pathlib import Path

import customer_export
from customer_export.engines import CODECS, can_write
from data_sets.customers import MAX_ROWS
from harness.arguments import add_choice_of_several, add_wharf_binary
from loads.engines import ENGINE_TITLES


@dataclass(frozen=True)
class Options:
    rows: int
    runs: int
    formats: list[str]
    engines: list[str]
    wharf: Path | None


def parse_options() -> Options:
    parser = argparse.ArgumentParser(
        prog="benches/run export", description=customer_export.__doc__, allow_abbrev=False
    )
    parser.add_argument("--rows", type=int, default=6_000_000, help="default: %(default)s")
    parser.add_argument(
        "--runs", type=int, default=3, help="exports to take the median of; default: %(default)s"
    )
    add_choice_of_several(parser, "--formats", CODECS)
    add_choice_of_several(parser, "--engines", ENGINE_TITLES)
    add_wharf_binary(parser)
    options = Options(**vars(parser.parse_args()))

    if not 1 <= options.rows <= MAX_ROWS:
        parser.error(f"--rows must be between 1 and {MAX_ROWS}")
    if options.runs < 1:
        parser.error("--runs must be at least 1")
    if not any(can_write(engine, name) for engine in options.engines for name in options.formats):
        parser.error("none of these engines writes any of these formats")
    return options
