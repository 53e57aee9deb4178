"""The commands that change something: `build`, `fix` and `pin`."""

from __future__ import annotations

import argparse
import contextlib
import functools
import os
import sys
from collections.abc import Iterator

from jaxcheck.api import examine, published
from jaxcheck.envs import building, pinning, repairing
from jaxcheck.envs.dialogue import Dialogue
from jaxcheck.fixes.edits import Edits, goals_of
from jaxcheck.model.errors import InstallError
from jaxcheck.model.kinds import Status
from jaxcheck.model.options import Options
from jaxcheck.model.report import Report
from jaxcheck.model.subject import Subject
from jaxcheck.render import text

from . import terminal


def build(given: argparse.Namespace, subject: Subject, options: Options) -> str:
    rest = given.dry_run, given.renviron, given.pin, given.other_backends
    wish = building.Wish(given.folder, given.python, tuple(given.extras), *rest)
    with _dialogue(given, subject) as dialogue:
        built = building.build(wish, subject, options, examine, dialogue)
    return built.report.status if built else "ok" if given.dry_run else "error"


def fix(given: argparse.Namespace, subject: Subject, options: Options) -> str:
    with _dialogue(given, subject) as dialogue:
        report = examine(subject, options, dialogue.progress)
        dialogue.show(report)
        dialogue.say("")
        report = repairing.recover(subject, report, examine, dialogue)
        status, repairable = report.status, repairing.package_fix_of(report)
        if given.install and repairable:
            report = repairing.repair(subject, report, examine, dialogue)
            status = report.status
        edited = _edit(subject, report, dialogue)
        has_searched = given.install and report.snapshot.trace  # which ends on what to do
        if not edited and not (repairable and (report.status == Status.OK or has_searched)):
            then = repairing.what_next(report, given.install, dialogue)
            dialogue.say(f"There is no line that jaxcheck can safely change. {then}")
    return status


def pin(given: argparse.Namespace, report: Report) -> None:
    if report.status == Status.WARNING and given.error_on == "warning":
        raise InstallError("Nothing was pinned, as there is a warning.")
    say = functools.partial(print, file=sys.stdout if given.format == "text" else sys.stderr)
    pinning.write_pin(report, os.getcwd(), Dialogue(say, say, say, None))


def _edit(subject: Subject, report: Report, dialogue: Dialogue) -> bool:
    """Whether there was a line to change."""
    fixes = (fix for f in report.findings if f.is_to_be_fixed for fix in f.fixes)
    edits = Edits(subject, report.snapshot, goals_of(fixes))
    for block in (*edits.refusals, *edits.diffs()):
        dialogue.say_as_is(block)
    if not edits.diffs():
        return False
    if not dialogue.agreed and dialogue.ask is None:
        dialogue.say(
            "", "Nothing was changed: there is no terminal to ask on. Pass --yes to agree."
        )
    elif dialogue.agrees("Make these changes?"):
        dialogue.say_as_is("\n".join(edits.apply()))
    else:
        dialogue.say("Nothing was changed.")
    return True


@contextlib.contextmanager
def _dialogue(given: argparse.Namespace, subject: Subject) -> Iterator[Dialogue]:
    style = terminal.style_for(sys.stdout, given.verbose)
    with terminal.StatusLine(sys.stderr) as progress:

        def say(line: str) -> None:
            with progress.paused():
                print(line, flush=True)

        def show(report: Report) -> None:
            say(text.render(published(report, subject.env), style))

        def ask(question: str) -> bool:
            with progress.paused(), contextlib.suppress(EOFError):
                return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
            return False

        yield Dialogue(say, progress, show, ask if sys.stdin.isatty() else None, given.yes)
