"""The search for versions that work, as the user meets it: from consent to a verified fix."""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.frameworks.table import case_of
from jaxcheck.model.errors import InstallError
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Stage
from jaxcheck.model.report import Finding, Report
from jaxcheck.model.requirements import canonical
from jaxcheck.model.subject import Subject
from jaxcheck.model.versions import older
from jaxcheck.records.remedies import options_in
from jaxcheck.records.wording import listed
from jaxcheck.system.children import Children
from jaxcheck.system.inventory import Inventory
from jaxcheck.system.packages import conda_records

from .dialogue import Dialogue
from .installing import Runner, installer_env
from .searching import MOST_MINUTES, MOST_TRIALS, Search
from .stand_in import StandIn, Versions
from .tools import OLDEST_UV, Uv, find_uv


def is_worth_a_trial(subject: Subject, report: Report, finding: Finding, fix: Fix) -> bool:
    """A record's plain `install` takes the newest releases, which may fail in their turn."""
    values = [value for action in fix.actions for value in action.values]
    if (
        report.snapshot.trace is None
        or finding.stage not in (Stage.PACKAGES, Stage.KERAS)
        or any(action.kind != Do.INSTALL for action in fix.actions)
        or options_in(values)
        or "[" in "".join(values)  # another build of the framework
    ):
        return False
    with Children() as children:
        return find_uv(subject, children) is not None


def find_cure(subject: Subject, report: Report, advice: Fix, dialogue: Dialogue) -> Fix | None:
    """None if the user says no."""
    snapshot = report.snapshot
    if snapshot.python is None or snapshot.trace is None:
        return None
    real = Inventory(snapshot.python, snapshot.host.system)
    with Children() as children:
        program = find_uv(subject, children)
        if program is None:
            raise InstallError(
                f"Trying other versions needs uv {OLDEST_UV} or later, and there is none here. "
                "Nothing was changed. Install it, then try again:",
                "    pip install uv",
            )
        dialogue.say(
            "jaxcheck can look for versions that work, in a copy of the environment. That "
            f"downloads packages, and takes at most {MOST_TRIALS} trials or {MOST_MINUTES} minutes."
        )
        if not dialogue.agrees("Look for them?"):
            dialogue.say("Nothing was installed.")
            return None
        uv = Uv(program, Runner(installer_env(subject), subject.cwd, children, dialogue))
        advised = [value for action in advice.actions for value in action.values]
        uv.runner.seconds = 60 * MOST_MINUTES
        stand_in = StandIn(real, uv, os.path.join(children.scratch, "env"))
        change = Search(subject, report, snapshot.trace, advised, stand_in, dialogue).run()
    steps = (_step(name, version, real) for name, version in change.items())
    dialogue.say("", f"In the copy, this removed the failure: {listed(steps, 12)}.")
    session = snapshot.session
    is_managed = bool(session and session.managed)
    summary = "Keep these lines at the top of your script." if is_managed else "Run this yourself."
    when = When.RESTART if case_of(snapshot).locks else When.NOW
    return Fix(summary, tuple(_actions(change, real, is_managed)), when, verified=True)


def _step(name: str, version: str, real: Inventory) -> str:
    old = real.version(name)
    if old == version:
        return f"{name} {version} installed again"
    return f"{name} {version} in place of {old}" if old else f"{name} {version} added"


def _actions(change: Versions, real: Inventory, is_managed: bool) -> Iterator[Action]:
    """For the tool that installed each. All that they need is among them."""
    conda_names = {canonical(name): name for name, _, _ in conda_records(real.python.prefix)}
    by_kind: dict[Do, list[str]] = {}
    for name, version in change.items():
        package = real.packages.get(name)
        if package and package.version == version:
            kind, spec = Do.REINSTALL, f"{name}=={version}"
        elif package and package.installer == "conda" and name in conda_names:
            # conda-forge lags behind PyPI, and skips some releases.
            above = f">{package.version}," if older(package.version, version) else ""
            kind, spec = Do.CONDA, f"{conda_names[name]}{above}<={version}"
        else:
            kind, spec = Do.INSTALL, f"{name}=={version}"
        by_kind.setdefault(kind, []).append(spec)
    for kind in (kind for kind in (Do.CONDA, Do.INSTALL, Do.REINSTALL) if kind in by_kind):
        exactly = ["--no-deps"] if kind == Do.INSTALL and not is_managed else []
        yield Action(kind, values=(*exactly, *by_kind[kind]))
