"""The reports in some files and folders. A file that cannot be read does not stop the rest."""

from __future__ import annotations

import itertools
import os
from collections.abc import Iterator, Mapping

from jaxcheck.model.errors import UsageError
from jaxcheck.model.report import Report

from .saved import report_in

MOST_FILES = 2000


def files_in(given: Mapping[str, Report | str | os.PathLike[str]]) -> dict[str, Report | str]:
    """The same, with each folder's files in its place. One folder alone needs no name."""
    files: dict[str, Report | str] = {}
    for name, source in given.items():
        if isinstance(source, Report):
            files[name] = source
        elif os.path.isdir(source):
            folder = name if len(given) > 1 else ""
            for inside in itertools.islice(_walked(os.fspath(source)), MOST_FILES + 1):
                files[os.path.join(folder, inside)] = os.path.join(source, inside)
        else:
            files[name] = os.fspath(source)
    if sum(isinstance(file, str) for file in files.values()) > MOST_FILES:
        raise UsageError(f"there are over {MOST_FILES} files, which is too many to compare")
    return files


def _walked(folder: str) -> Iterator[str]:
    """With its subfolders, since a course's site gives each student one."""
    for here, folders, names in os.walk(folder):
        folders[:] = sorted(name for name in folders if not name.startswith((".", "__MACOSX")))
        for name in sorted(name for name in names if not name.startswith(".")):
            path = os.path.join(here, name)
            if os.path.isfile(path) or not os.path.exists(path):  # opening a pipe would wait
                yield os.path.relpath(path, folder)


def report_or_reason(path: str) -> Report | str:
    """The reason names no file, so that files with the same one share a row."""
    try:
        with open(path, "rb") as file:
            return report_in(file, "It")
    except UsageError as error:
        return f"{str(error).rstrip('.')}."
    except OSError as error:
        return f"It cannot be opened: {error.strerror}."
