"""A Report from a saved file's data. The file is someone else's, so no code in it is passed on."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

from jaxcheck.fixes.commands import spell, with_choice_spelt, with_commands
from jaxcheck.fixes.plan import combine
from jaxcheck.judge.backends import together
from jaxcheck.judge.catalog import known_messages, record_for
from jaxcheck.judge.judging import judge
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.codec import decode
from jaxcheck.model.fix import ON_PACKAGES, ON_SCRIPT, Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Source, Status
from jaxcheck.model.redaction import HIDDEN
from jaxcheck.model.report import (
    FILE_SAYS,
    Backend,
    Finding,
    Report,
    StageState,
    status_of,
)
from jaxcheck.model.snapshot import Snapshot
from jaxcheck.model.variables import is_relevant
from jaxcheck.records.remedies import best_first

from .migrating import current_finding, current_snapshot, has_two_verdicts
from .sharing import OWN_LINE

# The lines of R that jaxcheck writes whatever the facts are.
_OUR_R = re.compile(
    r"""library\((keras3|reticulate)\)|use_backend\("[a-z]+"(, gpu = (TRUE|FALSE))?\)"""
    r"""|Sys\.unsetenv\("KERAS_BACKEND"\)|reticulate::install_miniconda\(\)"""
    r"""|jaxcheck::diagnose\(install = TRUE(, backend = "(jax|tensorflow|torch)")?\)"""
    r"""|reticulate::py_(install|require)\("(jax|tensorflow|torch)"(, pip = TRUE)?\)"""
)
_OUR_PACKAGES = re.compile(
    r"(jax|jaxlib|jax-metal|(jax-cuda|nvidia-|cuda-)[\w-]+|keras|numpy|scipy|ml-dtypes|protobuf"
    r"|tensorflow(-cpu|-text|-metal)?|tf-keras|torch(vision|audio)?)"
    r"([\[<>=!][\w\[\]<>=!.,*-]*)?"
)


def restored(data: dict[str, Any], judge_again: bool) -> Report:
    saved = as_saved(data, Source.AS_SAVED)
    if data.get("from_file") == Source.PASTED:  # it has no snapshot to judge
        findings = tuple(f._replace(fixes=general_remedy(f.id)) for f in saved.findings)
        return saved._replace(
            findings=findings, plan=None, choice=None, others=(), from_file=Source.PASTED
        )
    # Without a host, R wrote it alone, with no Python to collect facts. And no rule joins two
    # backends' verdicts any longer.
    is_known = "host" in data["snapshot"] and not has_two_verdicts(data)
    said = saved.snapshot.log.messages if saved.snapshot.log else ()  # a kind may have been dropped
    if not (judge_again and is_known and all(one.kind in known_messages() for one in said)):
        others = tuple(_rebuilt(other, False) for other in saved.others)
        return _rebuilt(saved, False)._replace(others=others)
    judged = _rebuilt(saved, True)
    if saved.snapshot.options.backend != "all":
        return judged
    return with_choice_spelt(together(judged, [_rebuilt(other, True) for other in saved.others]))


def general_remedy(finding_id: str) -> tuple[Fix, ...]:
    """What can be advised with no facts to build a command from."""
    entry = record_for(finding_id)
    return (Fix(entry.advice if entry else "Upgrade jaxcheck: this one lacks that finding."),)


def _rebuilt(saved: Report, judge_again: bool) -> Report:
    commands = _Commands(saved.snapshot)
    theirs = {other.backend: _Commands(other.snapshot) for other in saved.others}
    findings = tuple(
        f._replace(fixes=tuple(map(theirs.get(f.backend or "", commands).rebuilt, f.fixes)))
        for f in saved.findings
    )
    saved = saved._replace(
        findings=findings,
        plan=saved.plan and commands.plan(saved.plan, findings),
        choice=saved.choice and commands.rebuilt(saved.choice),
    )
    return _merged(commands.judged, saved) if judge_again else saved


def _snapshot(data: dict[str, Any]) -> Snapshot:
    snapshot = decode(Snapshot, current_snapshot(data))
    if snapshot.backend not in BACKENDS:
        raise ValueError("its backend is not one")
    return snapshot


def _rows(data: dict[str, Any]) -> tuple[Backend, ...]:
    """These follow from the rest of a report, unless it has two verdicts."""
    stored = data["backends"][:3] if has_two_verdicts(data) else ()
    rows = tuple(decode(Backend, row) for row in stored)
    if any(row.name not in BACKENDS for row in rows):
        raise ValueError("a backend is not one")
    return rows


def as_saved(data: dict[str, Any], from_file: Source | None) -> Report:
    stages = tuple(decode(StageState, stage) for stage in data["stages"])
    findings = tuple(decode(Finding, current_finding(fields)) for fields in data["findings"])
    if not all(re.fullmatch(r"[a-z0-9-]{1,80}", finding.id) for finding in findings):
        raise ValueError("a finding's id is not one")
    return Report(
        Status(data["status"]),
        Device(data["device"]),
        decode(str, data["summary"]),
        stages,
        findings,
        _snapshot(data["snapshot"]),
        decode(Fix, data["plan"]) if data.get("plan") else None,
        from_file,
        tuple(as_saved({**other, "others": []}, from_file) for other in data.get("others", ())[:2]),
        decode(Fix, data["choice"]) if data.get("choice") else None,
        decode(dict[str, str], data.get("facts") or {}),
        _rows(data),
    )


class _Commands:
    def __init__(self, snapshot: Snapshot) -> None:
        session = snapshot.session
        if session:
            opening = tuple(
                line if _OUR_R.fullmatch(line) else OWN_LINE for line in session.opening
            )
            session = session._replace(opening=opening)
        self.snapshot = snapshot._replace(session=session)
        judged = with_commands(judge(snapshot)._replace(snapshot=self.snapshot))
        self.judged = judged._replace(snapshot=snapshot, from_file=Source.JUDGED)
        self.ours = {a for f in judged.findings for fix in f.fixes for a in fix.actions}

    def _is_data(self, action: Action) -> bool:
        if action.kind in (Do.SHELL, Do.R):
            return action in self.ours or all(map(_OUR_R.fullmatch, action.values))
        if action.kind in ON_SCRIPT:  # its code is spelt afresh from these values
            return action in self.ours
        installs = action.kind in (*ON_PACKAGES, Do.BUILD)
        known = (_OUR_PACKAGES.fullmatch(value) for value in action.values if installs)
        return action in self.ours or (
            all(known) and (action.kind != Do.SET or is_relevant(action.name))
        )

    def rebuilt(self, fix: Fix) -> Fix:
        if not fix.actions and all(map(_OUR_R.fullmatch, (fix.command or HIDDEN).split("\n"))):
            return fix
        bare = fix._replace(command=None, language=None)
        if not all(map(self._is_data, fix.actions)):
            return bare
        return spell(bare, self.snapshot)._replace(summary=fix.summary)

    def plan(self, plan: Fix, findings: Sequence[Finding]) -> Fix:
        """What an R user's plan leaves to the shell is in its findings, not in its own actions."""
        firsts = (
            fix for finding in findings for fix in finding.fixes[:1] if plan.when != When.LAUNCH
        )
        parts = [
            *(fix for fix in firsts if fix.when == When.LAUNCH and fix.trial),
            self.rebuilt(plan),
        ]
        if not all(part.command for part in parts):
            return parts[-1]
        return plan._replace(command=combine([(part, self.snapshot) for part in parts]).command)


def _merged(judged: Report, saved: Report) -> Report:
    """Today's findings, with what only the saved trials could show."""
    revealed = [f for f in saved.findings if f.revealed and record_for(f.id)]
    waiting = [f for f in saved.findings if f not in revealed]
    findings = []
    for finding in judged.findings:
        same_id = [old for old in waiting if record_for(old.id) == record_for(finding.id)]
        actions = {fix.actions for fix in finding.fixes if fix.actions}
        # Wording may have changed since, so a finding is known by its id and by what it would do.
        old = max(same_id, key=lambda f: len(actions & {x.actions for x in f.fixes}), default=None)
        if old:
            waiting.remove(old)
        findings.append(_with_trials(finding, old) if old else finding)
    order = [finding.id for finding in saved.findings]
    if revealed:
        findings = sorted((*findings, *revealed), key=lambda f: [*order, f.id].index(f.id))
    return judged._replace(status=status_of(findings), findings=tuple(findings), plan=saved.plan)


def _with_trials(finding: Finding, old: Finding) -> Finding:
    tried = {fix.actions: fix for fix in old.fixes if fix.trial}
    fixes = [
        fix._replace(verified=result.verified, trial=result.trial)
        if (result := tried.pop(fix.actions, None))
        else fix
        for fix in finding.fixes
    ]
    unknown = (
        f._replace(summary=FILE_SAYS + f.summary.removeprefix(FILE_SAYS)) for f in tried.values()
    )
    return finding._replace(id=old.id, fixes=(*best_first(fixes), *unknown))
