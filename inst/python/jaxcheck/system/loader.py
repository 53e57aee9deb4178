"""Ask glibc's loader which files it would load. No library code runs."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Sequence
from typing import NamedTuple

from jaxcheck.model.subject import Subject

from . import elf
from .children import Children
from .probing import new_file

DEADLINE = 30

_RESOLVED = re.compile(r"^\t(?:(\S+) => )?(.+) \(0x[0-9a-f]+\)$", re.MULTILINE)
_NOT_FOUND = re.compile(r"^\t(\S+) => not found", re.MULTILINE)
_UNDEFINED = re.compile(
    r"^undefined symbol: ([^,\t]+)(?:, version (\S+))?\t\((.+)\)$", re.MULTILINE
)
_NO_VERSION = re.compile(r": (/.+?): version `(\S+)' not found \(required by (.+)\)$", re.MULTILINE)


class Unmet(NamedTuple):
    symbol: str
    provider: str  # the library that should have it, where the loader says
    requester: str


class Trace(NamedTuple):
    finished: bool  # the loader dies on a damaged file
    paths: dict[str, str]  # by soname
    not_found: list[str]
    unmet: list[Unmet]
    output: str


class Loader:
    def __init__(self, program: str, subject: Subject, children: Children, seconds: float) -> None:
        self.program = program
        self.subject = subject
        self.children = children
        self.seconds = seconds

    def trace(
        self, requester: str, libraries: Sequence[str], debug: bool = False, bind: bool = True
    ) -> Trace:
        """Resolve libraries as if `requester` had opened them.

        The loader searches for a preloaded name along the main object's RPATH, exactly as it
        does for that object's dlopen(). Without `bind`, no symbol is looked up.
        """
        subject = self.subject
        names = [self._preloadable(name) for name in (*subject.preload, *libraries)]
        env = {
            "LD_TRACE_LOADED_OBJECTS": "1",
            "LD_WARN": "1" if bind else "",
            "LD_BIND_NOW": "1",
            "LD_PRELOAD": " ".join([subject.launch_env.get("LD_PRELOAD", ""), *names]),
            "LD_LIBRARY_PATH": subject.loader_path(),
            "LD_DEBUG": "libs" if debug else "",
        }
        result = self.children.run([self.program, requester], env, subject.cwd, self.seconds)
        output = result.output
        if result.status is None or (result.status == 0 and not output):
            raise OSError("the loader gave no answer")
        paths: dict[str, str] = {}
        for soname, path in _RESOLVED.findall(output):
            path = self._tidy(path)
            paths.setdefault(soname or _soname(path), path)
        unmet = [Unmet(s, p, self._tidy(r)) for s, p, r in _UNDEFINED.findall(output)]
        unmet += [Unmet(v, _soname(p), self._tidy(r)) for p, v, r in _NO_VERSION.findall(output)]
        return Trace(result.status == 0, paths, _NOT_FOUND.findall(output), unmet, output)

    def file_that_stopped(self, requester: str, libraries: Sequence[str]) -> str | None:
        """The damaged file that the loader was trying when it gave up."""
        tried = re.findall(r"trying file=(.+)", self.trace(requester, libraries, debug=True).output)
        found = (self._tidy(path) for path in reversed(tried))
        return next((path for path in found if os.path.isfile(path) and elf.damage(path)), None)

    def _preloadable(self, name: str) -> str:
        """LD_PRELOAD splits at spaces and colons, so reach such a folder through a link."""
        if not re.search(r"[\s:]", name):
            return name
        link = new_file(self.children.scratch, "folder")
        os.symlink(os.path.dirname(name), link)
        return os.path.join(link, os.path.basename(name))

    def _tidy(self, path: str) -> str:
        path = os.path.join(self.subject.cwd, path)
        if ".." not in path and not path.startswith(self.children.scratch):
            return os.path.normpath(path)
        return os.path.join(os.path.realpath(os.path.dirname(path)), os.path.basename(path))


def _soname(path: str) -> str:
    """For a file given by path, such as libcublas.so.12.1.3.1."""
    return re.sub(r"(\.so\.(11\.0|\d+)).*", r"\1", os.path.basename(path))


def find_loader(subject: Subject, children: Children, seconds: float) -> Loader | None:
    for program in (subject.python, sys.executable, "/bin/sh"):
        path = elf.loader_of(program) if program and os.path.isfile(program) else None
        if path and "musl" not in path and os.path.exists(path):
            return Loader(path, subject, children, seconds)
    return None
