"""Child processes with a time limit and an output limit, that never outlive the diagnosis."""

from __future__ import annotations

import contextlib
import io
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import IO, Generic, NamedTuple, TypeVar, cast

from jaxcheck.model.encoding import text_of

from . import reaper

OUTPUT_LIMIT = 1 << 20
MAILBOX_LIMIT = 16 << 20
SCRATCH_BYTES = 16 << 20
# A full disk is one of the things that people come to diagnose.
spare_folders = ["/tmp", "/var/tmp", "/dev/shm"]
POLL_SECONDS = 0.05
GRACE_SECONDS = 1.0

T = TypeVar("T")


class Result(NamedTuple):
    status: int | None  # negative: killed by that signal. None: we stopped it, or it never started
    output: str
    started: bool = True


class Children:
    """Runs commands from any thread. Leaving the `with` block ends them, and removes `scratch`."""

    def __init__(self) -> None:
        parent = next(filter(_has_room, (tempfile.gettempdir(), *spare_folders)), None)
        self._folder = tempfile.TemporaryDirectory(prefix="jaxcheck-", dir=parent)
        self.scratch = self._folder.name
        self._running: dict[subprocess.Popen[bytes], _Output] = {}
        self._lock = threading.Lock()
        self._closed = False

    def __enter__(self) -> Children:
        command = [sys.executable, "-I", "-S", "-B", reaper.__file__, self.scratch]
        if os.name == "posix":  # a shell waits more cheaply than a Python
            wait = 'while read -r line; do last=$line; done; echo "$last" | "$@"'
            command = ["/bin/sh", "-c", wait, "sh", *command]
        self._reaper = _start(command, None, None, subprocess.DEVNULL)
        return self

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._closed = True
            for process in (*self._running, self._reaper):
                _end(process)
        _feed(self._reaper, b"")
        self._folder.cleanup()

    def run(
        self,
        command: Sequence[str],
        env: Mapping[str, str],
        cwd: str | None,
        limit: float | Callable[[], bool],
        given: bytes = b"",
        mailbox: Mailbox | None = None,
        on_line: Callable[[str], None] | None = None,
        on_poll: Callable[[int], None] = lambda pid: None,
    ) -> Result:
        """`limit` is in seconds, or a function that says when time is up. `given` is its input.

        A child with such a function may be talkative: it loses its oldest output instead of
        being stopped at the output limit.
        """
        try:
            with self._lock:
                if self._closed:
                    raise OSError("the diagnosis has ended")
                process = _start(command, env, cwd, subprocess.PIPE)
                output = self._running[process] = _Output(process.stdout, on_line is not None)
                self._tell_reaper()
        except (OSError, ValueError) as error:
            return Result(None, getattr(error, "strerror", None) or str(error), started=False)
        threading.Thread(target=_feed, args=(process, given), daemon=True).start()
        deadline = 0.0 if callable(limit) else time.monotonic() + limit
        try:
            while not _has_exited(process, output):
                if mailbox:
                    mailbox.read()  # or it would fill up, and stop the child
                on_poll(process.pid)
                output.pass_on(on_line)
                if limit() if callable(limit) else output.cut or time.monotonic() > deadline:
                    break
            status = process.poll()
        finally:
            _end(process)
            if not output.closed.wait(4 * POLL_SECONDS):
                reaper.end_writers(output.inode)
                output.closed.wait(GRACE_SECONDS)
            with self._lock:
                del self._running[process]
                self._tell_reaper()
        output.pass_on(on_line)
        return Result(status, text_of(bytes(output.data)))

    def _tell_reaper(self) -> None:
        children = (f"{process.pid}:{output.inode}" for process, output in self._running.items())
        with contextlib.suppress(OSError, ValueError):
            cast(IO[bytes], self._reaper.stdin).write(f"{' '.join(children)}\n".encode())


def _start(
    command: Sequence[str], env: Mapping[str, str] | None, cwd: str | None, output: int
) -> subprocess.Popen[bytes]:
    return subprocess.Popen(
        command,
        env=env,
        cwd=cwd if cwd and os.path.isdir(cwd) else None,
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )


def _feed(process: subprocess.Popen[bytes], data: bytes) -> None:
    with contextlib.suppress(OSError), cast(IO[bytes], process.stdin) as pipe:
        while data:
            data = data[pipe.write(data) :]


class Mailbox:
    """A path that a child writes to. It is a pipe where it can be, so nothing reaches the disk."""

    def __init__(self, path: str) -> None:
        self.path = path
        with contextlib.suppress(AttributeError, OSError):
            os.mkfifo(path, 0o600)
        flags = os.O_RDWR | os.O_CREAT | getattr(os, "O_NONBLOCK", 0)
        self._file = io.FileIO(os.open(path, flags, 0o600))
        self._data = b""

    def __enter__(self) -> Mailbox:
        return self

    def __exit__(self, *exception: object) -> None:
        self._file.close()

    def read(self) -> bytes:
        """All that has come so far."""
        self._data += (len(self._data) < MAILBOX_LIMIT and self._file.readall()) or b""
        return self._data


class _Output:
    """Drains a pipe, keeping its last OUTPUT_LIMIT bytes."""

    def __init__(self, pipe: IO[bytes] | None, is_heard: bool) -> None:
        self.data = bytearray()
        self.lines: deque[bytes] = deque(maxlen=100_000 if is_heard else 0)
        self.cut = False
        self.inode = os.fstat(pipe.fileno()).st_ino if pipe else 0
        self.closed = threading.Event()
        threading.Thread(target=self._drain, args=(pipe,), daemon=True).start()

    def pass_on(self, on_line: Callable[[str], None] | None) -> None:
        for _ in range(len(self.lines) if on_line else 0):
            cast(Callable[[str], None], on_line)(text_of(self.lines.popleft()).rstrip("\r\n"))

    def _drain(self, pipe: IO[bytes]) -> None:
        unfinished = b""
        with pipe:
            while chunk := pipe.read(1 << 16):
                self.data += chunk
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                if len(unfinished) > 1 << 12:  # such as a progress bar
                    lines, unfinished = [*lines, unfinished], b""
                self.lines.extend(lines)
                if len(self.data) > OUTPUT_LIMIT:
                    del self.data[:-OUTPUT_LIMIT]
                    self.cut = True
        self.lines.extend(filter(None, [unfinished]))
        self.closed.set()


def _has_exited(process: subprocess.Popen[bytes], output: _Output) -> bool:
    # The pipe closes at exit, so waiting on it wakes sooner than polling the process.
    if output.closed.wait(POLL_SECONDS):
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(POLL_SECONDS)
    return process.poll() is not None


def _end(process: subprocess.Popen[bytes]) -> None:
    reaper.end_group(process.pid)
    # A process stuck in the driver cannot be killed, so never wait long.
    with contextlib.suppress(subprocess.TimeoutExpired):
        process.wait(GRACE_SECONDS)


def _has_room(folder: str) -> bool:
    return os.access(folder, os.W_OK) and shutil.disk_usage(folder).free > SCRATCH_BYTES


def describe_exit(status: int) -> str:
    if status >= 0xC0000000:  # how Windows reports a crash, and people search for it
        return f"exit status 0x{status:08X}"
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


def exit_on_signals() -> None:
    """Turn a polite kill into an exception, so that children are ended on the way out."""
    for name in ("SIGTERM", "SIGHUP"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda number, _: sys.exit(128 + number))
