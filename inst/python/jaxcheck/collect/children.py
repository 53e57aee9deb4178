"""Child processes with a time limit and an output limit, that never outlive the diagnosis."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Generic, NamedTuple, TypeVar

from .files import list_dir

OUTPUT_LIMIT = 1 << 20
SCRATCH_BYTES = 16 << 20
POLL_SECONDS = 0.05
GRACE_SECONDS = 1.0

T = TypeVar("T")


class Result(NamedTuple):
    status: int | None  # negative: killed by that signal. None: we stopped it, or it never started
    output: str
    started: bool = True


class Children:
    """Runs commands from any thread. Leaving the `with` block ends all that still run."""

    def __init__(self, scratch: str) -> None:
        self.scratch = scratch
        self._running: set[subprocess.Popen[bytes]] = set()
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Children:
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            for process in self._running:
                _end(process)

    def run(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        limit: float | Callable[[], bool],
    ) -> Result:
        """`limit` is in seconds, or a function that says when time is up.

        A child with such a function may be talkative: it loses its oldest output instead of
        being stopped at the output limit.
        """
        try:
            process = self._start(command, env, cwd)
        except (OSError, ValueError) as error:
            return Result(None, getattr(error, "strerror", None) or str(error), started=False)
        output = _Output(process.stdout)
        deadline = 0.0 if callable(limit) else time.monotonic() + limit
        try:
            while not _has_exited(process, output):
                if limit() if callable(limit) else output.cut or time.monotonic() > deadline:
                    break
            status = process.poll()
        finally:
            _end(process)
            with self._lock:
                self._running.discard(process)
            if not output.closed.wait(4 * POLL_SECONDS):
                _end_writers(output.name)
                output.closed.wait(GRACE_SECONDS)
        return Result(status, os.fsdecode(bytes(output.data)))

    def _start(
        self, command: Sequence[str], env: Mapping[str, str], cwd: str | None
    ) -> subprocess.Popen[bytes]:
        with self._lock:
            if self._closed:
                raise OSError("the diagnosis has ended")
            process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd if cwd and os.path.isdir(cwd) else None,
                bufsize=0,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
            self._running.add(process)
        return process


class _Output:
    """Drains a pipe, keeping its last OUTPUT_LIMIT bytes."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        self.data = bytearray()
        self.cut = False
        self.name = f"pipe:[{os.fstat(pipe.fileno()).st_ino}]" if pipe else ""
        self.closed = threading.Event()
        threading.Thread(target=self._drain, args=(pipe,), daemon=True).start()

    def _drain(self, pipe: IO[bytes]) -> None:
        with pipe:
            while chunk := pipe.read(1 << 16):
                self.data += chunk
                if len(self.data) > OUTPUT_LIMIT:
                    del self.data[:-OUTPUT_LIMIT]
                    self.cut = True
        self.closed.set()


def _has_exited(process: subprocess.Popen[bytes], output: _Output) -> bool:
    # The pipe closes at exit, so waiting on it wakes sooner than polling the process.
    if output.closed.wait(POLL_SECONDS):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
    return process.poll() is not None


def _end(process: subprocess.Popen[bytes]) -> None:
    with contextlib.suppress(OSError):
        if hasattr(os, "killpg"):
            os.killpg(process.pid, signal.SIGKILL)
        else:
            process.kill()
    # A process stuck in the driver cannot be killed, so never wait long.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)


def _end_writers(pipe: str) -> None:
    """A grandchild that has left the process group still gives itself away by its output."""
    for pid in filter(str.isdigit, list_dir("/proc")):
        for descriptor in (1, 2):
            with contextlib.suppress(OSError):
                if os.readlink(f"/proc/{pid}/fd/{descriptor}") == pipe and int(pid) != os.getpid():
                    os.kill(int(pid), signal.SIGKILL)


def scratch_folder() -> tempfile.TemporaryDirectory[str]:
    """A full disk is one of the things that people come to diagnose."""
    parents = (tempfile.gettempdir(), "/tmp", "/var/tmp", "/dev/shm")
    return tempfile.TemporaryDirectory(
        prefix="jaxcheck-", dir=next(filter(_has_room, parents), None)
    )


def _has_room(folder: str) -> bool:
    return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > SCRATCH_BYTES


def describe_exit(status: int) -> str:
    if status >= 0:
        return f"exit status {status}"
    try:
        return f"signal {signal.Signals(-status).name}"
    except ValueError:
        return f"signal {-status}"


class Background(Generic[T]):
    """Work on a thread that never keeps the program alive."""

    def __init__(self, work: Callable[[], T]) -> None:
        self._error: BaseException | None = None
        self._thread = threading.Thread(target=self._run, args=(work,), daemon=True)
        self._thread.start()

    def _run(self, work: Callable[[], T]) -> None:
        try:
            self._value = work()
        except BaseException as error:
            self._error = error

    def result(self) -> T:
        self._thread.join()
        if self._error:
            raise self._error
        return self._value
