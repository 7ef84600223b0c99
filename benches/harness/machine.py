"""What Linux reports about the hardware, a process and a directory."""

import os
import platform
import time
from pathlib import Path


def core_count() -> int:
    return len(os.sched_getaffinity(0))


def describe_hardware() -> str:
    processor = _proc_fields("cpuinfo").get("model name", platform.machine())
    memory_gib = _bytes(_proc_fields("meminfo")["MemTotal"]) / 2**30
    return f"{processor}, {core_count()} cores, {memory_gib:.0f} GiB"


def peak_memory_bytes(pid: int) -> int:
    # Unlike getrusage, VmHWM does not inherit the peak of the parent process.
    return _bytes(_proc_fields(f"{pid}/status")["VmHWM"])


def resident_memory_bytes(pid: int) -> int:
    return _bytes(_proc_fields(f"{pid}/status")["VmRSS"])


def descriptor_count(pid: int) -> int:
    return sum(1 for _ in Path(f"/proc/{pid}/fd").iterdir())


def reset_peak_memory(pid: int) -> None:
    """The peak starts again from the present resident size."""
    Path(f"/proc/{pid}/clear_refs").write_text("5")


def processor_seconds(pid: int) -> float:
    """The time that all threads of a process have run, in it and in the kernel."""
    # This is the id that clock_getcpuclockid gives. /proc would count in steps of 10 ms.
    return time.clock_gettime((~pid << 3) | 2)


def directory_bytes(directory: Path) -> int:
    return sum(path.stat().st_size for path in directory.rglob("*") if path.is_file())


def _proc_fields(name: str) -> dict[str, str]:
    lines = (line.partition(":") for line in Path("/proc", name).read_text().splitlines())
    return {field.strip(): value.strip() for field, _, value in lines}


def _bytes(kibibytes: str) -> int:
    return int(kibibytes.removesuffix(" kB")) * 1024
