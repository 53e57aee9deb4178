"""The offer to set variables for every later R session."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence

from jaxcheck.fixes.proof import UnprovenError
from jaxcheck.fixes.renviron import Renviron
from jaxcheck.model.fix import Do, Fix
from jaxcheck.model.redaction import may_show
from jaxcheck.model.subject import Subject

from .dialogue import Dialogue


def offer(
    values: Mapping[str, str], aim: str, wanted: bool | None, subject: Subject, dialogue: Dialogue
) -> bool:
    """Whether the file now has them. To agree to other work is not to agree to this."""
    say = dialogue.say
    try:
        file = Renviron(subject, values)
    except UnprovenError as error:
        say(f"jaxcheck cannot {aim} in every session: {error}.")
        return False
    if not file.lines:
        say(f"{file.path} sets {', '.join(values)} already.")
        return True
    say(f"To {aim} in every session, this goes at the end of {file.path}:")
    say(*(f"    {line}" for line in file.lines))
    if wanted is None and dialogue.ask and not dialogue.agreed:
        wanted = dialogue.ask("Add it?")
    if not wanted:
        say("It was not added.")
        return False
    try:
        say(*file.append())
    except (UnprovenError, OSError) as error:
        say(f"It was not added: {error}.")
        return False
    say(*file.outranked_by())
    return True


def make_last(
    applied: Sequence[Fix],
    corrected: Collection[str],
    wanted: bool | None,
    subject: Subject,
    dialogue: Dialogue,
) -> None:
    """For fixes that an R session has just run. Files have been `corrected` for some variables."""
    values, needs_script = {}, False
    for fix in applied:
        if all(action.name in corrected for action in fix.actions):
            continue
        # The others must follow the script's first lines, or are more than .Renviron can say.
        if all(a.kind == Do.SET and may_show(a.name, a.values[0]) for a in fix.actions):
            values.update({action.name: action.values[0] for action in fix.actions})
        else:
            needs_script = True
    if values:
        offer(values, "keep this", wanted, subject, dialogue)
    if needs_script:
        dialogue.say("That lasts until R ends. To keep it, begin your script with that code.")
