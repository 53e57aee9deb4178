"""What is said of an undo, and the offer to finish one that was cut short."""

from __future__ import annotations

import os

from jaxcheck.records.wording import listed
from jaxcheck.system.journal import Undone
from jaxcheck.system.workspace import held, unfinished_in

from .dialogue import Dialogue

PUT_BACK = "The environment was put back as it was."


def account_of(undone: Undone) -> str:
    theirs = listed(undone.theirs, 3)
    if not undone.happened:
        return f"The change was not undone: another installer has since written {theirs}."
    return (
        f"{PUT_BACK} Something else has since written {theirs}, which stays."
        if theirs
        else PUT_BACK
    )


def finish_undo(prefix: str, dialogue: Dialogue) -> None:
    """A copy that was left behind goes without a question."""
    if unfinished_in(prefix) is None or not os.access(prefix, os.W_OK):
        return
    with held(prefix) as journal:
        if journal.state:
            dialogue.say(f"An earlier change to {prefix} was cut short. Its old files were saved.")
            agreed = dialogue.agrees("Undo it?")
            dialogue.say(account_of(journal.undo()) if agreed else "Nothing was changed.", "")
