"""Installed packages, read from their own metadata."""

from __future__ import annotations

import csv
import os
import re
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from jaxcheck.model.requirements import canonical
from jaxcheck.model.snapshot import Package
from jaxcheck.model.versions import release

from . import elf
from .files import list_dir, read_text

_FOLDER = re.compile(r"(.+?)(?:-(\d[^-]*)(?:-py.*)?)?\.(?:dist|egg)-info")
RECORD_LIMIT = 1 << 23


class Listed(NamedTuple):
    name: str
    version: str
    folder: str


def packages_in(folder: str) -> Iterator[Listed]:
    for name in list_dir(folder):
        if name.endswith("-info") and (match := _FOLDER.fullmatch(name)):
            yield Listed(canonical(match[1]), match[2] or "", os.path.join(folder, name))


def listed_on(search_path: Iterable[str]) -> dict[str, Listed]:
    """For each name, the one that counts."""
    listed: dict[str, Listed] = {}
    for folder in search_path:
        for entry in sorted(packages_in(folder), key=lambda e: release(e.version), reverse=True):
            listed.setdefault(entry.name, entry)
    return listed


def read_package(entry: Listed) -> Package:
    def text(name: str) -> str:
        return read_text(os.path.join(entry.folder, name), 1 << 17)

    headers = (text("METADATA") or text("PKG-INFO")).partition("\n\n")[0]
    version = re.search(r"^Version:[ \t]*(\S+)", headers, re.MULTILINE | re.IGNORECASE)
    requires = re.findall(r"^Requires-Dist:[ \t]*(.+)", headers, re.MULTILINE | re.IGNORECASE)
    return Package(
        name=entry.name,
        version=version[1] if version else entry.version,
        location=os.path.dirname(entry.folder),
        installer=text("INSTALLER").strip()[:20],
        requires=tuple(requires),
    )


class Integrity(NamedTuple):
    damaged: tuple[str, ...]  # each with what is wrong
    overwritten: tuple[str, ...]  # sound libraries, of another size than was installed


def integrity_of(entry: Listed, is_needed: Callable[[str, str], bool]) -> Integrity:
    site = os.path.dirname(entry.folder)
    damaged, overwritten = [], []
    record = read_text(os.path.join(entry.folder, "RECORD"), RECORD_LIMIT).replace("\0", "")
    lines = (line for line in record.splitlines() if len(line) < 4096 and "/include/" not in line)
    for row in csv.reader(lines):
        if len(row) != 3 or not is_needed(entry.name, row[0]):
            continue
        path = os.path.join(site, row[0])
        try:
            size = os.stat(path).st_size
        except OSError:
            damaged.append(f"{row[0]} is gone")
            continue
        # Stripped or patched binaries are common in images, and work. Only the file can tell.
        if ".so" in row[0] and row[2] not in ("", str(size)):
            if why := elf.damage(path):
                damaged.append(f"{row[0]}: {why}")
            else:
                overwritten.append(row[0])
    return Integrity(tuple(damaged[:20]), tuple(overwritten[:20]))


def conda_records(prefix: str) -> Iterator[list[str]]:
    """Each as its name, version and build."""
    names = list_dir(os.path.join(prefix, "conda-meta"))
    records = (name.removesuffix(".json").rsplit("-", 2) for name in names)
    return (record for record in records if len(record) == 3)


def add_conda(packages: dict[str, Package], prefix: str, wanted: re.Pattern[str]) -> None:
    for name, version, build in conda_records(prefix):
        package = packages.get(name, Package(name, version, prefix))
        if wanted.fullmatch(name) and package.installer in ("", "conda"):  # else pip replaced it
            packages[name] = package._replace(installer="conda", conda_build=build)
