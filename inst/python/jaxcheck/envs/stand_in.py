"""An environment in a temporary folder, which is the user's with some packages changed.

The changed ones are installed first, and all else is then linked in. So no installer ever meets a
link into the user's own, which may be the system's or reticulate's.
"""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Collection, Mapping

from jaxcheck.system.files import list_dir
from jaxcheck.system.inventory import Inventory

from .pythons import Base
from .tools import WHEELS_ONLY, Uv, python_in

Versions = Mapping[str, str]


class StandIn:
    def __init__(self, real: Inventory, uv: Uv, folder: str) -> None:
        self.real, self.uv, self.runner, self.folder = real, uv, uv.runner, folder
        self.python = python_in(folder)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self.runner.must(self.uv.create(Base("", self.real.python.path), self.folder))

    @property
    def site(self) -> str:
        pattern = "Lib" if os.name == "nt" else "lib/*"
        return glob.glob(os.path.join(glob.escape(self.folder), pattern, "site-packages"))[0]

    def install(self, changes: Versions) -> Inventory:
        """What the environment will hold."""
        pins = [f"{name}=={version}" for name, version in changes.items()]
        if pins:
            self.runner.must(self.uv.pip(self.python, "install", "--no-deps", WHEELS_ONLY, *pins))
        return Inventory(self.real.python, self.real.system, ahead=[self.site])

    def link_all_but(self, names: Collection[str]) -> None:
        real = self.real
        for folder in real.python.search_path[1:]:
            if os.path.basename(folder) in ("site-packages", "dist-packages"):
                here = (
                    n for n in names if n in real.listed and real.packages[n].location == folder
                )
                left_out = {path for name in here for path in real.files(name)}
                _link(folder, self.site, "", left_out, _folders_of(left_out))


def _folders_of(paths: Collection[str]) -> set[str]:
    steps = (path.split(os.sep) for path in paths)
    return {os.sep.join(parts[:n]) for parts in steps for n in range(1, len(parts))}


def _link(source: str, target: str, inside: str, left_out: set[str], opened: set[str]) -> None:
    """What is there already stays. A folder that two packages share gets the entries of both."""
    for name in list_dir(os.path.join(source, inside)):
        path = os.path.join(inside, name)
        old, new = os.path.join(source, path), os.path.join(target, path)
        if path in left_out or name == "__pycache__" or os.path.islink(new):
            continue
        if os.path.isdir(old) and (path in opened or os.path.isdir(new)):
            _link(source, target, path, left_out, opened)
        elif not os.path.exists(new):
            os.makedirs(os.path.dirname(new), exist_ok=True)
            _share(old, new)


def _share(old: str, new: str) -> None:
    try:
        os.symlink(old, new, os.path.isdir(old))
    except OSError:  # Windows lets few users make links
        (shutil.copytree if os.path.isdir(old) else shutil.copy2)(old, new)
