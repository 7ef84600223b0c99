"""Builds the binary that a benchmark measures."""

import os
import subprocess
from pathlib import Path


def build_wharf() -> Path:
    repository = Path(__file__).parents[2]
    subprocess.run(["cargo", "build", "--release", "--locked"], cwd=repository, check=True)
    return Path(os.environ["CARGO_TARGET_DIR"], "release", "wharf")
