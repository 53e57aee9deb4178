"""Changes to files, written down before they are made, so that exactly those can be undone.

No step overwrites or removes a file unless it is the one that the journal expects there.
"""

from __future__ import annotations

import contextlib
import errno
import glob
import json
import os
import re
import shutil
import stat
from collections.abc import Callable, Sequence
from typing import NamedTuple

from jaxcheck.model.errors import InstallError
from jaxcheck.model.snapshot import WORK, Unfinished

_SECOND = 10**9
# Up to a package's version: as pip and uv record it, and as conda does.
_RECORD = re.compile(r"(.+)-\d[^/\\-]*(\.dist-info[/\\]RECORD)|(.+conda-meta.+)-[^-]+-[^-]+\.json")


class Stamp(NamedTuple):
    kind: str  # absent, folder, link or file
    size: int = 0
    time: int = 0
    target: str = ""

    def matches(self, other: Stamp) -> bool:
        """Some file systems keep only whole seconds."""
        unit = 1 if self.time % _SECOND and other.time % _SECOND else _SECOND
        return self._replace(time=self.time // unit) == other._replace(time=other.time // unit)


ABSENT, FOLDER = Stamp("absent"), Stamp("folder")


def stamp_of(path: str) -> Stamp:
    try:
        status = os.lstat(path)
        if stat.S_ISLNK(status.st_mode):
            return Stamp("link", target=os.readlink(path))
    except (FileNotFoundError, NotADirectoryError):
        return ABSENT
    is_folder = stat.S_ISDIR(status.st_mode)
    return FOLDER if is_folder else Stamp("file", status.st_size, status.st_mtime_ns)


class Change(NamedTuple):
    path: str  # from the environment's folder
    old: Stamp
    new: Stamp

    def expects(self, found: Stamp, *stamps: Stamp) -> bool:
        """Python rewrites its bytecode at will, so that is nobody's work."""
        return self.path.endswith(".pyc") or any(map(found.matches, stamps))


def _changed_meanwhile(path: str) -> InstallError:
    return InstallError(
        f"The installation would overwrite {path}, which something else has just written. "
        "Nothing was changed. Try again."
    )


class Undone(NamedTuple):
    theirs: tuple[str, ...] = ()  # files that someone else has written since, which stay
    happened: bool = True


class Journal:
    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self.work = os.path.join(prefix, WORK)

    def _file(self, state: Unfinished) -> str:
        return os.path.join(self.work, f"{state}.json")

    def _saved(self, number: int, _: Change) -> str:
        return os.path.join(self.work, "old", str(number))

    def _real(self, change: Change) -> str:
        return os.path.join(self.prefix, change.path)

    @property
    def state(self) -> Unfinished | None:
        return next((state for state in Unfinished if os.path.exists(self._file(state))), None)

    def apply(self, changes: Sequence[Change], source: str) -> None:
        """Moves the new files in from `source`. The journal stays, until `keep()` or `undo()`."""
        changes = [self._as_found(change) for change in sorted(changes)]
        os.makedirs(os.path.join(self.work, "old"))
        for number, change in enumerate(changes):
            if change.old.kind == "file":
                _link_or_copy(self._real(change), self._saved(number, change))
        draft = os.path.join(self.work, "draft")
        with open(draft, "w", encoding="ascii") as file:
            json.dump(changes, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, self._file(Unfinished.HALF_MADE))
        try:
            self._make(changes, lambda _, change: os.path.join(source, change.path))
            for change in changes:
                now = stamp_of(self._real(change))
                if now != FOLDER and not change.expects(now, change.new):
                    raise _changed_meanwhile(self._real(change))
        except BaseException:
            self._revert(changes)
            raise
        os.replace(self._file(Unfinished.HALF_MADE), self._file(Unfinished.UNCHECKED))

    def _as_found(self, change: Change) -> Change:
        path = self._real(change)
        now = stamp_of(path)
        if change.new == FOLDER and os.path.isdir(path):  # someone has made it meanwhile
            return change._replace(old=now, new=now)
        if not change.expects(now, change.old):
            raise _changed_meanwhile(path)
        folder = os.path.dirname(path)
        if os.path.isdir(folder) and not os.access(folder, os.W_OK):
            raise InstallError(f"{folder} is not yours to change, so nothing was changed.")
        return change._replace(old=now)

    def keep(self) -> None:
        if state := self.state:
            os.unlink(self._file(state))
        shutil.rmtree(os.path.join(self.work, "old"), ignore_errors=True)

    def undo(self) -> Undone:
        """Unless another installer has replaced a package of the change: its files and the old
        ones would not make a whole.
        """
        state = self.state
        if state is None:
            self.keep()
            return Undone()
        with open(self._file(state), encoding="ascii") as file:
            changes = [Change(path, Stamp(*a), Stamp(*b)) for path, a, b in json.load(file)]
        found = ((change, stamp_of(self._real(change))) for change in changes)
        theirs = tuple(
            self._real(c) for c, now in found if not c.expects(now, c.old, c.new, ABSENT, FOLDER)
        )
        if record := self._record_of_another(changes, os.stat(self._file(state)).st_mtime_ns):
            self.keep()
            return Undone((record,), happened=False)
        os.replace(self._file(state), self._file(Unfinished.HALF_MADE))
        self._revert(changes)
        return Undone(theirs)

    def _record_of_another(self, changes: Sequence[Change], since: int) -> str | None:
        """An installer's record, newer than the journal and not in it, of one of its packages."""
        ours = {self._real(change): change for change in changes}
        records = filter(None, map(_RECORD.fullmatch, ours))
        patterns = {f"{glob.escape(r[1] or r[3])}-[0-9]*{r[2] or '.json'}" for r in records}
        for path in (path for pattern in patterns for path in glob.glob(pattern)):
            now, change = stamp_of(path), ours.get(path)
            if now.time >= since and not (change and change.expects(now, change.old, change.new)):
                return path
        return None

    def _revert(self, changes: Sequence[Change]) -> None:
        self._make([Change(path, new, old) for path, old, new in changes], self._saved)
        self.keep()

    def _make(self, changes: Sequence[Change], source_of: Callable[[int, Change], str]) -> None:
        """It can be repeated after being cut short at any point."""
        for change in reversed(changes):
            path, kinds = self._real(change), (change.old.kind, change.new.kind)
            with contextlib.suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(_part_of(path))
            is_in_the_way = change.new == ABSENT or kinds.count("folder") == 1
            if is_in_the_way and change.expects(stamp_of(path), change.old):
                _remove(path)
        for number, change in enumerate(changes):
            now = stamp_of(path := self._real(change))
            if now != change.new and change.expects(now, change.old, ABSENT):
                _put(change.new, source_of(number, change), path)


def _part_of(path: str) -> str:
    return os.path.join(os.path.dirname(path), ".jaxcheck-part")


def _link_or_copy(source: str, target: str) -> None:
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)


def _remove(path: str) -> None:
    """A folder goes only if it is empty, but for bytecode: Python would import what was left."""
    if stamp_of(path) != FOLDER:
        with contextlib.suppress(FileNotFoundError):
            os.unlink(path)
        return
    cache = path if path.endswith("__pycache__") else os.path.join(path, "__pycache__")
    for compiled in glob.glob(os.path.join(glob.escape(cache), "*.pyc*")):
        os.unlink(compiled)
    for folder in (cache, path):
        with contextlib.suppress(OSError):
            os.rmdir(folder)


def _put(stamp: Stamp, source: str, path: str) -> None:
    """By renaming, which is never seen half done, and works on a full disk."""
    if stamp == ABSENT or (stamp.kind == "file" and not os.path.lexists(source)):
        return
    os.makedirs(path if stamp == FOLDER else os.path.dirname(path), exist_ok=True)
    if stamp.kind == "link":
        os.symlink(stamp.target, _part_of(path))
        os.replace(_part_of(path), path)
    elif stamp.kind == "file":
        try:
            os.replace(source, path)
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            os.replace(shutil.copy2(source, _part_of(path)), path)
