"""Filters the customers by each of two columns, before and after CLUSTER BY them."""

import re
import time
from functools import partial
from pathlib import Path

import pyarrow.compute as pc

from data_sets.checks import WrongContentsError, verify
from harness.isolation import run_isolated
from harness.markdown import megabytes, table
from keyed_load.engines import wharf
from keyed_load.parts import Bench

FILTERS = {"c_birth_year": 1970, "c_last_name": "Ramirez"}
QUERY = "SELECT count(*), sum(char_length(c_email_address)) FROM customer WHERE {} = {!r}"

Answers = dict[str, tuple[int, int | None]]


def report(bench: Bench) -> str:
    customers, answers = bench.customers(), {}
    for column, value in FILTERS.items():
        emails = customers.filter(pc.equal(customers[column], value))["c_email_address"]
        answers[QUERY.format(column, value)] = (len(emails), pc.sum(pc.utf8_length(emails)).as_py())
    sources = [bench.dataset.file("parquet")]
    seconds, rows = run_isolated(partial(_measure, bench, answers), sources, bench.scratch)
    headings = ["Filter", "Table", "Files read", "Their bytes", "Bytes skipped", "Milliseconds"]
    return (
        f"{bench.options.rows:,} customers, clustered in {seconds:.1f} s."
        f" Each query is the best of {bench.options.runs}.\n\n"
        + table(headings, sorted(rows), text_columns=2)
    )


def _measure(bench: Bench, answers: Answers, directory: Path) -> tuple[float, list[list[str]]]:
    with wharf.start(bench.wharf, directory, "DUPLICATE") as engine:
        engine.insert(bench.dataset.file("parquet"))
        rows = [_row(bench, engine, "as loaded", *case) for case in answers.items()]
        started = time.perf_counter()
        engine.query(f"ALTER TABLE customer CLUSTER BY ({', '.join(FILTERS)})")
        engine.compact()
        seconds = time.perf_counter() - started
        rows += [_row(bench, engine, "clustered", *case) for case in answers.items()]
        verify(bench.dataset.checks(), engine.query_row)
    return seconds, rows


def _row(bench: Bench, engine: wharf.Wharf, layout: str, sql: str, answer: object) -> list[str]:
    seconds = []
    for _ in range(bench.options.runs):
        started = time.perf_counter()
        found = engine.query_row(sql)
        seconds.append(time.perf_counter() - started)
        if found != answer:
            raise WrongContentsError(f"{sql} gives {found}, but the source has {answer}")
    summary = engine.query(f"EXPLAIN {sql}")[-1][0]
    ((read, stored, files),) = re.findall(r"bytes=(\d+)/(\d+), .* files=(\S+)", summary)
    skipped = f"{1 - int(read) / int(stored):.0%}"
    condition = f"`{sql.partition('WHERE ')[2]}`"
    return [condition, layout, files, megabytes(int(read)), skipped, f"{min(seconds) * 1000:.0f}"]
