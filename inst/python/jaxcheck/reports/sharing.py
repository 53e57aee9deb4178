"""The report as it may be shown or saved. What jaxcheck itself runs is never taken from this."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jaxcheck.model.codec import map_text
from jaxcheck.model.fix import Fix
from jaxcheck.model.redaction import HIDDEN, SHORTEST_SECRET, shown_code, without_credentials
from jaxcheck.model.report import Report
from jaxcheck.model.script import Act, Line, Script
from jaxcheck.model.variables import is_secret, is_understood

OWN_LINE = "# A line of your own setup goes here."


def _without_values(script: Script) -> Script:
    """A script holds keys, so only the settings that are judged keep their values."""

    def shared(line: Line) -> Line:
        is_private = line.act == Act.OPTION or (
            line.act == Act.SET and not is_understood(line.name)
        )
        return line._replace(code="", value=HIDDEN if is_private and line.value else line.value)

    return script._replace(lines=tuple(map(shared, script.lines)))


def for_sharing(report: Report, env: Mapping[str, str]) -> Report:
    snapshot, session = report.snapshot, report.snapshot.session
    opening = session.opening if session else ()
    reported = {variable.name for variable in snapshot.variables if variable.value != HIDDEN}
    secrets = [
        re.compile(rf"(?<![\w/]){re.escape(value)}(?![\w/])")
        for name, value in env.items()
        if is_secret(name)
        and name not in reported
        and len(value) >= 2 * SHORTEST_SECRET
        and not value.startswith("/")
    ]

    def shown(text: str) -> str:
        for secret in secrets:
            text = secret.sub(HIDDEN, text)
        return without_credentials(text)

    def shared(fix: Fix) -> Fix:
        """A command with a gap in it would do harm when pasted, so there is none."""
        command = fix.command or ""
        for line in opening:
            command = command.replace(line, OWN_LINE) if HIDDEN in shown_code(line) else command
        if HIDDEN in shown(command):
            summary = f"{fix.summary} The command is not shown, as it would repeat a secret."
            return fix._replace(summary=summary, command=None, language=None)
        return fix._replace(command=command or None)

    snapshot = snapshot._replace(
        script=snapshot.script and _without_values(snapshot.script),
        setup=snapshot.setup and shown_code(snapshot.setup),
        session=session and session._replace(opening=tuple(map(shown_code, opening))),
    )
    findings = tuple(f._replace(fixes=tuple(map(shared, f.fixes))) for f in report.findings)
    plan = report.plan and shared(report.plan)
    others = tuple(for_sharing(other, env) for other in report.others)
    report = report._replace(snapshot=snapshot, findings=findings, plan=plan, others=others)
    return map_text(report, shown)
