"""uv, or venv and pip: the same three steps with either."""

from __future__ import annotations

import json
import os
import re
import sys
import threading
import urllib.request
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import Any, NamedTuple

from jaxcheck.fixes.installers import Command
from jaxcheck.model.requirements import canonical, parse
from jaxcheck.model.subject import Subject, home_in
from jaxcheck.model.versions import at_least
from jaxcheck.records.installer_failures import Failure
from jaxcheck.system.children import Children
from jaxcheck.system.files import programs, read_text

from .installing import Runner
from .pythons import Base

OLDEST_UV = "0.6.3"
RESOLVING_PIP = "26"  # it takes a date; before 25.3, --dry-run downloads every package
# Left free, a resolver goes back through years of these, and compiles each one that it tries.
_READY_MADE = "jax numpy scipy pandas pillow h5py grpcio ml-dtypes optree"
ONLY_BINARY = tuple(f"--only-binary={name}" for name in _READY_MADE.split())
WHEELS_ONLY = "--only-binary=:all:"


class Resolution(NamedTuple):
    pins: dict[str, str]  # a requirement for each package, by name
    sizes: dict[str, int]  # in bytes, where the index tells


def python_in(folder: str) -> str:
    return os.path.join(
        folder, *(("Scripts", "python.exe") if os.name == "nt" else ("bin", "python"))
    )


def find_uv(subject: Subject, children: Children) -> str | None:
    """In reticulate's order: the one that is named, the user's, then reticulate's own."""
    env = subject.env
    home = home_in(env)
    caches = (
        env.get("R_USER_CACHE_DIR") or env.get("XDG_CACHE_HOME") or f"{home}/.cache",
        f"{home}/Library/Caches/org.R-project.R",
        f"{env.get('LOCALAPPDATA', home)}/R/cache",
    )
    folders = (
        env.get("PATH", ""),
        f"{home}/.local/bin",
        *(f"{c}/R/reticulate/uv/bin" for c in caches),
    )
    named = filter(os.path.isfile, [env.get("RETICULATE_UV", "")])
    for uv in (*named, *programs("uv", os.pathsep.join(folders))):
        answer = children.run([uv, "--version"], subject.child_env(), None, 10).output
        if at_least(answer.removeprefix("uv "), OLDEST_UV):
            return uv
    return None


class Uv:
    name = "uv"
    date_option = "--exclude-newer"
    lacks: tuple[str, ...] = ("pip",)  # in its environments; reticulate::py_install() needs it

    def __init__(self, program: str, runner: Runner) -> None:
        self.program = program
        self.runner = runner

    def create(self, base: Base, folder: str) -> Command:
        options = ("--no-project", "--python", base.path or base.version)
        return self.program, "venv", *options, folder

    def pip(self, python: str, verb: str, *arguments: str) -> Command:
        return self.program, "pip", verb, "--python", python, *arguments

    def compile(self, base: Base, requirements: Sequence[str], *options: str) -> str | Failure:
        """Reads metadata alone, and needs no Python of that version."""
        python = ("--python", base.path or sys.executable)
        version = () if base.path else ("--python-version", base.version)
        plain = ("--quiet", "--no-header", "--no-annotate")
        command = (self.program, "pip", "compile", "-", *plain, *python, *version, *options)
        return self.runner.run(command, "".join(f"{line}\n" for line in requirements))

    def resolve(
        self, base: Base, requirements: Sequence[str], *options: str
    ) -> Resolution | Failure:
        pinned = self.compile(base, requirements, *ONLY_BINARY, *options)
        if isinstance(pinned, Failure):
            return pinned
        lock = self.compile(base, requirements, *ONLY_BINARY, *options, "--format", "pylock.toml")
        wheel = r'^name = "([^"]+)"\n(?:.+\n)*?wheels = \[\s*.*?size = (\d+)'
        sizes = re.findall(wheel, lock, re.MULTILINE) if isinstance(lock, str) else []
        return Resolution(pins_in(pinned), {name: int(size) for name, size in sizes})


def pins_in(text: str) -> dict[str, str]:
    lines = re.findall(r"^[\w.-]+(?:==| @ )\S+$", text, re.MULTILINE)
    return {need.name: line for line in lines if (need := parse(line))}


class Pip:
    name = "pip"
    date_option = "--uploaded-prior-to"
    lacks: tuple[str, ...] = ()

    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self._resolvers: dict[Base, str | Failure] = {}

    def create(self, base: Base, folder: str) -> Command:
        return base.path or f"python{base.version}", "-m", "venv", folder

    def pip(self, python: str, verb: str, *arguments: str) -> Command:
        return python, "-m", "pip", verb, *(["-y"] if verb == "uninstall" else []), *arguments

    def resolve(
        self, base: Base, requirements: Sequence[str], *options: str
    ) -> Resolution | Failure:
        if base not in self._resolvers:
            self._resolvers[base] = self._resolver(base)
        python = self._resolvers[base]
        if isinstance(python, Failure):
            return python
        report = os.path.join(self.runner.children.scratch, "report.json")
        looking = ("--dry-run", "--ignore-installed", "--quiet", "--retries=1", "--report", report)
        done = self.runner.run(
            self.pip(python, "install", *looking, *ONLY_BINARY, *options, *requirements)
        )
        if isinstance(done, Failure):
            return done
        found = json.loads(read_text(report, 1 << 26))["install"]
        entries = {canonical(entry["metadata"]["name"]): entry for entry in found}
        sizes = _sizes([e["download_info"]["url"] for e in entries.values()], self.runner.env)
        pins = {name: _pin(name, entry) for name, entry in entries.items()}
        return Resolution(pins, {name: size for name, size in zip(entries, sizes) if size})

    def _resolver(self, base: Base) -> str | Failure:
        folder = os.path.join(self.runner.children.scratch, f"pip-{base.version}")
        made = self.runner.run(self.create(base, folder))
        if isinstance(made, Failure):
            return made
        newer = ("--quiet", "--retries=0", f"pip>={RESOLVING_PIP}")
        self.runner.run(self.pip(python_in(folder), "install", *newer))  # an old one works too
        return python_in(folder)


def _pin(name: str, entry: dict[str, Any]) -> str:
    source = entry["download_info"]
    if vcs := source.get("vcs_info"):
        return f"{name} @ {vcs['vcs']}+{source['url']}@{vcs['commit_id']}"
    if entry.get("is_direct"):
        return f"{name} @ {source['url']}"
    return f"{name}=={entry['metadata']['version']}"


def _sizes(urls: Sequence[str], env: Mapping[str, str]) -> list[int]:
    """pip does not tell them. A server that fails to answer is not asked again."""
    proxy = env.get("https_proxy") or env.get("HTTPS_PROXY")
    opener = urllib.request.build_opener(
        urllib.request.ProxyHandler({"https": proxy} if proxy else {})
    )
    silent = threading.Event()

    def size_at(url: str) -> int:
        try:
            if not silent.is_set():
                with opener.open(urllib.request.Request(url, method="HEAD"), timeout=10) as reply:
                    return int(reply.headers["Content-Length"])
        except (OSError, HTTPException, TypeError, ValueError):
            silent.set()
        return 0

    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(size_at, urls))
