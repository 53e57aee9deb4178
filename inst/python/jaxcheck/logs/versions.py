"""The versions that a text states outside a list of packages: in templates, paths and prose."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Sequence

from jaxcheck.model.versions import shorten

Note = Callable[[str, str], None]

_NUMBER = r"(\d{1,2}\.\d{1,2}(?:\.\d{1,3})?)(?![\d*]|\.\d|\.\*)"
_OF_R = "reticulate|keras3|keras|tensorflow|torch|tfdatasets"
_R_PACKAGE = re.compile(
    rf"(?<![\w/.-])({_OF_R})_(\d[\d.-]{{2,14}}\d)\b(?!\.(?:zip|tar|tgz))"  # sessionInfo()
    rf"|^\W*({_OF_R}) +\*? *(\d[\d.-]{{2,14}}) +\d{{4}}-\d\d-\d\d"  # sessioninfo's table
    rf"""|packageVersion\(["']({_OF_R})["']\)\W{{0,6}}\[1\] \W(\d[\d.-]{{2,14}})"""
    rf"|\b(reticulate|keras3)`? (?:version |v)?(1\.\d{{1,2}}(?:\.\d{{1,4}}){{0,2}})\b",
    re.MULTILINE,
)
_SPELLINGS = {
    "tensorflow": r"tensorflow|tf",
    "torch": r"(?:py)?torch",
    "jax": "jax",
    "keras": "keras",
    "numpy": "numpy",
}
# A statement, as in an issue's template or at a prompt, and not a wish or a requirement.
_STATES = r"(?:[ _.]{1,3}version_{0,2}\)?(?: \([^)\n]{0,30}\))?[\s:='\"*`#]{1,9}v?| v|: )"
# What a program says of itself counts first, then its paths, then people.
_PYTHONS = (
    r"^\s*(?:python|version):\s+([23]\.\d{1,2}\.\d{1,2}) [(|]",
    r"(?:[/\\][Pp]ython|\bcpython-|\bcp)(3\.?(?:1\d|[5-9]))(?=[/\\-]|\.\d{1,2}-)",
    r"(?i)\bpython(?: version)?[\s:=*`#]{1,9}v?([23]\.\d{1,2}(?:\.\d{1,2})?)\b",
)


def _agreed(found: Iterable[str]) -> str | None:
    """Of several, the text does not say which is in use."""
    versions = sorted(set(found), key=len)
    return versions[-1] if len(set(map(shorten, versions))) == 1 else None


def read_r_packages(text: str, note: Note) -> dict[str, str]:
    """One that is only seen to be attached has an empty version."""
    found: dict[str, list[str]] = {}
    for match in _R_PACKAGE.finditer(text):
        name, version = filter(None, match.groups())
        found.setdefault(name, []).append(version.rstrip(".-"))
    agreed = {name: version for name in found if (version := _agreed(found[name]))}
    for name, version in agreed.items():
        note(f"{name} {version}", f"{name}_{version}")
    attached = re.findall(rf"library\(\W?({_OF_R})\W?\)", text)
    attached += re.findall(r"\b(keras3)::", text)
    return {**dict.fromkeys(attached, ""), **agreed}


def read_python_version(text: str) -> str | None:
    for pattern in _PYTHONS:
        if found := re.findall(pattern, text, re.MULTILINE):
            return _agreed(re.sub(r"^3(?=\d)", "3.", version) for version in found)
    return None


def read_stated_versions(text: str, skipped: Sequence[str]) -> dict[str, str]:
    """Of Python packages. `skipped` are names that could as well be an R package's."""
    found = {
        name: _agreed(re.findall(rf"(?i)(?<![\w-])(?:{spelling}){_STATES}{_NUMBER}", text))
        for name, spelling in _SPELLINGS.items()
        if name not in skipped
    }
    return {name: version for name, version in found.items() if version}
