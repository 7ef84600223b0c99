"""Where `install.sh` puts programs and the benchmark keeps its data."""

import os
from pathlib import Path


def cached(relative_path: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return home.resolve() / "wharf" / relative_path
