"""Child processes that serve on loopback."""

import subprocess

LOOPBACK = "127.0.0.1"
START_TIMEOUT_SECONDS = 60
STOP_TIMEOUT_SECONDS = 30


def terminate(process: subprocess.Popen[bytes]) -> int:
    """Sends SIGTERM, then SIGKILL if that is not enough, and returns the exit status."""
    process.terminate()
    try:
        return process.wait(STOP_TIMEOUT_SECONDS)
    except subprocess.TimeoutExpired:
        process.kill()
        return process.wait()
