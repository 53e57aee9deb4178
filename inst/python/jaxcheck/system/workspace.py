"""The right to change an environment, and the promise to leave it whole, however the work ends."""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import IO

from jaxcheck.model.errors import InstallError
from jaxcheck.model.snapshot import WORK, Unfinished

from .journal import Journal

COPY = "copy"
_PATIENCE_SECONDS, _POLL_SECONDS = 3, 0.05
_GUARD = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from jaxcheck.system.workspace import guard; guard(*sys.argv[2:])"
)
_held: set[str] = set()


def unfinished_in(prefix: str) -> Unfinished | None:
    """What another run has left there, or is still working on."""
    if os.path.realpath(prefix) in _held or not os.path.isdir(os.path.join(prefix, WORK)):
        return None
    return Journal(prefix).state or Unfinished.NOT_BEGUN


def nearest_existing(path: str) -> str:
    while not os.path.lexists(path):
        path = os.path.dirname(path)
    return path


@contextlib.contextmanager
def changing(prefix: str) -> Iterator[Journal]:
    """What has not been kept by the end is undone. After SIGKILL, another process does that."""
    existing = nearest_existing(prefix)
    core = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
    command = [sys.executable, "-I", "-S", "-B", "-c", _GUARD, core, prefix, existing]
    silent = subprocess.DEVNULL
    guardian = subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=silent, stderr=silent, start_new_session=True
    )
    is_ours = False
    try:
        with held(prefix) as journal:
            if journal.state:
                raise InstallError(f"An earlier change to {prefix} was cut short. Diagnose again.")
            is_ours = True
            try:
                yield journal
            finally:
                journal.undo()
    finally:
        _remove_empty(prefix, existing)
        if not is_ours or not os.path.exists(os.path.join(prefix, WORK)):
            guardian.kill()
            guardian.communicate()


def guard(prefix: str, existing: str) -> None:
    sys.stdin.buffer.read()  # it ends when the process that started this one does
    time.sleep(0.5)  # meanwhile the reaper ends the installer
    if unfinished_in(prefix):
        with held(prefix) as journal:
            journal.undo()
    _remove_empty(prefix, existing)


def _remove_empty(folder: str, existing: str) -> None:
    """Those that were made on the way from `existing`."""
    while folder != existing:
        with contextlib.suppress(OSError):
            os.rmdir(folder)
        folder = os.path.dirname(folder)


@contextlib.contextmanager
def held(prefix: str) -> Iterator[Journal]:
    """One run at a time. The work folder goes afterwards, unless it holds the only way back."""
    journal = Journal(prefix)
    lock = _take_lock(journal.work)
    try:
        _held.add(os.path.realpath(prefix))
        _tidy(journal)
        yield journal
    finally:
        _held.discard(os.path.realpath(prefix))
        with lock:
            _tidy(journal)
            if journal.state is None:
                if sys.platform == "win32":
                    lock.close()  # an open file cannot be removed
                shutil.rmtree(journal.work, ignore_errors=True)


def _tidy(journal: Journal) -> None:
    shutil.rmtree(os.path.join(journal.work, COPY), ignore_errors=True)
    if journal.state is None:
        journal.keep()


def _take_lock(work: str) -> IO[bytes]:
    path, deadline = os.path.join(work, "lock"), time.monotonic() + _PATIENCE_SECONDS
    while time.monotonic() < deadline:
        # Its last holder may be removing the folder.
        with (
            contextlib.suppress(FileNotFoundError, FileExistsError),
            contextlib.ExitStack() as closing,
        ):
            os.makedirs(work, exist_ok=True)
            file = closing.enter_context(open(path, "ab"))
            if _locks(file) and os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                closing.pop_all()
                return file
        time.sleep(_POLL_SECONDS)
    raise InstallError(
        f"Another jaxcheck is changing {os.path.dirname(work)}. Let it finish, then try again."
    )


def _locks(file: IO[bytes]) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(file.fileno(), msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:  # any other says that this file system has no locks
        return not isinstance(error, (BlockingIOError, PermissionError))
    return True
