"""The interpreters that a new environment can be made from."""

from __future__ import annotations

import glob
import os
import re
import sys
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from jaxcheck.model.errors import UsageError
from jaxcheck.model.options import Options
from jaxcheck.model.snapshot import Interpreter
from jaxcheck.model.subject import Subject, home_in, interpreter_named
from jaxcheck.model.versions import shorten
from jaxcheck.system.children import Children
from jaxcheck.system.files import programs
from jaxcheck.system.interpreter import describe_python

from .recipes import GOOD_PYTHONS

MOST_PYTHONS = 3


class Base(NamedTuple):
    version: str  # such as 3.12
    path: str | None = None  # None: uv downloads it


def named_base(name: str, subject: Subject, children: Children) -> Base:
    path = interpreter_named(name, subject.env)
    python = describe_python(path, subject, Options(), children).python
    if python.failure or not python.search_path:
        raise UsageError(f"{path} is not a Python 3.8 or later that runs")
    if subject.session and python.shared_library is False:
        raise UsageError(f"{path} has no shared library, so R could not load it")
    return Base(shorten(python.version), path)


def find_bases(
    versions: Sequence[str], can_download: bool, subject: Subject, children: Children
) -> list[Base]:
    """One for each version, the best first. One that is here beats one to download."""
    found: dict[str, tuple[tuple[bool, ...], Base]] = {}
    for path, on_path in _candidates(versions, subject):
        python = describe_python(path, subject, Options(), children).python
        version = shorten(python.version)
        usable = python.search_path and (python.shared_library is not False or not subject.session)
        if usable and version in versions:
            entry = (
                (_troubles_r(python), version not in GOOD_PYTHONS, not on_path),
                Base(version, path),
            )
            if version not in found or entry[0] < found[version][0]:
                found[version] = entry
    ranked = sorted(found.values(), key=lambda entry: (entry[0], versions.index(entry[1].version)))
    good = [base for flaws, base in ranked if not any(flaws[:2])]
    others = [base for _, base in ranked if base not in good]
    missing = [Base(version) for version in versions if version not in (b.version for b in good)]
    downloaded = missing[:1] if can_download else []
    return [*good[: MOST_PYTHONS - 1], *downloaded, *others][:MOST_PYTHONS]


def _troubles_r(python: Interpreter) -> bool:
    """conda's Python brings a libstdc++ and an OpenSSL that clash with those of another R."""
    of_conda = os.path.isdir(os.path.join(python.base_prefix, "conda-meta"))
    return python.shared_library is False or of_conda


def _candidates(versions: Sequence[str], subject: Subject) -> Iterator[tuple[str, bool]]:
    env, home = subject.env, home_in(subject.env)
    names = (*(f"python{version}" for version in versions), "python3", "python")
    on_path = [path for name in names for path in programs(name, env.get("PATH", ""))]
    roots = (
        os.path.join(env.get("PYENV_ROOT") or os.path.join(home, ".pyenv"), "versions"),
        env.get("UV_PYTHON_INSTALL_DIR") or os.path.join(home, ".local/share/uv/python"),
    )
    patterns = (f"{glob.escape(root)}/*/bin/python{v}" for root in roots for v in versions)
    elsewhere = [path for pattern in patterns for path in sorted(glob.glob(pattern), reverse=True)]
    seen = set()
    for path in (*on_path, *elsewhere, sys.executable):
        real = os.path.realpath(path)
        # Those that Windows and reticulate keep for themselves do not run, or do not last.
        if real not in seen and not re.search(r"WindowsApps|reticulate[/\\]uv", real):
            seen.add(real)
            yield path, path in on_path
