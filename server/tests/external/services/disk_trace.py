"""Records with strace what a process does beneath a directory, as steps of a simulated disk."""

import re
import time
from pathlib import Path

from harness.processes import START_TIMEOUT_SECONDS, Command
from services.simulated_disk import Disk, Name, Node, Relink, Reply, Sync, Write

CALLS = (
    "open,openat,write,writev,pwrite64,sendto,ftruncate,fsync,fdatasync,"
    "mkdir,mkdirat,rmdir,unlink,unlinkat,rename,renameat,renameat2"
)
LINE = re.compile(r"(\d+) +(?:<\.\.\. \w+ resumed>(.*)|(\w+\(.*?)( <unfinished \.\.\.>)?)")
HEX = r"((?:\\x[0-9a-f]{2})*+)"
TEXT = re.compile(f'<{HEX}>|"{HEX}"')
# SQLite maps the first into memory and builds it anew. The others hold nothing that a start needs.
UNTRACED = re.compile(r"-shm$|/RESERVE$|/tmp(/|$)")


def tracer(log: Path) -> Command:
    """The traced program stays its caller's child, so that it can be signalled."""
    options = ["-D", "-f", "--seccomp-bpf", "-y", "-xx", "-s", "100000000", "-e", "signal=none"]
    return [
        "strace",
        *options,
        "-e",
        "trace=" + ",".join(f"?{c}" for c in CALLS.split(",")),
        "-o",
        log,
    ]


def replay(log: Path, pid: int, root: Path, disk: Disk) -> None:
    """Adds the steps of a process that has ended."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not re.search(rf"^{pid} +\+\+\+ ", text := log.read_text(), re.MULTILINE):
        if time.monotonic() > deadline:
            raise TimeoutError(f"strace has not finished {log}")
        time.sleep(0.05)
    replayer, unfinished = Replayer(root, disk), dict[str, tuple[str, int]]()
    for line in filter(None, map(LINE.fullmatch, text.splitlines())):
        thread, ending, call, is_unfinished = line.groups()
        began = len(disk.steps)
        if call:
            replayer.begin(call)
        else:
            call, began = unfinished.pop(thread)
            call += ending
        if is_unfinished:
            unfinished[thread] = call, began
        elif (result := re.match(r"\d+", call.rpartition(" = ")[2])) is not None:
            replayer.finish(call, int(result[0]), began)


def _texts(call: str) -> list[tuple[bool, bytes]]:
    """The strings among the arguments, and the paths of descriptors, which are marked."""
    return [
        (found[1] is not None, bytes.fromhex((found[1] or found[2] or "").replace("\\x", "")))
        for found in TEXT.finditer(call.rpartition(" = ")[0] or call)
    ]


class Replayer:
    def __init__(self, root: Path, disk: Disk) -> None:
        self._root = root
        self._disk = disk

    def begin(self, call: str) -> None:
        """A reply counts from the start of its call, and all else from the end."""
        if call.startswith(("sendto(", "write(", "writev(")):
            (_, target), *data = _texts(call)
            if target.startswith(b"socket:"):
                self._disk.add(Reply(b"".join(part for _, part in data)))

    def finish(self, call: str, result: int, began: int) -> None:
        name, texts = call.partition("(")[0], _texts(call)
        if re.match("open|mkdir|rmdir|unlink|rename", name):
            return self._relink(name, call, self._paths(texts))
        node = self._find(Path(texts[0][1].decode()))
        if node is None:
            return None
        if name.endswith("sync"):
            return self._disk.add(Sync(node, began))
        data = b"".join(part for _, part in texts[1:])[:result]
        # Wharf only ever appends, and SQLite always gives an offset.
        offset = len(self._disk.now.files.get(node, b""))
        if name in ("pwrite64", "ftruncate"):
            offset = int(call.rpartition(")")[0].rpartition(",")[2])
        return self._disk.add(Write(node, offset, data, ends_file=name == "ftruncate"))

    def _relink(self, name: str, call: str, paths: list[Path]) -> None:
        node, place = self._find(paths[0]), self._name(paths[0])
        if place is None:
            return
        if name.startswith("mkdir") or (node is None and "O_CREAT" in call):
            self._disk.add(Relink(Node(is_directory=name.startswith("mkdir")), None, place))
        elif node and "O_TRUNC" in call:
            self._disk.add(Write(node, 0, b"", ends_file=True))
        elif node and not name.startswith("open"):
            self._disk.add(Relink(node, place, self._name(paths[1]) if paths[1:] else None))

    def _paths(self, texts: list[tuple[bool, bytes]]) -> list[Path]:
        paths, base = [], Path()
        for is_descriptor, text in texts:
            if is_descriptor:
                base = Path(text.decode())
            else:
                paths.append(base / text.decode())
        return paths

    def _name(self, path: Path) -> Name | None:
        is_traced = path.is_relative_to(self._root) and path != self._root
        if not is_traced or UNTRACED.search(f"/{path.relative_to(self._root)}"):
            return None
        directory = self._find(path.parent)
        return Name(directory, path.name) if directory else None

    def _find(self, path: Path) -> Node | None:
        if path == self._root:
            return self._disk.root
        place = self._name(path)
        return self._disk.now.entries.get(place.directory, {}).get(place.name) if place else None
