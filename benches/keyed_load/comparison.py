"""Table rows that set Wharf's figures beside DuckDB's."""

from collections.abc import Mapping, Sequence
from statistics import median

from loads.engines import ENGINE_TITLES

SPEED_HEADING = "Speed vs DuckDB"


def compared(
    figures: Mapping[str, Sequence[float]], engine: str, number_format: str, *, is_rate: bool
) -> list[str]:
    """The engine's name, median, range and speed, where above 1 means that Wharf is faster."""
    own = figures[engine]
    speed = ""
    if engine == "wharf" and "duckdb" in figures:
        ratio = median(own) / median(figures["duckdb"])
        speed = f"{ratio if is_rate else 1 / ratio:.2f}x"
    return [
        ENGINE_TITLES[engine],
        f"{median(own):{number_format}}",
        f"{min(own):{number_format}} to {max(own):{number_format}}",
        speed,
    ]
