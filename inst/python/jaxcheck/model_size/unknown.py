"""The way out of any step that would otherwise have to guess."""

from __future__ import annotations

import re

LONGEST_QUOTE = 200
SEVERAL_DEVICES = "A distribution spreads this model's work over several devices."


class CannotTellError(Exception):
    """Its argument is the reason, as a sentence for the user."""


def reason_of(error: Exception, doing: str) -> str:
    if isinstance(error, CannotTellError):
        return words_of(error)
    return f"{doing} failed with {type(error).__name__}: {words_of(error)}"


def words_of(error: Exception) -> str:
    text = str(error)
    # Keras sets the cause in bold, amid a list of the layer's arguments.
    causes = re.findall(r"\x1b\[1m([^\x1b]+)\x1b\[0m", text)
    words = " ".join((causes[-1] if causes else text).split())
    shown = words if len(words) <= LONGEST_QUOTE else words[:LONGEST_QUOTE] + "..."
    return shown if shown.endswith(".") else f"{shown}."
