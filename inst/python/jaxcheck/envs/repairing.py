"""Runs a fix that changes packages, and undoes it unless the diagnosis improves."""

from __future__ import annotations

import os

from jaxcheck.fixes.commands import spell
from jaxcheck.fixes.enact import backend_selected
from jaxcheck.fixes.environments import Environment, environment_of
from jaxcheck.fixes.installers import commands_of, shell_lines, variables_for
from jaxcheck.fixes.rewriting import free_name
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.errors import InstallError
from jaxcheck.model.fix import ON_PACKAGES, Do, Fix, When
from jaxcheck.model.report import Finding, Report
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import Interpreter
from jaxcheck.model.subject import Subject
from jaxcheck.reasoning.installer_failures import Failure
from jaxcheck.reasoning.remedies import build_fix
from jaxcheck.reasoning.wording import listed
from jaxcheck.system.children import Children, scratch_folder

from .checkpoint import checkpoint, versions_in
from .dialogue import Diagnose, Dialogue
from .installing import Runner, installer_env

PUT_BACK = "The environment was put back as it was."


def _serious(report: Report) -> list[Finding]:
    return [finding for finding in report.findings if finding.severity != "note"]


def package_fix_of(report: Report) -> tuple[Finding, Fix] | None:
    """The first that changes packages, unless its finding has a cheaper fix for this backend."""
    for finding in _serious(report):
        for fix in finding.fixes:
            if fix.verified and backend_selected(fix) in (None, report.backend):
                break
            if fix.actions and all(a.kind in (*ON_PACKAGES, Do.BUILD) for a in fix.actions):
                return finding, fix
    return None


def what_next(report: Report, installs: bool, dialogue: Dialogue) -> str:
    """For a report with nothing left that jaxcheck may apply."""
    found = package_fix_of(report)
    if found and not installs and not _refusal(report, found[1]):
        how = "apply_fixes(report, install = TRUE)" if dialogue.in_r else "jaxcheck fix --install"
        return f"The fix changes packages. To have it run and checked:\n    {how}"
    fix = next((f.fixes[0] for f in _serious(report) if f.fixes), None)
    if fix is None:
        return ""
    code = "".join(f"\n    {line}" for line in (fix.command or "").splitlines())
    own = f"Do this yourself, then diagnose again. {fix.summary}{code}"
    return own if dialogue.in_r else "Follow the fix above, then run jaxcheck again."


def _refusal(report: Report, fix: Fix) -> str | None:
    python, session = report.snapshot.python, report.snapshot.session
    if any(action.kind == Do.BUILD for action in fix.actions) or python is None:
        return "This takes a new environment; a system Python is never changed."
    if (session and session.managed) or "/archive-v0/" in python.prefix:
        return "This environment belongs to reticulate and uv, and is never changed in place."
    is_base = os.path.isdir(os.path.join(python.prefix, "condabin"))
    if python.environment == "system" or python.externally_managed or is_base:
        return f"{python.path} is a system Python, which other programs need, so it is left alone."
    if not os.access(python.prefix, os.W_OK):
        return f"{python.prefix} is not yours to change."
    return None


def _build_instead(report: Report) -> list[str]:
    command = spell(build_fix(case_of(report.snapshot)), report.snapshot).command or ""
    return ["Build an environment of your own instead:", *(f"    {c}" for c in command.split("\n"))]


def _has_gained(before: Report, after: Report, finding: Finding) -> bool:
    """Its finding is gone, and nothing that worked has stopped working."""
    passed = {stage.name for stage in before.stages if stage.status in ("passed", "warning")}
    broken = {stage.name for stage in after.stages if stage.status == "failed"}
    devices = ("none", "unknown", "cpu", "gpu")
    return (
        (finding.id, finding.title) not in ((f.id, f.title) for f in _serious(after))
        and devices.index(after.device) >= devices.index(before.device)
        and not (after.status == "error" and before.status != "error")
        # On the GPU, the later stages are other tests than those that the CPU passed.
        and (after.device != before.device or not passed & broken)
    )


def repair(subject: Subject, report: Report, diagnose: Diagnose, dialogue: Dialogue) -> Report:
    """The report on the environment as it is left."""
    found, python = package_fix_of(report), report.snapshot.python
    if found is None:
        return report
    finding, fix = found
    if subject.session and subject.session.managed and fix.actions[0].kind != Do.BUILD:
        return report  # its fix is a py_require(), which only the user's script can hold
    if (refusal := _refusal(report, fix)) or python is None:
        raise InstallError(refusal, *_build_instead(report))
    if fix.when == When.RESTART:
        raise InstallError("This session has loaded those packages. Restart R, and diagnose again.")
    place = environment_of(report.snapshot)
    shell = dialect(report.snapshot.host.shell)
    lines = (line for action in fix.actions for line in shell_lines(action, place, shell))
    dialogue.say(f"In {python.prefix}, this will run:", *(f"    {line}" for line in lines))
    if not dialogue.agrees("Run it? It is undone if it does not help."):
        dialogue.say("Nothing was installed.")
        return report
    before = versions_in(python)
    record = free_name(os.path.join(python.prefix, "jaxcheck-before.txt"))
    with checkpoint(python) as point:
        with open(record, "x", encoding="utf-8") as file:
            file.writelines(f"{name}=={version}\n" for name, version in sorted(before.items()))
        try:
            _run(fix, place, subject, dialogue)
            dialogue.say("Checking it.")
            after = diagnose(subject, report.snapshot.options, dialogue.progress)
            point.keep_changes = _has_gained(report, after, finding)
        finally:
            if not point.keep_changes and os.path.exists(record):
                os.unlink(record)
    if not point.keep_changes:
        then = f"Afterwards: {after.summary} {' '.join(f'{f.title}.' for f in _serious(after)[:1])}"
        raise InstallError(f"That did not help. {then}", PUT_BACK, *_build_instead(report))
    dialogue.say(_changes(before, python), f"The earlier versions are listed in {record}.", "")
    dialogue.show(after)
    return after


def _run(fix: Fix, place: Environment, subject: Subject, dialogue: Dialogue) -> None:
    with scratch_folder() as scratch, Children(scratch) as children:
        for action in fix.actions:
            env = {**installer_env(subject), **variables_for(action, place)}
            for command in commands_of(action, place):
                outcome = Runner(env, subject.cwd, children, dialogue).run(command)
                if isinstance(outcome, Failure):
                    raise InstallError(*outcome.explained(), PUT_BACK)


def _changes(before: dict[str, str], python: Interpreter) -> str:
    now = versions_in(python)
    names = (name for name in sorted({*before, *now}) if before.get(name) != now.get(name))
    changes = (f"{name} {before.get(name, 'none')} to {now.get(name, 'none')}" for name in names)
    return f"That helped. Changed: {listed(changes, 5) or 'files, and no version'}."
