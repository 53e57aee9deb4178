"""The project's file of findings to ignore."""

from __future__ import annotations

import contextlib
import os
import stat

from jaxcheck.model.errors import UsageError
from jaxcheck.model.subject import Subject, home_in
from jaxcheck.system.files import decode, read_bytes

IGNORE_FILE = ".jaxcheck-ignore"
SIZE_LIMIT = 64 << 10


def project_lines(subject: Subject) -> dict[str, str]:
    """Each line without its comment, by `path:line`."""
    home = os.path.realpath(home_in(subject.env) or os.sep)
    path = _nearest(os.path.normpath(subject.cwd), home)
    if path is None:
        return {}
    data = read_bytes(path, SIZE_LIMIT + 1)
    if data is None or len(data) > SIZE_LIMIT:
        why = f"is over {SIZE_LIMIT >> 10} KiB" if data else "is not a file that can be read"
        raise UsageError(f"{path} {why}. It should hold a finding's id on each line.")
    lines = enumerate(decode(data).split("\n"), 1)
    return {f"{path}:{number}": line.partition("#")[0] for number, line in lines}


def _nearest(cwd: str, home: str) -> str | None:
    """Tests and documents run in subfolders, so look upwards, but never beyond the project."""
    folder = cwd
    with contextlib.suppress(OSError):
        while True:
            path, parent = os.path.join(folder, IGNORE_FILE), os.path.dirname(folder)
            # In /tmp and its like, or above the home folder, a file may be anyone's.
            if os.stat(folder).st_mode & stat.S_ISVTX or home.startswith(os.path.join(folder, "")):
                owner = os.lstat(path).st_uid
                is_own = os.name == "nt" or owner == os.geteuid()
                return path if folder == cwd and is_own else None
            if os.path.lexists(path):
                return path
            if parent == folder or os.path.lexists(os.path.join(folder, ".git")):
                break
            folder = parent
    return None
