"""Describe this interpreter, without importing any of the user's packages."""

from __future__ import annotations

import json
import os
import sys
from importlib.machinery import PathFinder

MODULES = (
    "jax", "jaxlib", "jax_plugins", "numpy", "scipy", "ml_dtypes", "keras", "tensorflow", "torch",
    "keras_hub", "sitecustomize", "usercustomize",
)  # fmt: skip


def main(output: str, folder: str = "", *wanted: str) -> None:
    import sysconfig

    in_venv = sys.prefix != sys.base_prefix
    marker = os.path.join(os.path.dirname(os.__file__), "EXTERNALLY-MANAGED")
    # The working directory leads sys.path in R, in a notebook and at a prompt; else a script's.
    search_path = [os.path.abspath(entry) for entry in (folder, *sys.path)]
    facts = {
        "version": ".".join(map(str, sys.version_info[:3])),
        "prefix": sys.prefix,
        "machine": os.uname().machine if hasattr(os, "uname") else "",
        "libc": _libc(str(sysconfig.get_config_var("HOST_GNU_TYPE"))),
        "in_venv": in_venv,
        "externally_managed": not in_venv and os.path.exists(marker),
        "shared_library": _has_shared_library(),
        "search_path": search_path,
        "modules": {n: path for n in (*MODULES, *wanted) if (path := _locate(n, search_path))},
        "env": dict(os.environ),
    }
    with open(output, "w", encoding="utf-8") as file:
        json.dump(facts, file)


def _libc(host_type: str) -> str | None:
    return "musl" if "musl" in host_type else "glibc" if "gnu" in host_type else None


def _has_shared_library() -> bool | None:
    import sysconfig

    if not sys.platform.startswith("linux"):
        return None
    stem = "libpython{}.{}".format(*sys.version_info)
    folders = [sysconfig.get_config_var(name) for name in ("LIBDIR", "LIBPL")]
    folders += [os.path.join(sys.base_prefix, name) for name in ("lib", "lib64")]
    return any(
        name.startswith(stem) and ".so" in name
        for folder in folders
        if folder and os.path.isdir(folder)
        for name in os.listdir(folder)
    )


def _locate(name: str, search_path: list[str]) -> str | None:
    """A file, or the first directory of a namespace package."""
    spec = PathFinder.find_spec(name, search_path)
    if spec is None or spec.origin is None:
        # Editable installs hang their own finders after the path finder.
        for finder in sys.meta_path:
            if finder is not PathFinder and hasattr(finder, "find_spec"):
                spec = finder.find_spec(name, None) or spec
    if spec is None:
        return None
    return spec.origin or next(iter(spec.submodule_search_locations or ()), None)
