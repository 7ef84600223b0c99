"""Prints the results on stdout and progress on stderr."""

import argparse

import cluster
from cluster import model, scaling
from data_sets.customers import cached_customers
from harness.arguments import add_choice_of_several, add_wharf_binary, positive
from harness.build import build_wharf
from harness.cache import cached
from harness.machine import core_count, describe_hardware


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="benches/run cluster", description=cluster.__doc__, allow_abbrev=False
    )
    parser.add_argument(
        "--rows", type=positive(int), default=6_000_000, help="default: %(default)s"
    )
    parser.add_argument("--runs", type=positive(int), default=9, help="default: %(default)s")
    add_choice_of_several(parser, "--parts", ("scaling", "model"))
    add_wharf_binary(parser)
    options = parser.parse_args()
    if core_count() < 2:
        parser.error("two workers need two cores")

    binary, scratch = options.wharf or build_wharf(), cached("bench")
    customers = cached_customers(scratch, options.rows)
    print(f"{options.rows:,} customers on {describe_hardware()}")
    if "scaling" in options.parts:
        print(f"\n{scaling.report(binary, customers, options.runs, scratch)}")
    if "model" in options.parts:
        print(f"\n{model.report(binary, customers, scratch)}")


if __name__ == "__main__":
    main()
