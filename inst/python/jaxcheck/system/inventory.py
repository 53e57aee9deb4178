"""Every distribution on a search path: its requirements, its files, and when it was installed."""

from __future__ import annotations

import contextlib
import csv
import os
from collections.abc import Iterable, Iterator
from functools import cached_property

from jaxcheck.model.backends import backend_in
from jaxcheck.model.drift import Unmet
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.snapshot import Interpreter, Package

from .files import read_text
from .packages import RECORD_LIMIT, Listed, listed_on, read_package

PAUSE_SECONDS = 60  # one run of an installer has no longer gap between two packages


class Inventory:
    def __init__(self, python: Interpreter, system: str, ahead: Iterable[str] = ()) -> None:
        """The folders `ahead` outrank the interpreter's own."""
        self.python, self.system = python, system
        self.listed = listed_on((*ahead, *python.search_path))
        self._files: dict[str, frozenset[str]] = {}

    @cached_property
    def packages(self) -> dict[str, Package]:
        return {name: read_package(entry) for name, entry in self.listed.items()}

    def version(self, name: str) -> str | None:
        package = self.packages.get(self.provider(name))
        return package.version if package else None

    def provider(self, name: str) -> str:
        """tensorflow-cpu serves those that ask for tensorflow."""
        if name in self.listed or not (backend := backend_in(name)):
            return name
        return next((other for other in self.listed if backend_in(other) == backend), name)

    def needs(self, name: str) -> list[Requirement]:
        package = self.packages.get(name)
        return requirements_of(package, self.python, self.system) if package else []

    def unmet(self, names: Iterable[str]) -> Iterator[Unmet]:
        for name in names:
            for need in self.needs(name):
                found = self.version(need.name)
                if found is None or not need.allows(found):
                    yield Unmet(name, self.provider(need.name), need.specifier, found)

    def files(self, name: str) -> frozenset[str]:
        """Relative to its site folder. Debian's packages list only their topmost folders."""
        if name not in self._files:
            self._files[name] = frozenset(map(os.path.normpath, _paths_of(self.listed[name])))
        return self._files[name]

    def owner(self, path: str) -> str | None:
        for name, entry in self.listed.items():
            site = os.path.join(os.path.dirname(entry.folder), "")
            inside = os.path.normpath(path.removeprefix(site))
            if path.startswith(site) and {inside, inside.split(os.sep)[0]} & self.files(name):
                return name
        return None

    def with_module(self, module: str) -> list[str]:
        """Those that say that they hold a module, whether or not it is still there."""
        path = module.replace(".", os.sep)
        starts = (path + os.sep, f"{path}.")
        return [name for name in self.listed if any(f.startswith(starts) for f in self.files(name))]

    def is_from_an_index(self, name: str) -> bool:
        """Not from a folder, a file or a repository. conda's packages name their build folder."""
        origin = os.path.join(self.listed[name].folder, "direct_url.json")
        return self.packages[name].installer == "conda" or not os.path.exists(origin)

    def installed_last(self) -> list[str]:
        """Those that came after the last pause, if they are the fewer."""
        times = []
        for name, entry in self.listed.items():
            with contextlib.suppress(OSError):  # conda keeps the times of files, not of folders
                times.append((os.stat(entry.folder).st_mtime, name))
        times.sort(reverse=True)
        for count in range(1, (len(times) + 1) // 2):
            if times[count - 1][0] - times[count][0] > PAUSE_SECONDS:
                return sorted(name for _, name in times[:count])
        return []


def _paths_of(entry: Listed) -> list[str]:
    def lines(name: str) -> list[str]:
        text = read_text(os.path.join(entry.folder, name), RECORD_LIMIT).replace("\0", "")
        return [line for line in text.splitlines() if 0 < len(line) < 4096]

    tops = lines("top_level.txt") or [entry.name.replace("-", "_")]
    guessed = [path for top in tops for path in (top, f"{top}.py")]
    recorded = [row[0] for row in csv.reader(lines("RECORD"))]
    return [os.path.basename(entry.folder), *(recorded or guessed)]
