"""Ending a process at its nth change to a folder, while somebody else writes files there."""

import itertools
import os
import signal
import sys
import threading
import time
from pathlib import Path

# A power cut also ends the process that would tidy up.
ENDINGS = {"interrupt": signal.SIGINT, "kill": signal.SIGKILL, "power cut": signal.SIGKILL}
CHANGES = ("os.rename", "os.remove", "os.mkdir", "os.rmdir", "os.symlink", "os.link", "open")


def end_at(step, ending, counts=lambda path: True):
    """In the process that is to be ended."""
    steps = itertools.count()
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def hook(event, arguments):
        only_reads = event == "open" and not arguments[2] & (os.O_WRONLY | os.O_RDWR)
        if event not in CHANGES or only_reads or not counts(f"{event} {arguments[:2]}"):
            return
        if next(steps) == step:
            for pid in children() if ending == "power cut" else ():
                os.kill(pid, signal.SIGKILL)
            signal.raise_signal(ENDINGS[ending])

    sys.addaudithook(hook)


def children():
    for status in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"PPid:\t{os.getpid()}\n" in status.read_text():
                yield int(status.parent.name)
        except OSError:
            continue


class Bystander(threading.Thread):
    """Saves new files in each folder, and saves one of them again, in both ways that editors do."""

    def __init__(self, *folders):
        super().__init__()
        self.folders, self.saved, self.stop = folders, {}, threading.Event()

    def save(self, path, text, by_renaming=False):
        draft = path.with_name("mine-draft") if by_renaming else path
        draft.write_text(text)
        draft.replace(path)
        self.saved[path] = text

    def run(self):
        for turn in itertools.count():
            for folder in self.folders:
                self.save(folder / f"mine-{turn % 50}", str(turn))
                self.save(folder / "mine-again", str(turn), by_renaming=turn % 2)
            if self.stop.wait(0.005):
                return

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        assert self.is_alive(), "a folder that it was writing in has gone"
        self.stop.set()
        self.join()

    def lost(self):
        return [p for p, text in self.saved.items() if not p.exists() or p.read_text() != text]


def contents(folder):
    """Of everything but a bystander's files and bytecode, through links to folders too."""
    found = {}
    for parent, folders, files in os.walk(folder, followlinks=True):
        folders[:] = [name for name in folders if name != "__pycache__"]
        for path in (Path(parent, name) for name in (*folders, *files)):
            if not path.name.startswith("mine-"):
                what = (
                    os.readlink(path) if path.is_symlink() else path.is_dir() or path.read_bytes()
                )
                found[str(path.relative_to(folder))] = what
    return found


def is_guarded(prefix):
    """Whether a process that tidies up after a change to this folder is still there."""
    for command in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            words = command.read_bytes().decode(errors="replace").split("\0")
        except OSError:
            continue
        if str(prefix) in words and any("import guard" in word for word in words):
            return True
    return False


def until_tidy(prefix):
    """A guard makes the work folder again to take its lock, so its own end is waited for too."""
    deadline = time.monotonic() + 20
    while is_guarded(prefix) or (prefix / ".jaxcheck-work").exists():
        assert time.monotonic() < deadline, "the work folder or its guard has stayed"
        time.sleep(0.05)
