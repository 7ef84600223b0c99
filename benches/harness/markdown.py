"""The pieces of a benchmark's report."""

from collections.abc import Iterable, Sequence


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """The columns after the first `text_columns` hold figures, and are aligned right."""
    rule = ["---"] * text_columns + ["---:"] * (len(headings) - text_columns)
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rule, *rows))


def megabytes(size_bytes: float) -> str:
    return f"{size_bytes / 1e6:,.0f} MB"
