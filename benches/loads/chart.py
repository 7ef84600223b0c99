"""The times as an SVG bar chart."""

from collections.abc import Mapping, Sequence
from html import escape

from loads.trial import Series

COLOURS = {"wharf": "#0b7285", "clickhouse": "#e0a800", "duckdb": "#868e96"}
LABEL_WIDTH, BAR_WIDTH, TEXT_WIDTH = 200, 400, 150
LINE_HEIGHT, GAP = 15, 10


def draw(results: Mapping[str, Sequence[Series]]) -> str:
    """Draws the cases that have a peer, each to a scale of its own."""
    shapes, top = [_text(GAP, LINE_HEIGHT, "Seconds to a synced table. Shorter is better.")], 35
    for title, case in results.items():
        if len({series.trial.engine for series in case}) == 1:
            continue
        longest = max(series.median_seconds for series in case)
        shapes.append(_text(GAP, top, title))
        for series in case:
            width = round(BAR_WIDTH * series.median_seconds / longest)
            label = f"{series.median_seconds:.2f} {series.trial.title}"
            shapes += [
                f'<rect x="{LABEL_WIDTH}" y="{top - 11}" width="{width}" height="13"'
                f' fill="{COLOURS[series.trial.engine]}"/>',
                _text(LABEL_WIDTH + width + 5, top, label),
            ]
            top += LINE_HEIGHT
        top += GAP
    size = f'width="{LABEL_WIDTH + BAR_WIDTH + TEXT_WIDTH}" height="{top - GAP}"'
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif"'
            ' font-size="12">',
            f'<rect {size} fill="white"/>',
            *shapes,
            "</svg>\n",
        ]
    )


def _text(left: int, baseline: int, text: str) -> str:
    return f'<text x="{left}" y="{baseline}">{escape(text)}</text>'
