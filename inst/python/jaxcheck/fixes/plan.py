"""Several fixes as one block to paste."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.snapshot import Snapshot

from .commands import spell


def combine(fixes: Sequence[tuple[Fix, Snapshot]]) -> Fix:
    """Each fix comes with the snapshot that it was made for; the last knows the final opening."""
    first, last = fixes[0][1], fixes[-1][1]
    shell: list[Action] = []
    early: list[Action] = []
    opening: list[Action] = []
    late: list[Action] = []
    for fix, _ in fixes:
        target = shell if fix.when == When.LAUNCH else early
        for action in fix.actions:
            if action.kind in (Do.OPENING, Do.R):
                opening = [action] if action.kind == Do.R or not opening else opening
                target = late
            else:
                # A later value for the same variable already includes the earlier change.
                target[:] = [a for a in target if not a.name or a.name != action.name] + [action]
    when = When.NOW if all(fix.when == When.NOW for fix, _ in fixes) else When.RESTART
    session = (
        last.session._replace(locks=first.session.locks) if last.session and first.session else None
    )
    actions = (*early, *opening, *late)
    summary = "Make all of these changes together."
    if any(action.kind == Do.OPENING for action in actions):
        summary += " Start your script with them, or its own first lines will undo them."
    plan = spell(Fix(summary, actions, when), first._replace(session=session))
    if not shell:
        return plan
    before_r = spell(Fix("Make all of these changes together.", tuple(shell), When.LAUNCH), first)
    if plan.command is None:
        return before_r
    comments = [
        "# In the shell that starts R:",
        *(f"#   {line}" for line in (before_r.command or "").split("\n")),
    ]
    return plan._replace(command="\n".join((*comments, plan.command)))
