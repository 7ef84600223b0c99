"""Arguments that the benchmarks' command lines share."""

import argparse
from collections.abc import Callable, Collection
from pathlib import Path


def add_choice_of_several(
    parser: argparse.ArgumentParser, flag: str, names: Collection[str]
) -> None:
    every = ",".join(names)
    parser.add_argument(flag, type=_subset_of(names), default=every, help="default: %(default)s")


def add_wharf_binary(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--wharf",
        type=_existing_binary,
        metavar="PATH",
        help="the binary to measure; default: build one in release mode",
    )


def positive(number: Callable[[str], float]) -> Callable[[str], float]:
    def positive_number(text: str) -> float:
        if not number(text) > 0:
            raise ValueError(text)
        return number(text)

    return positive_number


def _subset_of(names: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.lower().split(",")
        if not set(chosen) <= set(names):
            raise argparse.ArgumentTypeError(f"choose from {','.join(names)}")
        return [name for name in names if name in chosen]

    return parse


def _existing_binary(text: str) -> Path:
    path = Path(text).resolve()
    if not path.is_file():
        raise argparse.ArgumentTypeError(f"there is no Wharf binary at {path}")
    return path
