"""A Fix as code to paste: shell on the command line; in R, R code where R can do it."""

from __future__ import annotations

import re

from jaxcheck.frameworks.table import FRAMEWORKS
from jaxcheck.model.fix import ON_PACKAGES, ON_SCRIPT, ON_VARIABLES, Action, Do, Fix, When
from jaxcheck.model.opening import after_restart
from jaxcheck.model.quoting import r_name, r_string
from jaxcheck.model.redaction import HIDDEN
from jaxcheck.model.report import Report
from jaxcheck.model.requirements import NAME
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import Locks, Session, Snapshot
from jaxcheck.records.remedies import requiring

from .environments import environment_of
from .installers import (
    build_in_r,
    build_in_shell,
    managed_lines,
    search_in_r,
    search_in_shell,
    shell_lines,
    system_calls,
)
from .script_edits import as_diff


def with_commands(report: Report) -> Report:
    """Fills in the fixes that have no command yet."""
    findings = tuple(
        finding._replace(fixes=tuple(spell(fix, report.snapshot) for fix in finding.fixes))
        for finding in report.findings
    )
    return report._replace(findings=findings)


def with_choice_spelt(report: Report) -> Report:
    return report._replace(choice=report.choice and spell(report.choice, report.snapshot))


def spell(fix: Fix, snapshot: Snapshot) -> Fix:
    hidden = any(HIDDEN in value for action in fix.actions for value in action.values)
    names = "".join(
        action.name for action in fix.actions if action.kind not in (Do.EDIT, *ON_SCRIPT)
    )
    # Quoted or not, bash runs what stands between a name's brackets, and tcsh matches patterns.
    if fix.language or hidden or set(names) & set("[*?{"):
        return fix
    kinds = {action.kind for action in fix.actions}
    if kinds & set(ON_SCRIPT):
        return fix._replace(command="\n".join(as_diff(fix.actions)), language="diff")
    from_r = snapshot.session or Do.R in kinds or (snapshot.log and snapshot.log.from_r)
    in_r = from_r and fix.when != When.LAUNCH and Do.SHELL not in kinds
    lines = r_lines(fix, snapshot) if in_r else _shell_lines(_as_typed(fix, snapshot), snapshot)
    if not lines:
        return fix
    where = _where(fix, snapshot.session)
    if in_r and Do.INSTALL in kinds and not snapshot.session:
        where = "If reticulate builds your environment, give it to py_require() instead."
    summary = " ".join(filter(None, (fix.summary, where)))
    language = "r" if in_r else snapshot.host.shell
    return fix._replace(summary=summary, command="\n".join(lines), language=language)


def _as_typed(fix: Fix, snapshot: Snapshot) -> Fix:
    """`module unload` itself changes the variables that only modules have set."""
    modules = [action.name for action in fix.actions if action.kind == Do.UNLOAD]
    if not modules:
        return fix
    theirs = {v.name for v in snapshot.variables if any(o.module in modules for o in v.origins)}
    line = dialect(snapshot.host.shell).line(("module", "unload", *modules))
    unload = Action(Do.SHELL, values=(line,))
    others = (a for a in fix.actions if a.kind != Do.UNLOAD and a.name not in theirs)
    return fix._replace(actions=(unload, *others))


def _where(fix: Fix, session: Session | None) -> str | None:
    """Where a fix goes, for an R user, and whether R must restart."""
    if session is None:
        return None
    if fix.when == When.LAUNCH and session.front_end == "rstudio-server":
        return "For RStudio Server, it goes in /etc/rstudio/rserver.conf: rsession-ld-library-path."
    if fix.when == When.LAUNCH:
        return "Do this in the shell, then start R from there. .Renviron is too late for it."
    if fix.when == When.RESTART:
        return "Restart R first."
    kinds = {action.kind for action in fix.actions}
    if Do.BUILD in kinds and not session.interactive:
        return "This downloads up to a few GB, and adds a line to your .Renviron."
    if not kinds & {Do.SET, Do.UNSET, Do.PRELOAD}:
        return None
    early = not session.locks and Do.OPENING not in kinds
    return ("Run it before anything starts Python. " if early else "") + "No restart is needed."


def _shell_lines(fix: Fix, snapshot: Snapshot) -> list[str]:
    shell = dialect(snapshot.host.shell)
    lines = []
    for action in fix.actions:
        if action.kind in ON_VARIABLES:
            lines.append(shell.assignment(action.name, next(iter(action.values), None)))
        elif action.kind == Do.SHELL:
            lines += action.values
        elif action.kind in ON_PACKAGES:
            lines += shell_lines(action, environment_of(snapshot), shell)
        elif action.kind == Do.BUILD:
            lines.append(build_in_shell(action, snapshot.options, shell))
        elif action.kind == Do.SEARCH:
            lines.append(search_in_shell(snapshot, shell))
    return lines


def r_lines(fix: Fix, snapshot: Snapshot) -> list[str]:
    session = snapshot.session or Session()
    lines: list[str] = []
    opening = list(session.opening)
    if fix.when == When.RESTART and session.keras3 and not session.own_opening:
        chosen = (v.value for v in snapshot.variables if v.name == "KERAS_BACKEND")
        opening = list(after_restart(session, next(chosen, snapshot.backend)).lines())
    for action in fix.actions:
        if action.kind in ON_VARIABLES:
            running = session.locks if fix.when == When.NOW else None
            lines.append(_in_python(action, running) if running else _in_r(action))
        elif action.kind == Do.OPENING:
            lines += opening
        elif action.kind == Do.R:
            lines += action.values
        elif action.kind == Do.PRELOAD:
            lines += [f"dyn.load({r_string(path)})" for path in action.values]
        elif action.kind in ON_PACKAGES and session.managed:
            lines += [
                line for line in (*opening, *managed_lines(action, session)) if line not in lines
            ]
        elif action.kind == Do.INSTALL and _adds_to_our_own(action, snapshot, session):
            lines += [*requiring(action.values), *search_in_r(snapshot, session)]
        elif action.kind in ON_PACKAGES:
            lines += system_calls(action, environment_of(snapshot))
        elif action.kind == Do.BUILD:
            lines.append(build_in_r(action, snapshot.options, session))
        elif action.kind == Do.SEARCH:
            lines += search_in_r(snapshot, session)
    return lines


def _adds_to_our_own(action: Action, snapshot: Snapshot, session: Session) -> bool:
    """What the user's code wants of a built environment. pip alone would leave its lock behind."""
    is_ours = snapshot.python and snapshot.python.built_by_jaxcheck
    is_asked = set(action.values) <= set(session.own_requirements)
    is_imported = (snapshot.log or snapshot.script) and all(
        re.fullmatch(NAME, value) for value in action.values
    )
    return bool(is_ours and action.values and (is_asked or is_imported))


def _in_r(action: Action) -> str:
    if action.kind == Do.UNSET:
        return f"Sys.unsetenv({r_string(action.name)})"
    return f"Sys.setenv({r_name(action.name)} = {r_string(action.values[0])})"


def _in_python(action: Action, locks: Locks) -> str:
    """Once Python runs, only os.environ counts; once a framework has read it, only its config."""
    name, value = ascii(action.name), ascii(action.values[0]) if action.values else None
    imported = (framework for name, framework in FRAMEWORKS.items() if name in locks.imported)
    if live := next(filter(None, (f.live_settings.get(action.name) for f in imported)), None):
        code = live.format(value)
    elif value is None:
        code = f"import os; os.environ.pop({name}, None); os.unsetenv({name})"
    else:
        code = f"import os; os.environ[{name}] = {value}"
    return f"reticulate::py_run_string({r_string(code)})"
