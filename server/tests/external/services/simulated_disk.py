"""A disk that can say what a crash at any moment might have left on it.

It promises only what Wharf assumes. A file's bytes are durable once the file is synced, a name once
its directory is, and a rename is atomic. Anything else may survive, in part or in any order.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

Image = dict[str, bytes | None]
"""Contents by relative path, parents first. A directory has none."""

SECTOR_BYTES = 512


@dataclass(eq=False)
class Node:
    is_directory: bool


@dataclass(frozen=True)
class Name:
    directory: Node
    name: str


@dataclass(frozen=True)
class Relink:
    """Creates, removes or renames."""

    node: Node
    old: Name | None
    new: Name | None


@dataclass(frozen=True)
class Write:
    node: Node
    offset: int
    data: bytes
    ends_file: bool = False


@dataclass(frozen=True)
class Sync:
    node: Node
    began: int
    """It covers only the steps before this one."""


@dataclass(frozen=True)
class Reply:
    data: bytes


Step = Relink | Write | Sync | Reply
Fate = Callable[[Relink | Write], Relink | Write | None]
"""What is left of a step that was not synced."""


def keep_all(step: Relink | Write) -> Relink | Write:
    return step


def lose_all(step: Relink | Write) -> None:
    return None


def lose_some(seed: int) -> Fate:
    random = Random(seed)

    def fate(step: Relink | Write) -> Relink | Write | None:
        if isinstance(step, Write) and step.data and random.random() < 0.1:
            kept = SECTOR_BYTES * random.randint(0, len(step.data) // SECTOR_BYTES)
            return Write(step.node, step.offset, step.data[:kept])
        return step if random.random() < 0.7 else None

    return fate


@dataclass
class Contents:
    entries: dict[Node, dict[str, Node]] = field(default_factory=dict)
    files: dict[Node, bytearray] = field(default_factory=dict)

    def apply(self, step: Step | None) -> None:
        match step:
            case Relink(node, old, new):
                if old:
                    self.entries.get(old.directory, {}).pop(old.name, None)
                if new:
                    self.entries.setdefault(new.directory, {})[new.name] = node
            case Write(node, offset, data, ends_file):
                file = self.files.setdefault(node, bytearray())
                file.extend(bytes(max(0, offset - len(file))))
                file[offset : None if ends_file else offset + len(data)] = data

    def image(self, directory: Node, prefix: str = "") -> Image:
        image: Image = {}
        for name, node in sorted(self.entries.get(directory, {}).items()):
            image[prefix + name] = None if node.is_directory else bytes(self.files.get(node, b""))
            image |= self.image(node, f"{prefix}{name}/")
        return image


class Disk:
    """Starts as one empty directory."""

    def __init__(self) -> None:
        self.root = Node(is_directory=True)
        self.steps: list[Step] = []
        self.now = Contents()

    def add(self, step: Step) -> None:
        self.steps.append(step)
        self.now.apply(step)

    def until(self, moment: int) -> "Disk":
        """The disk as a killed process leaves it. What was not synced can still be lost."""
        disk = Disk()
        disk.root = self.root
        for step in self.steps[:moment]:
            disk.add(step)
        return disk

    def moments(self, start: int = 0) -> list[int]:
        """After every step, except between writes to one file."""
        following = [*self.steps[1:], None]
        return [
            index + 1
            for index, (step, after) in enumerate(zip(self.steps, following, strict=True))
            if index >= start
            and not (
                isinstance(step, Write) and isinstance(after, Write) and step.node is after.node
            )
        ]

    def crash(self, moment: int, fate: Fate) -> Image:
        steps, contents = self.steps[:moment], Contents()
        synced = {step.node: step.began for step in steps if isinstance(step, Sync)}
        for index, step in enumerate(steps):
            if isinstance(step, Relink | Write):
                name = (step.new or step.old) if isinstance(step, Relink) else None
                is_synced = index < synced.get(name.directory if name else step.node, 0)
                contents.apply(step if is_synced else fate(step))
        return contents.image(self.root)


def write_image(image: Image, directory: Path) -> None:
    directory.mkdir()
    for path, contents in image.items():
        if contents is None:
            (directory / path).mkdir()
        else:
            (directory / path).write_bytes(contents)
