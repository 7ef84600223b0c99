"""Prints the results on stdout and progress on stderr."""

import sys
import tempfile
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from customer_load.checks import WrongContentsError
from customer_load.dataset import Dataset, cached_dataset
from customer_load.engines import RemoteCopy, Trial, can_read
from customer_load.options import Options, parse_options
from customer_load.report import Series, render
from customer_load.trial import measure
from harness.build import build_wharf
from harness.cache import cached
from harness.minio_server import BUCKET, MinioServer


def main() -> None:
    options = parse_options()
    if "wharf" in options.engines and not options.wharf:
        options = replace(options, wharf=build_wharf())
    cache = cached("bench")
    print(f"Preparing {options.rows:,} customers in {cache}", file=sys.stderr)
    dataset = cached_dataset(cache, options.rows)

    # The system's temporary directory may be in memory, where a sync costs nothing.
    with (
        tempfile.TemporaryDirectory(dir=cache) as scratch,
        MinioServer(cached("minio/bin/minio"), Path(scratch))
        if options.s3
        else nullcontext() as minio,
    ):
        results = [Series(trial) for trial in _prepare_trials(options, dataset, minio)]
        # Engines take turns, so that a noisy minute does not fall on one of them alone.
        for _ in range(options.runs):
            for series in results:
                _add_run(series, dataset, Path(scratch))
    print(render(results, options.rows))


def _prepare_trials(
    options: Options, dataset: Dataset, minio: MinioServer | None
) -> Iterator[Trial]:
    for file_format in options.formats:
        source = dataset.file(file_format)
        for engine in options.engines:
            trial = Trial(engine, file_format, source, options.wharf)
            if can_read(engine, file_format):
                yield trial
            if minio and engine == "wharf":
                minio.upload(source, source.name)
                copy = RemoteCopy(f"oss://{BUCKET}/{source.name}", minio.oss_properties())
                yield replace(trial, remote_copy=copy)


def _add_run(series: Series, dataset: Dataset, scratch: Path) -> None:
    name = f"{series.trial.title}, {series.trial.source.name}"
    try:
        run = measure(series.trial, dataset.checks(), scratch)
    except WrongContentsError as error:
        sys.exit(f"{name}: the table differs from its source:\n{error}")
    series.runs.append(run)
    print(f"{name}: {run.seconds:.2f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
