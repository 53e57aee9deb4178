"""Runs a fix that changes packages, and undoes it unless the diagnosis improves."""

from __future__ import annotations

import os
from importlib import metadata

from jaxcheck.fixes.commands import spell
from jaxcheck.fixes.enact import backend_selected
from jaxcheck.fixes.environments import Environment, environment_of
from jaxcheck.fixes.installers import commands_of, shell_lines, variables_for
from jaxcheck.fixes.rewriting import free_name
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import backend_in
from jaxcheck.model.errors import InstallError
from jaxcheck.model.fix import ON_PACKAGES, Do, Fix, When
from jaxcheck.model.kinds import State, Status
from jaxcheck.model.report import Finding, Report
from jaxcheck.model.requirements import canonical, parse
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import BUILT_WITH, WORK, Interpreter, Unfinished
from jaxcheck.model.subject import Subject, interpreter_named
from jaxcheck.records.installer_failures import Failure
from jaxcheck.records.remedies import build_fix
from jaxcheck.records.wording import listed
from jaxcheck.system.children import Children
from jaxcheck.system.files import read_text
from jaxcheck.system.interpreter import folder_of
from jaxcheck.system.workspace import changing, unfinished_in

from .copying import Copy
from .curing import find_cure, is_worth_a_trial
from .dialogue import Diagnose, Dialogue
from .installing import Runner, installer_env
from .planning import lock_in
from .searching import trouble_in
from .tools import pins_in
from .undoing import PUT_BACK, account_of, finish_undo

_CHANGE_PACKAGES = (*ON_PACKAGES, Do.BUILD, Do.SEARCH)
_INSTALLS_INTO = (
    "import os, sysconfig; print(ascii(os.path.realpath(sysconfig.get_path('purelib'))))"
)


def package_fix_of(report: Report) -> tuple[Finding, Fix] | None:
    """The first that changes packages, unless its finding has a cheaper fix for this backend."""
    for finding in (finding for finding in report.findings if finding.is_to_be_fixed):
        for fix in finding.fixes:
            if fix.verified and backend_selected(fix) in (None, report.backend):
                break
            if fix.actions and all(action.kind in _CHANGE_PACKAGES for action in fix.actions):
                return finding, fix
    return None


def what_next(report: Report, installs: bool, dialogue: Dialogue) -> str:
    """For a report with nothing left that jaxcheck may apply."""
    found = package_fix_of(report)
    if found and not installs and (_is_search(found[1]) or not _refusal(report, found[1])):
        how = "apply_fixes(report, install = TRUE)" if dialogue.in_r else "jaxcheck fix --install"
        return f"The fix changes packages. To have it run and checked:\n    {how}"
    fix = next((f.fixes[0] for f in report.serious if f.fixes), None)
    if fix is None:
        return ""
    code = "".join(f"\n    {line}" for line in (fix.command or "").splitlines())
    own = f"Do this yourself, then diagnose again. {fix.summary}{code}"
    return own if dialogue.in_r else "Follow the fix above, then run jaxcheck again."


def _is_search(fix: Fix) -> bool:
    return fix.actions[0].kind == Do.SEARCH


def _refusal(report: Report, fix: Fix) -> str | None:
    python, session = report.snapshot.python, report.snapshot.session
    if any(action.kind == Do.BUILD for action in fix.actions) or python is None:
        return "This takes a new environment."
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
    passed = {
        stage.name for stage in before.stages if stage.status in (State.PASSED, State.WARNING)
    }
    broken = {stage.name for stage in after.stages if stage.status == State.FAILED}
    devices = ("none", "unknown", "cpu", "gpu")
    return (
        (finding.id, finding.title) not in ((f.id, f.title) for f in after.serious)
        and devices.index(after.device) >= devices.index(before.device)
        and not (after.status == Status.ERROR and before.status != Status.ERROR)
        # On the GPU, the later stages are other tests than those that the CPU passed.
        and (after.device != before.device or not passed & broken)
    )


def recover(subject: Subject, report: Report, diagnose: Diagnose, dialogue: Dialogue) -> Report:
    """The report after undoing an earlier change that was cut short, if there is one."""
    python = report.snapshot.python
    if python is None or python.unfinished is None:
        return report
    finish_undo(folder_of(python.path), dialogue)
    if python.unfinished == Unfinished.NOT_BEGUN or unfinished_in(folder_of(python.path)):
        return report
    after = diagnose(subject, report.snapshot.options, dialogue.progress)
    dialogue.show(after)
    return after


def repair(subject: Subject, report: Report, diagnose: Diagnose, dialogue: Dialogue) -> Report:
    """The report on the environment as it is left."""
    found = package_fix_of(report)
    if found is None:
        return report
    finding, fix = found
    if _is_search(fix) or is_worth_a_trial(subject, report, finding, fix):
        return _repair_by_experiment(subject, report, finding, fix, diagnose, dialogue)
    after = _apply(subject, report, finding, fix, diagnose, dialogue)
    beneath = package_fix_of(after) if after is not report else None
    if beneath and _is_search(beneath[1]):
        return _repair_by_experiment(subject, after, *beneath, diagnose, dialogue)
    return after


def _repair_by_experiment(
    subject: Subject,
    report: Report,
    finding: Finding,
    advice: Fix,
    diagnose: Diagnose,
    dialogue: Dialogue,
) -> Report:
    cure = find_cure(subject, report, advice, dialogue)
    if cure is None:
        return report
    why_not = _refusal(report, cure)
    if cure.when == When.RESTART and not why_not:
        why_not = "This session has loaded those packages."
    if why_not is None:
        return _apply(subject, report, finding, cure, diagnose, dialogue)
    shown = spell(cure, report.snapshot)
    dialogue.say(why_not, shown.summary, *(f"    {c}" for c in (shown.command or "").split("\n")))
    return report


def _apply(
    subject: Subject,
    report: Report,
    finding: Finding,
    fix: Fix,
    diagnose: Diagnose,
    dialogue: Dialogue,
) -> Report:
    python = report.snapshot.python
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
    with changing(python.prefix) as journal:
        before = _versions_in(python)
        record = free_name(os.path.join(python.prefix, "jaxcheck-before.txt"))
        copy = Copy(journal)
        copy.fill(of_conda=python.environment == "conda")
        _run(fix, place, copy, subject, dialogue)
        with open(os.path.join(copy.path, os.path.basename(record)), "x", encoding="utf-8") as file:
            file.writelines(f"{name}=={version}\n" for name, version in sorted(before.items()))
        _update_lock(copy, python, fix)
        copy.apply()
        dialogue.say("Checking it.")
        after = diagnose(subject, report.snapshot.options, dialogue.progress)
        if not _has_gained(report, after, finding) or (fix.verified and trouble_in(after, report)):
            then = " ".join((after.summary, *(f"{f.title}." for f in after.serious[:1])))
            verdict = f"That did not help. Afterwards: {then}"
            raise InstallError(verdict, account_of(journal.undo()), *_build_instead(report))
        journal.keep()
    dialogue.say(_changes(before, python), f"The earlier versions are listed in {record}.", "")
    dialogue.show(after)
    return after


def _run(fix: Fix, real: Environment, copy: Copy, subject: Subject, dialogue: Dialogue) -> None:
    python = interpreter_named(copy.path, subject.env)
    place = real._replace(python=python, prefix=copy.path)
    settings = {
        **installer_env(subject),
        # conda's installers write this path into the files, in place of the copy's.
        **dict.fromkeys(("CONDA_TARGET_PREFIX_OVERRIDE", "MAMBA_RELOCATE_PREFIX"), real.prefix),
        "CONDA_REGISTER_ENVS": "false",
    }
    with Children() as children:
        target = Runner(settings, subject.cwd, children).run((python, "-I", "-c", _INSTALLS_INTO))
        if isinstance(target, Failure) or WORK not in target:
            raise InstallError(
                f"{real.prefix} could not be copied, so a change could not be undone."
            )
        for action in fix.actions:
            env = {**settings, **variables_for(action, place)}
            for command in commands_of(action, place):
                outcome = Runner(env, subject.cwd, children, dialogue).run(command)
                if isinstance(outcome, Failure):
                    raise InstallError(*outcome.explained(), PUT_BACK)


def _update_lock(copy: Copy, python: Interpreter, fix: Fix) -> None:
    """Of an environment that `build` made. It changes in the copy, so an undo takes it back too."""
    path = lock_in(copy.path)
    old = read_text(path).splitlines()
    if not old:
        return
    pinned, values = pins_in("\n".join(old)), [v for action in fix.actions for v in action.values]
    # A fix that names no framework adds what the user's work needs.
    asked = () if any(map(backend_in, values)) else values
    added = (f"# {BUILT_WITH}{v}" for v in asked if (need := parse(v)) and need.name not in pinned)
    indexes = (v for v in values if "index-url=" in v)
    head = dict.fromkeys((*(line for line in old if line.startswith(("#", "-"))), *added, *indexes))
    by_address = {name: line for name, line in pinned.items() if " @ " in line}
    now = _versions_in(python, copy.path)
    pins = (by_address.get(name, f"{name}=={now[name]}") for name in sorted(now))
    os.unlink(path)  # it is a hard link to the real one
    with open(path, "x", encoding="utf-8") as lock:
        print(*head, *pins, sep="\n", file=lock)


def _versions_in(python: Interpreter, copy: str | None = None) -> dict[str, str]:
    own = (path for path in python.search_path[1:] if path.startswith(python.prefix))
    folders = [(copy or python.prefix) + path.removeprefix(python.prefix) for path in own]
    found = (package.metadata for package in metadata.distributions(path=folders))
    return {canonical(one["Name"]): one["Version"] for one in found if "Name" in one}


def _changes(before: dict[str, str], python: Interpreter) -> str:
    now = _versions_in(python)
    names = (name for name in sorted({*before, *now}) if before.get(name) != now.get(name))
    changes = (f"{name} {before.get(name, 'none')} to {now.get(name, 'none')}" for name in names)
    return f"That helped. Changed: {listed(changes, 5) or 'files, and no version'}."
