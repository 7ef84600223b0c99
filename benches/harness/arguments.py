"""Argument types for the benchmarks' command lines."""

import argparse
from collections.abc import Callable, Collection


def subset_of(names: Collection[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        chosen = text.lower().split(",")
        if not set(chosen) <= set(names):
            raise argparse.ArgumentTypeError(f"choose from {','.join(names)}")
        return [name for name in names if name in chosen]

    return parse
