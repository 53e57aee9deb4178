"""The user's terminal: what it can show, and a line that says what is going on."""

from __future__ import annotations

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from jaxcheck.model.progress import Printed
from jaxcheck.model.quoting import printable

if TYPE_CHECKING:
    from jaxcheck.render.text import Style

QUIET_SECONDS = 1.0
WIDEST = 100


def style_for(stream: TextIO, verbose: bool) -> Style:
    from jaxcheck.render.text import Style, takes_unicode

    width = WIDEST
    with contextlib.suppress(OSError, ValueError):
        width = min(max(os.get_terminal_size(stream.fileno()).columns or WIDEST, 40), WIDEST)
    unicode = takes_unicode(stream)
    return Style(width, unicode, _is_capable(stream) and not os.getenv("NO_COLOR"), verbose)


def _is_capable(stream: TextIO) -> bool:
    return stream.isatty() and os.getenv("TERM") != "dumb"


class StatusLine:
    """Shows the current step on a terminal, once the work has taken a second."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.step = "starting"
        self._done = threading.Event()
        self._screen = threading.Lock()
        self._thread = threading.Thread(target=self._show, daemon=True)

    def __call__(self, step: str) -> None:
        if isinstance(step, Printed):
            with self.paused():
                print(step, file=self.stream, flush=True)
        else:
            self.step = step

    def __enter__(self) -> StatusLine:
        if _is_capable(self.stream):
            self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._done.set()
        if self._thread.is_alive():
            self._thread.join()

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Clears the line, for something else to be printed."""
        with self._screen:
            if self._thread.is_alive():
                self._draw("")
            yield
            self.step = "working"

    def _draw(self, line: str) -> None:
        print(f"\r\x1b[K{line}", end="", file=self.stream, flush=True)

    def _show(self) -> None:
        if self._done.wait(QUIET_SECONDS):
            return
        width = style_for(self.stream, False).width - 1
        while not self._done.is_set():
            with self._screen:
                self._draw(f"jaxcheck: {printable(self.step)}"[:width])
            self._done.wait(0.1)
        self._draw("")
