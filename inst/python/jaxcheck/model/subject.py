"""The process in question, as data. Collectors read its variables, never os.environ."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

from .encoding import text_of
from .redaction import hider, private_values, without_values
from .script import Script
from .snapshot import Session
from .steps import Step

# The loader reads these once, when a process starts.
LOADER_VARIABLES = ("LD_LIBRARY_PATH", "LD_PRELOAD")

Changes = Mapping[str, "str | None"]


class Subject(NamedTuple):
    env: Mapping[str, str]
    launch_env: Mapping[str, str]  # as the process started, less what R's launcher added
    cwd: str
    python: str | None
    session: Session | None = None
    r_command: tuple[str, ...] = ()  # starts a copy of the R session
    r_input: bytes = b""  # what that reads first; the plan follows
    python_env: Mapping[str, str] | None = None  # os.environ, if a framework has read it already
    mapped: tuple[str, ...] = ()  # native libraries that the session has loaded
    setup: str | None = None
    what_if: frozenset[str] = frozenset()  # variables changed for this diagnosis alone
    late_changes: Changes = {}  # made after the opening lines
    preload: tuple[str, ...] = ()
    last_step: Step | None = None  # where a rehearsal may stop
    unchosen: Session | None = None  # after library(keras3) alone, if that gets another Python
    script: Script | None = None
    run_seconds: float | None = None  # given only where all of the script is to be run

    def child_env(self) -> dict[str, str]:
        """Variables for a child that must load libraries as this process does."""
        return changed(self.env, {name: self.launch_env.get(name) for name in LOADER_VARIABLES})

    def censor(self, *later_envs: Mapping[str, str]) -> Callable[[str], str]:
        """For what a copy of this process prints, which may repeat anything that it was given."""
        code = [self.setup or "", *(self.session.opening if self.session else ())]
        code += (line.code for line in (self.script.lines if self.script else ()))
        envs = (self.env, self.launch_env, self.python_env or {}, *later_envs)
        hide = hider({value for env in envs for value in private_values(env, code)})
        return lambda text: without_values(hide(text))

    def loader_path(self) -> str:
        """The search path in force: R's own directories, then the user's."""
        own = self.session.r_loader_path if self.session else ()
        return ":".join(filter(None, (*own, self.launch_env.get("LD_LIBRARY_PATH"))))

    def relaunched(self, changes: Changes) -> Subject:
        """A copy that was started with these variables changed."""
        return self._replace(
            env=changed(self.env, changes),
            launch_env=changed(self.launch_env, changes),
            what_if=self.what_if | set(map(_as_stored, changes)),
        )


def changed(env: Mapping[str, str], changes: Changes) -> dict[str, str]:
    merged = {_as_stored(name): value for name, value in (*env.items(), *changes.items())}
    return {name: value for name, value in merged.items() if value is not None}


def _as_stored(name: str) -> str:
    """Windows ignores the case of a name, so there all are in capitals, as in os.environ."""
    return name.upper() if os.name == "nt" else name


def home_in(env: Mapping[str, str]) -> str:
    """Python's `~`. On Windows, HOME is R's, and is the Documents folder."""
    return env.get("USERPROFILE" if os.name == "nt" else "HOME", "")


def parse_environ(data: bytes) -> dict[str, str]:
    """NAME=value entries, each ended by a zero byte."""
    pairs = (text_of(entry).partition("=") for entry in data.split(b"\0"))
    return {_as_stored(name): value for name, equals, value in pairs if name and equals}


def from_this_process(python: str | None, setup: str | None) -> Subject:
    env = dict(os.environ)
    try:
        cwd = os.getcwd()
    except OSError:
        cwd = os.path.abspath(os.sep)
    return Subject(env, env, cwd, interpreter_named(python, env), setup=setup)


def interpreter_named(python: str | None, env: Mapping[str, str]) -> str:
    if python is None:
        return _default_interpreter(env)
    path = os.path.expanduser(python)
    if os.path.isdir(path):
        return _interpreter_in(path) or os.path.abspath(path)
    if not os.path.dirname(path):
        import shutil

        path = shutil.which(path, path=env.get("PATH")) or path
    return os.path.abspath(path)


def _default_interpreter(env: Mapping[str, str]) -> str:
    """The one that runs jaxcheck, unless that was installed as a tool, apart from any project."""
    receipts = ("pipx_metadata.json", "uv-receipt.toml")
    if any(os.path.exists(os.path.join(sys.prefix, name)) for name in receipts):
        import shutil

        path = env.get("PATH")
        return shutil.which("python", path=path) or shutil.which("python3", path=path) or "python3"
    return sys.executable


def _interpreter_in(directory: str) -> str | None:
    names = ("bin/python", "bin/python3", "Scripts/python.exe", "python.exe")
    paths = (os.path.abspath(os.path.join(directory, name)) for name in names)
    return next((path for path in paths if os.path.lexists(path)), None)
