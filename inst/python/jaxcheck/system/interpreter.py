"""Does the user's Python run, and where does it look for packages?"""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import NamedTuple

from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.options import Options
from jaxcheck.model.script import Act
from jaxcheck.model.snapshot import BUILT_FOR, BUILT_WITH, LOCK_FILE, Interpreter
from jaxcheck.model.subject import Subject

from .children import Children, describe_exit
from .files import read_text
from .probing import VERSION_MARK, ask_probe, tail

DEADLINE = 30


class Described(NamedTuple):
    python: Interpreter
    env: Mapping[str, str] | None = None  # os.environ, after sitecustomize and .pth files


def describe_python(path: str, subject: Subject, options: Options, children: Children) -> Described:
    """With what its lock file says, which outlives a Python that no longer runs."""
    python, env = _ask(path, subject, options, children)
    lock = read_text(os.path.join(python.prefix or folder_of(path), LOCK_FILE))
    lock = "\n".join(map(str.strip, lock.splitlines()))
    backends = re.findall(rf"(?m)^# {BUILT_FOR}({'|'.join(BACKENDS)})$", lock)
    # Names and versions only, since an address may hold a secret.
    extras = re.findall(rf"(?m)^# {BUILT_WITH}(\w[\w .,<>=!~*\[\]-]{{0,199}})$", lock, re.ASCII)
    python = python._replace(
        built_by_jaxcheck=bool(lock), built_for=tuple(backends), built_with=tuple(extras)
    )
    return Described(python, env)


def _ask(path: str, subject: Subject, options: Options, children: Children) -> Described:
    if not os.path.exists(path):
        target = f"It is a link to {os.path.realpath(path)}, which is gone."
        return Described(Interpreter(path, "missing", target if os.path.islink(path) else ""))
    seconds = options.deadline(DEADLINE)
    facts, result = ask_probe([path], "describe", _of_script(subject), subject, children, seconds)
    mark = re.search(rf"{VERSION_MARK} (\d+\.\d+\.\d+)", result.output)
    version, output = mark[1] if mark else None, tail(result.output, 12)
    if facts is None:
        if result.started and result.status is None:
            return Described(Interpreter(path, "timeout", f"It did not answer in {seconds:g} s."))
        if result.status == 0 and version:  # too old for the probe
            return Described(Interpreter(path, version=version))
        named_python = re.match("python|pypy", os.path.basename(path), re.IGNORECASE)
        if result.status and (version or named_python or result.status < 0):
            output = f"{output}\nIt ended with {describe_exit(result.status)}.".strip()
            return Described(Interpreter(path, "crashed", output, version))
        return Described(Interpreter(path, "not-python", output))
    env = facts.pop("env")
    facts["base_prefix"] = folder_of(os.path.realpath(path))
    facts["environment"] = _kind(facts["prefix"], facts.pop("in_venv"))
    facts["search_path"] = tuple(dict.fromkeys(facts["search_path"]))
    return Described(Interpreter(path, **facts), env)


def _of_script(subject: Subject) -> list[str]:
    """The folder that leads its search path, and the modules that it imports."""
    script = subject.script
    if script is None:
        return []
    modules = dict.fromkeys(line.module for line in script.doing(Act.IMPORT))
    return ["" if subject.session else os.path.dirname(script.path), *modules]


def folder_of(executable: str) -> str:
    """Its environment's. On Windows, conda's and python.org's lie in that folder itself."""
    folder = os.path.dirname(executable)
    parent, name = os.path.split(folder)
    return parent if name.lower() in ("bin", "scripts") else folder


def _kind(prefix: str, in_venv: bool) -> str:
    if os.path.isdir(os.path.join(prefix, "conda-meta")):
        return "conda"
    if re.search(r"^uv\s*=", read_text(os.path.join(prefix, "pyvenv.cfg")), re.MULTILINE):
        return "uv"
    return "venv" if in_venv else "system"
