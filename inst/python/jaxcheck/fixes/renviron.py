"""Adds lines to the .Renviron that this user's R reads. The last line for a name wins."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from jaxcheck.model.encoding import bytes_of
from jaxcheck.model.quoting import r_string
from jaxcheck.model.snapshot import Snapshot
from jaxcheck.model.subject import Subject
from jaxcheck.system.files import encoding_of, same_file
from jaxcheck.system.host import users_shell
from jaxcheck.system.origins.renv import project_of, python_in_lockfile
from jaxcheck.system.origins.startup_files import StartupFiles

from .proof import UnprovenError
from .rewriting import free_name, read_own_file, write_atomically

_FOR_RENV = {"RETICULATE_PYTHON": "RENV_PYTHON"}


def _line(name: str, value: str) -> str:
    value = value.replace("\\", "/") if os.name == "nt" else value
    if re.fullmatch(r"[\w@%+=:,./-]+", value):
        return f"{name}={value}"
    if "${" in value or "\\" in value or not value.isprintable() or {"'", '"'} <= set(value):
        raise UnprovenError(
            f"R would not read that value back from .Renviron, so set {name} yourself"
        )
    return f"{name}='{value}'" if '"' in value else f'{name}="{value}"'


def _of_the_project(path: str, project: str, python: str) -> str:
    """In the user's own file RENV_PYTHON would reach every project, and a new one would hide it."""
    own = os.path.join(project, ".Renviron")
    if os.path.exists(path) and not same_file(path, own):
        how = f"renv::use_python({r_string(python)})"
        raise UnprovenError(f"renv would override {path}, so run {how}")
    return own


class Renviron:
    def __init__(self, subject: Subject, values: Mapping[str, str]) -> None:
        files = StartupFiles(subject, Snapshot())
        self.path = files.r_file("R_ENVIRON_USER", ".Renviron") or os.path.join(
            files.home, ".Renviron"
        )
        if "RETICULATE_PYTHON" in values and python_in_lockfile(subject):
            self.path = _of_the_project(self.path, project_of(subject), values["RETICULATE_PYTHON"])
            values = {_FOR_RENV.get(name, name): value for name, value in values.items()}
        self._values = values
        self._shell = users_shell(subject)
        self._assigned = [a for a in files.in_r if a.name in values]
        now = {a.name: a.value for a in self._assigned if a.path == self.path}
        self.lines = [
            _line(name, value) for name, value in values.items() if now.get(name) != value
        ]

    def append(self) -> list[str]:
        """What happened, and how to undo it."""
        real = os.path.realpath(self.path)
        if not os.path.exists(real):
            with open(real, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(bytes_of("".join(f"{line}\n" for line in self.lines)))
            return ["Added."]
        old = read_own_file(real)
        if encoding_of(old) != "utf-8":
            raise UnprovenError(f"{self.path} is saved as UTF-16, which R cannot read")
        end = b"\r\n" if b"\r\n" in old else b"\n"
        gap = end if old and not old.endswith(b"\n") else b""
        if old.rstrip(b"\r\n").endswith(b"\\"):  # R joins such a line to the next one
            gap += end
        added = b"".join(bytes_of(line) + end for line in self.lines)
        backup = free_name(f"{real}.jaxcheck-backup")
        write_atomically(backup, old, os.stat(real))
        write_atomically(real, old + gap + added, os.stat(real))
        return ["Added. To undo:", f"    {self._shell.line(('cp', backup, real))}"]

    def outranked_by(self) -> list[str]:
        """R runs .Rprofile after it has read .Renviron."""
        return [
            f"{a.path}:{a.line} sets {a.name} too, and later. Remove that line."
            for a in self._assigned
            if a.language == "r" and a.value != self._values[a.name]
        ]
