"""Crashes at every durable step of every writer, and of recovery itself.

The real binary runs a history once, under strace. What a crash at each step might have left is
then laid out on disk, and the real binary must make of it the picture from before or after.
"""

import hashlib
import shutil
from bisect import bisect_right
from random import Random

import pymysql
import pytest

from every_writer import picture, steps
from harness.wharf_server import WharfServer
from proofs import IS_FULL_SIZE, SEED, User, assert_exports_whole, assert_tidy
from services.disk_trace import UNTRACED, replay, tracer
from services.simulated_disk import (
    Disk,
    Reply,
    Sync,
    Write,
    keep_all,
    lose_all,
    lose_some,
    write_image,
)

FATES = {"kill": lambda seed: keep_all, "power loss": lambda seed: lose_all, "torn": lose_some}
if IS_FULL_SIZE:
    FATES |= {"torn again": lambda seed: lose_some(seed + 10**12)}


class History:
    def __init__(self, binary, directory):
        self.root, self.trace = directory / "disk", directory / "trace"
        self.exports = self.root / "exports"
        self.server = WharfServer(binary, directory, directory)
        self.server.data_directory = self.root / "new/data"
        self.disk, self.pictures = Disk(), []
        self.root.mkdir()
        self.traced(self.disk, lambda user: self.write(user, directory))
        replies = [
            (at, step.data) for at, step in enumerate(self.disk.steps) if isinstance(step, Reply)
        ]
        marks = [index for index, (_, data) in enumerate(replies) if b"step is over" in data]
        self.acknowledged = [replies[index - 1][0] + 1 for index in marks]
        assert len(self.acknowledged) == len(self.pictures) - 1

    def write(self, user, sources):
        self.pictures.append(picture(user, self.exports))
        for action, changes in steps(sources, self.exports):
            action(user)
            user.query("SELECT 'step is over' AS mark")
            self.pictures.append(picture(user, self.exports))
            assert (self.pictures[-1] != self.pictures[-2]) == changes, len(self.pictures)

    def traced(self, disk, work):
        self.server.wrapper = tracer(self.trace)
        with self.server, User(self.server) as user:
            outcome = work(user)
        self.server.wrapper = ()
        replay(self.trace, self.server.pid, self.root, disk)
        real = {
            str(path.relative_to(self.root)): path.read_bytes() if path.is_file() else None
            for path in self.root.rglob("*")
            if not UNTRACED.search(f"/{path.relative_to(self.root)}")
        }
        assert disk.crash(len(disk.steps), keep_all) == real, "the trace missed a step"
        return outcome

    def allowed(self, moment):
        done = bisect_right(self.acknowledged, moment)
        return self.pictures[done : done + 2]

    def lay_out(self, image):
        shutil.rmtree(self.root)
        write_image(image, self.root)

    def recovered(self, image):
        self.lay_out(image)
        with self.server, User(self.server) as user:
            seen = picture(user, self.exports)
        assert_tidy(self.server)
        assert_exports_whole(self.exports)
        return seen


@pytest.fixture(scope="module")
def history(new_server, tmp_path_factory):
    return History(new_server().binary, tmp_path_factory.mktemp("crashes"))


def crashes(disk, moments, context=lambda moment: None):
    """Each different image once for each context, with a description."""
    seen = set()
    for moment in moments:
        for name, fate in FATES.items():
            image = disk.crash(moment, fate(SEED * 1_000_000 + moment))
            digest = hashlib.md5(b"".join(p.encode() + (data or b"") for p, data in image.items()))
            if (key := (digest.digest(), context(moment))) not in seen:
                seen.add(key)
                yield moment, image, f"{name} after step {moment}, seed {SEED}"


def changing_moments(disk, start=0):
    return [at for at in disk.moments(start) if not isinstance(disk.steps[at - 1], Reply)]


def test_a_crash_leaves_what_was_acknowledged_and_no_part_of_the_rest(history, report):
    moments = sorted({*changing_moments(history.disk), *history.acknowledged})
    if not IS_FULL_SIZE:
        moments = Random(SEED).sample(moments, 14)
    count = 0
    for moment, image, what in crashes(
        history.disk, moments, lambda at: bisect_right(history.acknowledged, at)
    ):
        assert history.recovered(image) in history.allowed(moment), what
        count += 1
    report(f"{len(history.acknowledged)} writes, {len(moments)} steps, {count} different crashes")


def test_a_crash_during_recovery_changes_nothing(history, report):
    """The first crash follows the writing of a table or export file, so there is work to undo."""
    disk = history.disk
    firsts = [
        at
        for at in disk.moments()
        if isinstance(step := disk.steps[at - 1], Write) and step.data[:1] in (b"P", b"{")
    ]
    firsts = Random(SEED).sample(firsts, 16 if IS_FULL_SIZE else 1)
    count = 0
    for first in firsts:
        recovering = disk.until(first)
        history.lay_out(recovering.crash(first, keep_all))
        history.traced(recovering, lambda user: None)
        moments = changing_moments(recovering, first)
        if not IS_FULL_SIZE:
            moments = Random(SEED).sample(moments, 3)
        for _, image, what in crashes(recovering, moments):
            assert history.recovered(image) in history.allowed(first), f"{what}, first {first}"
            count += 1
    report(f"{len(firsts)} recoveries, {count} different crashes")


def test_the_simulation_notices_a_commit_that_is_not_synced(history):
    """Power loss just before the last sync of a write must lose that write."""
    disk, done = history.disk, 6
    last_write = max(
        at for at in range(history.acknowledged[done - 1]) if isinstance(disk.steps[at], Write)
    )
    assert history.recovered(disk.crash(last_write + 1, lose_all)) == history.pictures[done - 1]
    assert history.recovered(disk.crash(last_write + 1, keep_all)) == history.pictures[done]


def test_the_simulation_notices_a_file_that_is_not_synced(history):
    moment = history.acknowledged[4]
    disk = history.disk.until(moment)
    file = next(s.node for s in disk.steps if isinstance(s, Write) and s.data.startswith(b"PAR1"))
    disk.steps = [Reply(b"") if isinstance(s, Sync) and s.node is file else s for s in disk.steps]
    with pytest.raises(pymysql.Error, match="is damaged"):
        history.recovered(disk.crash(moment, lose_all))
