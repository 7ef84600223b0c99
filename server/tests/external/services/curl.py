"""The curl command line."""

import os
from pathlib import Path

from harness.processes import run_tool


def curl(*arguments: str | Path) -> str:
    # Without a `100 Continue`, curl would send the body after a second and hide the fault.
    options = ("--disable", "--silent", "--show-error", "--expect100-timeout", "3600")
    return run_tool(["curl", *options, *arguments], {"PATH": os.environ["PATH"]})
