"""The user, as long-running work sees them: at a terminal, or in R."""

from __future__ import annotations

import textwrap
from collections.abc import Callable, Iterable
from typing import NamedTuple

from jaxcheck.model.errors import InstallError
from jaxcheck.model.options import Options
from jaxcheck.model.quoting import printable
from jaxcheck.model.redaction import without_credentials
from jaxcheck.model.report import Report
from jaxcheck.model.subject import Subject

WIDTH = 80
Diagnose = Callable[[Subject, Options, Callable[[str], None]], Report]


def wrapped(paragraphs: Iterable[str]) -> list[str]:
    """An indented line is for pasting, and stays whole."""
    wrapper = textwrap.TextWrapper(WIDTH, break_long_words=False, break_on_hyphens=False)
    return [
        line
        for paragraph in paragraphs
        for text in map(printable, without_credentials(paragraph).split("\n"))
        for line in ([text] if text[:1] in ("", " ") else wrapper.wrap(text))
    ]


class Dialogue(NamedTuple):
    say_as_is: Callable[[str], None]  # a line that stays
    progress: Callable[[str], None]  # one that the next replaces
    show: Callable[[Report], None]
    ask: Callable[[str], bool] | None  # None: nobody can answer
    agreed: bool = False  # beforehand, to the work itself
    in_r: bool = False

    def say(self, *paragraphs: str) -> None:
        for line in wrapped(paragraphs):
            self.say_as_is(line)

    def option(self, name: str, value: str) -> str:
        """As this user would type it."""
        return f'{name} = "{value}"' if self.in_r else f"--{name} {value}"

    def agrees(self, question: str) -> bool:
        if self.agreed:
            return True
        if self.ask is None:
            how = "ask = FALSE" if self.in_r else "--yes"
            raise InstallError(f"Nothing was changed: there is nobody to ask. Pass {how} to agree.")
        return self.ask(question)
