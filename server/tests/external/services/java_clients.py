"""Runs the programs in `java/` from their source."""

from pathlib import Path

from harness.cache import cached
from harness.processes import Command, run_tool

SOURCES = Path(__file__).parent / "java"
CLASS_PATH = ":".join(
    f"/usr/share/java/{name}.jar"
    for name in (
        "httpclient",
        "httpcore",
        "commons-logging",
        "commons-codec",
        "mariadb-java-client",
    )
)


def run_java(program: str, *arguments: str | Path) -> str:
    command: Command = [
        *(cached("java/bin/java"), "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC"),
        *("--class-path", CLASS_PATH, SOURCES / f"{program}.java", *arguments),
    ]
    return run_tool(command, {"LC_ALL": "C.UTF-8"})
