"""A throw-away copy of an environment. An installer runs there, so its work is known exactly."""

from __future__ import annotations

import contextlib
import mmap
import os
import re
import shutil
from collections.abc import Iterator

from jaxcheck.model.snapshot import WORK
from jaxcheck.system.files import list_dir
from jaxcheck.system.journal import ABSENT, FOLDER, Change, Journal, Stamp, stamp_of
from jaxcheck.system.workspace import COPY

# A venv may be made in a project's own folder, where the other folders are the user's.
_OF_A_VENV = ("bin", "etc", "include", "lib", "lib64", "man", "scripts", "share")
_NEVER = (WORK, ".lock")  # the second is uv's
# Installers replace every other file.
_WRITTEN_INTO = re.compile(r"(site-packages.[^/\\]+\.pth|conda-meta.history)$")
_OWN_PATH = rf"([/\\])+{re.escape(WORK)}[/\\]+{COPY}"

Identity = tuple[object, ...]


class Copy:
    def __init__(self, journal: Journal) -> None:
        """It starts empty."""
        self.journal = journal
        self.path = os.path.join(journal.work, COPY)
        self._real = os.path.realpath(journal.prefix)
        self._found: dict[str, Stamp] = {}  # in the environment
        self._made: dict[str, Identity] = {}  # in the copy
        self._linked: set[str] = set()
        self._places: dict[str, str] = {}  # of the folders that have been or will be copied
        shutil.rmtree(self.path, ignore_errors=True)
        os.mkdir(self.path)

    def fill(self, of_conda: bool) -> None:
        """With hard links, so it takes no room, except for what lies on another disk."""
        names = [
            name
            for name in list_dir(self._real)
            if name not in _NEVER
            and (of_conda or name.lower() in _OF_A_VENV or os.path.isfile(self._original(name)))
        ]
        self._places = {self._original(name): name for name in names}
        for name in names:
            self._add(name)

    def _original(self, name: str) -> str:
        return os.path.join(self._real, name)

    def _add(self, name: str) -> None:
        source, target = self._original(name), os.path.join(self.path, name)
        # What vanishes meanwhile, or cannot be read, is no part of a package.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            found = stamp_of(source)
            link = self._link_for(name) if found.kind == "link" else None
            if link:
                os.symlink(link, target)
            elif os.path.isdir(source):
                os.mkdir(target)
                for inner in list_dir(source):
                    self._add(os.path.join(name, inner))
            elif os.path.isfile(source) and self._share(source, target):
                self._linked.add(name)
            self._made[name] = self._identity(name)
            self._found[name] = found

    def _link_for(self, name: str) -> str | None:
        """None for a folder elsewhere. That is copied too, or the installer would write into it."""
        source = self._original(name)
        if not os.path.isdir(source):
            leads_to = os.path.join(os.path.dirname(source), os.readlink(source))
            is_inside = os.path.normpath(leads_to).startswith(self._real + os.sep)
            return os.readlink(source) if is_inside else leads_to
        real = folder = os.path.realpath(source)
        while folder not in self._places and folder != os.path.dirname(folder):
            folder = os.path.dirname(folder)
        if folder in self._places:
            place = os.path.join(self._places[folder], os.path.relpath(real, folder))
            return os.path.relpath(place, os.path.dirname(name) or os.curdir)
        if os.path.join(self._real, "").startswith(os.path.join(real, "")):
            return real  # it holds the environment itself
        self._places[real] = name
        return None

    @staticmethod
    def _share(source: str, target: str) -> bool:
        """Whether it became a hard link."""
        if not _WRITTEN_INTO.search(source):
            with contextlib.suppress(OSError):
                os.link(source, target)
                return True
        shutil.copy2(source, target)
        return False

    def _identity(self, name: str) -> Identity:
        """Whoever edits the original edits a hard link too, so there only the inode counts."""
        path = os.path.join(self.path, name)
        inode, stamp = os.lstat(path).st_ino, stamp_of(path)
        return (
            (FOLDER,) if stamp == FOLDER else (inode,) if name in self._linked else (inode, stamp)
        )

    def _names(self) -> Iterator[str]:
        for folder, folders, files in os.walk(self.path):
            place = folder[len(self.path) + 1 :]
            yield from (os.path.join(place, name) for name in (*folders, *files))

    def apply(self) -> None:
        """Makes the same changes to the environment, under the journal."""
        now = {name: self._identity(name) for name in self._names() if name not in _NEVER}
        changed = [n for n in {*now, *self._made} if now.get(n) != self._made.get(n)]
        changes = []
        for name in changed:
            path = os.path.join(self.path, name)
            if name in now:
                _relocate(path)
            new = stamp_of(path) if name in now else ABSENT
            changes.append(Change(name, self._found.get(name, ABSENT), new))
        self.journal.apply(changes, self.path)


def _relocate(path: str) -> None:
    """Installers write the environment's path into scripts, links and, under conda, libraries."""
    stamp = stamp_of(path)
    if stamp.kind == "link" and (target := re.sub(_OWN_PATH, "", stamp.target)) != stamp.target:
        os.unlink(path)
        os.symlink(target, path)
    # Python corrects the path in bytecode, and a link into the installer's cache cannot hold it.
    if not stamp.size or path.endswith(".pyc") or os.stat(path).st_nlink > 1:
        return
    with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data.find(WORK.encode()) < 0:
            return
        is_text = data.find(b"\0") < 0
        moved = re.sub(_OWN_PATH.encode(), b"" if is_text else _same_length, data)
    with open(os.path.join(os.path.dirname(path), WORK), "wb") as new:  # the old may be read-only
        new.write(moved)
    shutil.copymode(path, new.name)
    os.replace(new.name, path)


def _same_length(match: re.Match[bytes]) -> bytes:
    """Nothing in a binary may move, and /./. leads nowhere else."""
    return ((match[1] + b".") * len(match[0]))[: len(match[0])]
