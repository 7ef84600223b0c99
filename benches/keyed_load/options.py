"""The command line."""

import argparse
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import keyed_load
from data_sets.customers import MAX_ROWS
from harness.arguments import add_choice_of_several, add_wharf_binary
from keyed_load.engines import ENGINES

WHARF_ONLY_PARTS = {"commits", "body", "history", "cluster"}
MIN_ROWS = 1000


@dataclass(frozen=True)
class Options:
    parts: list[str]
    engines: list[str]
    rows: int
    runs: int
    seconds: float
    commits: int
    body_mb: int
    wharf: Path | None


def parse_options(parts: Collection[str]) -> Options:
    parser = argparse.ArgumentParser(
        prog="benches/run keyed", description=keyed_load.__doc__, allow_abbrev=False
    )
    add_choice_of_several(parser, "--parts", parts)
    add_choice_of_several(parser, "--engines", ENGINES)
    for flag, kind, default, meaning in (
        ("--rows", int, 6_000_000, "customers, of whom `bulk` upserts a tenth"),
        ("--runs", int, 3, "runs to take the median of, where a part has several"),
        ("--seconds", float, 5, "how long `single` sends rows"),
        ("--commits", int, 100_000, "one-row commits in `commits`"),
        ("--body-mb", int, 5000, "the size of the request in `body`"),
    ):
        parser.add_argument(flag, type=kind, default=default, help=f"{meaning}; default: {default}")
    add_wharf_binary(parser)
    options = Options(**vars(parser.parse_args()))

    if not MIN_ROWS <= options.rows <= MAX_ROWS:
        parser.error(f"--rows must be between {MIN_ROWS} and {MAX_ROWS}")
    if min(options.runs, options.seconds, options.body_mb) <= 0:
        parser.error("--runs, --seconds and --body-mb must be above 0")
    if "commits" in options.parts and not MIN_ROWS <= options.commits <= options.rows:
        parser.error(f"--commits must be between {MIN_ROWS} and --rows")
    if "wharf" not in options.engines and WHARF_ONLY_PARTS & set(options.parts):
        parser.error("the parts commits, body, history and cluster need wharf among --engines")
    return options
