"""Try each fix on a copy of the Subject, and keep going through the causes that lie beneath."""

from __future__ import annotations

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from jaxcheck.collect.machine import collect
from jaxcheck.collect.rehearsal import aim_of, rehearse
from jaxcheck.collect.variables import trace_culprits
from jaxcheck.fixes.commands import with_commands
from jaxcheck.fixes.enact import backend_selected, can_try, enact
from jaxcheck.fixes.plan import combine
from jaxcheck.frameworks.common.test_run import describe_step
from jaxcheck.frameworks.table import case_of, is_read_by
from jaxcheck.judge.judging import Judgement, weigh
from jaxcheck.model.fix import ON_SCRIPT, Fix, When
from jaxcheck.model.kinds import Outcome, Setter, Severity, Stage, State
from jaxcheck.model.opening import after_restart
from jaxcheck.model.report import Finding, Report, as_note, status_of
from jaxcheck.model.snapshot import Snapshot
from jaxcheck.model.steps import OPERATIONS, RUNNING, Step
from jaxcheck.model.subject import Subject
from jaxcheck.model.variables import FRACTION, NEW_FRACTION, PREALLOCATE
from jaxcheck.records.cause import Basis, Hypothesis
from jaxcheck.records.remedies import best_first
from jaxcheck.system.children import Children
from jaxcheck.system.halving import OutOfTrialsError

from .bisect import bisect_variables, package_at_fault
from .default import with_default

TRIAL_LIMIT = 40

Key = tuple[str, str]


class Attempt(NamedTuple):
    fix: Fix
    cause: Hypothesis
    before: Report
    after: Judgement
    cleared: bool  # the cause is gone, and no stage that passed now fails


def _key(finding: Finding | Hypothesis) -> Key:
    return (
        finding.id,
        finding.title if finding.would_be or finding.severity != Severity.NOTE else "",
    )


def _revealed(finding: Finding) -> Finding:
    evidence = (*finding.evidence, "This shows once the fixes above are applied.")
    details = (*finding.detail_evidence, len(finding.evidence))
    return finding._replace(evidence=evidence, detail_evidence=details, revealed=True)


def spelt(judgement: Judgement) -> Judgement:
    return judgement._replace(report=with_commands(judgement.report))


def _passes(snapshot: Snapshot, step: Step) -> bool:
    case = case_of(snapshot)
    step = Step.BACKEND if snapshot.script and step == Step.SETUP else step  # which has no end
    return step in case.passed and not (step == Step.BACKEND and case.fell_back)


def _failed_step(snapshot: Snapshot) -> Step | None:
    case = case_of(snapshot)
    if case.failure:
        return case.failure.name
    locked_out = case.started.platform == "cpu" and case.wants_gpu
    return Step.BACKEND if case.fell_back or locked_out else None if case.rehearsal else Step.IMPORT


def _opened_again(subject: Subject, before: Snapshot) -> Subject:
    """A script is run again from its top, so what keras3 has set in this session is set again."""
    session, fraction = subject.session, case_of(before).variable(FRACTION)
    by_keras3 = fraction and any(origin.kind == Setter.KERAS3 for origin in fraction.origins)
    if session is None or session.opening or session.locks or not by_keras3:
        return subject
    lines = after_restart(session, subject.env.get("KERAS_BACKEND")).lines()
    return subject._replace(session=session._replace(opening=lines))


class Trials:
    def __init__(
        self,
        subject: Subject,
        first: Judgement,
        children: Children,
        progress: Callable[[str], None],
    ) -> None:
        self.subject = subject
        self.children = children
        self.progress = progress
        self.current, self.hypotheses = first
        self.original = self.current
        self.count = 0
        self.findings: dict[Key, Finding] = {}
        self.attempts: dict[Key, list[Attempt]] = {}
        self.adopted: list[Attempt] = []

    def run(self) -> Report:
        self._go_through(lambda finding: finding.is_to_be_fixed)
        report = self._report()
        return report._replace(findings=(*report.findings, *self._behind_ignored()))

    def _go_through(self, is_due: Callable[[Finding], bool]) -> None:
        with contextlib.suppress(OutOfTrialsError):
            while self._advance(is_due):
                pass

    def _behind_ignored(self) -> list[Finding]:
        """What an ignored cause keeps from showing is no fault while that stays, so a note."""
        if not any(finding.ignored_by for finding in self.current.findings):
            return []
        known = {finding.id for finding in self.findings.values()}
        self._go_through(lambda finding: bool(finding.ignored_by) or finding.is_to_be_fixed)
        new = (finding for finding in self.findings.values() if finding.id not in known)
        when = "but only once the ignored cause is gone"
        return [finding if finding.would_be else as_note(finding, when) for finding in new]

    def _report(self) -> Report:
        findings = [self._with_results(key, finding) for key, finding in self.findings.items()]
        findings.sort(key=lambda finding: finding.severity == Severity.NOTE)
        report = self.original
        plan = None
        edits_script = any(attempt.fix.actions[0].kind in ON_SCRIPT for attempt in self.adopted)
        if self.adopted[1:] and not edits_script:  # a plan is pasted and applied as one
            verified = all(self._verified(attempt) for attempt in self.adopted) or None
            plan = combine([(attempt.fix, attempt.before.snapshot) for attempt in self.adopted])
            trial = f"Tried together: {_outcome(self.current)}."
            plan = plan._replace(verified=verified, trial=trial)
        limit = f" jaxcheck stopped looking after {TRIAL_LIMIT} test runs."
        summary = report.summary + (limit if self.count >= TRIAL_LIMIT else "")
        return report._replace(
            status=status_of(findings), summary=summary, findings=tuple(findings), plan=plan
        )

    def _spend(self, what: str) -> Callable[[str], None]:
        if self.count >= TRIAL_LIMIT:
            raise OutOfTrialsError
        self.count += 1
        label = f"{what} (test run {self.count + 1})"  # the first had no change
        return lambda step: self.progress(f"{label}: {step}")

    def _advance(self, is_due: Callable[[Finding], bool]) -> bool:
        """Take one more cause out of the way, or say that nothing is left to try."""
        self._note_findings()
        for finding, cause in zip(self.current.findings, self.hypotheses):
            key = _key(finding)
            if not is_due(finding) or key in self.attempts:
                continue
            self.attempts[key] = []
            fixes = [fix for fix in finding.fixes if can_try(fix, self.subject)]
            for fix in fixes:
                has_winner = any(attempt.cleared for attempt in self.attempts[key])
                self.attempts[key].append(self._try(cause, fix, is_spare=has_winner))
            if winner := next((attempt for attempt in self.attempts[key] if attempt.cleared), None):
                self.adopted.append(winner)
                self.subject = enact(winner.fix, self.subject)
                self.current, self.hypotheses = winner.after
                return True
        return self._bisect()

    def _note_findings(self) -> None:
        for finding in self.current.findings:
            is_news = finding.would_be and finding.id not in (name for name, _ in self.findings)
            key = _key(finding)
            stale = self.adopted and finding.severity == Severity.NOTE and not is_news
            if key not in self.findings and not stale:
                is_new = key not in map(_key, self.original.findings)
                self.findings[key] = _revealed(finding) if is_new else finding

    def _try(self, finding: Hypothesis, fix: Fix, is_spare: bool) -> Attempt:
        """The fix that is kept must run to the end, to show what lies beneath. A spare need not."""
        before = self.current
        subject = enact(fix, _opened_again(self.subject, before.snapshot))
        step = _failed_step(before.snapshot)
        if (
            is_spare
            and step in RUNNING
            and step in finding.breaks
            and finding.severity == Severity.ERROR
        ):
            subject = subject._replace(last_step=step)
        same_python = subject.python == self.subject.python  # another may have other frameworks
        backend = backend_selected(fix) or (before.backend if same_python else None)
        snapshot = self._collect(subject, backend)
        judgement = spelt(weigh(snapshot))
        after = judgement.report
        if finding.basis is Basis.EXPERIMENT:
            remains = not _passes(snapshot, finding.breaks[0])
        else:
            # The same fault under another name is no cure: memory that is still overcommitted.
            new = {_key(f) for f in after.serious if f.stage == finding.stage}
            old = {_key(f) for f in before.findings}
            remains = _key(finding) in new or (finding.stage == Stage.MEMORY and bool(new - old))
        passed = {stage.name for stage in before.stages if stage.status == State.PASSED}
        is_another = (before.snapshot.python, before.backend) != (snapshot.python, after.backend)
        if case_of(before.snapshot).fell_back or is_another:
            passed &= {"session", "python"}  # the rest was never put to the test
        broke = any(stage.name in passed and stage.status == State.FAILED for stage in after.stages)
        return Attempt(fix, finding, before, judgement, not remains and not broke)

    def _collect(self, subject: Subject, backend: str | None) -> Snapshot:
        last, session = self.current.snapshot, self.subject.session
        if (
            last.default
            and session
            and subject == self.subject._replace(session=session._replace(assumes=False))
        ):
            # The fix is the very lines that were assumed, and so have just been rehearsed.
            return last._replace(session=subject.session, default=None)
        progress = self._spend("trying a fix")
        snapshot = collect(subject, last.options, self.children, progress, backend)
        return with_default(snapshot, subject, self.children, progress)

    def _bisect(self) -> bool:
        snapshot = self.current.snapshot
        step = _failed_step(snapshot)
        # A message names a cause, but not the variable that may lie behind it.
        open_causes = (h for h in self.hypotheses if h.basis in (Basis.SYMPTOM, Basis.MESSAGE))
        symptom = next((h for h in open_causes if not h.device), None)
        failure = case_of(snapshot).failure
        slow = failure and failure.outcome == Outcome.TIMEOUT  # each trial would wait as long again
        if symptom is None or step is None or slow or snapshot.bisection:
            return False
        aim = aim_of(snapshot)
        is_in_lines = snapshot.script and step in (Step.OPENING, Step.SETUP, Step.IMPORT)

        def still_fails(subject: Subject) -> bool:
            progress = self._spend("looking for the cause")
            subject = subject._replace(last_step=Step.BACKEND if is_in_lines else step)
            seen = rehearse(subject, snapshot.options, aim, self.children, progress).rehearsal
            return not _passes(snapshot._replace(rehearsal=seen), subject.last_step or step)

        script, crashed = snapshot.script, failure and failure.outcome == Outcome.CRASHED
        clash = package_at_fault(self.subject, still_fails) if crashed else None
        if script and clash:
            known = snapshot._replace(script=script._replace(clash=clash))
        else:
            bisection = bisect_variables(self.subject, still_fails)
            names = [culprit.name for culprit in bisection.culprits if bisection.complete]
            variables = trace_culprits(self.subject, snapshot, names)
            known = snapshot._replace(bisection=bisection, variables=variables)
        self.findings.pop(_key(symptom), None)
        self.current, self.hypotheses = spelt(weigh(known))
        if not self.adopted:
            self.original = self.current
            self.findings = {_key(finding): finding for finding in self.current.findings}
        elif step == _failed_step(self.original.snapshot) and all(
            attempt.cause.severity != Severity.ERROR for attempt in self.adopted
        ):
            # It failed so from the start, and its cause leads the warnings that were tried first.
            causes = (
                finding
                for finding, cause in zip(self.current.findings, self.hypotheses)
                if cause.basis is Basis.EXPERIMENT
            )
            self.findings = {**{_key(cause): cause for cause in causes}, **self.findings}
        return True

    def _verified(self, attempt: Attempt) -> bool | None:
        """None: the cause went away, but no rehearsal got past the failure to prove it."""
        if not attempt.cleared:
            return False
        step, cause = _failed_step(attempt.before.snapshot), attempt.cause
        if (
            step is None
            or cause.severity != Severity.ERROR
            or (cause.breaks and step not in cause.breaks)
        ):
            step = Step.KERAS if cause.stage == Stage.KERAS else Step.BACKEND
        ends = [attempt.after.report, *([self.current] if attempt in self.adopted else [])]
        accepts_cpu = any(f.would_be == Severity.ERROR for f in attempt.before.findings)
        if accepts_cpu and cause.severity != Severity.ERROR:
            return any(step in case_of(report.snapshot).passed for report in ends) or None
        return any(_passes(report.snapshot, step) for report in ends) or None

    def _with_results(self, key: Key, finding: Finding) -> Finding:
        results = {attempt.fix.actions: attempt for attempt in self.attempts.get(key, ())}
        fixes = []
        for fix in finding.fixes:
            if attempt := results.get(fix.actions):
                trial = self._account(finding, attempt)
                fix = attempt.fix._replace(verified=self._verified(attempt), trial=trial)
            fixes.append(fix)
        return finding._replace(fixes=best_first(fixes))

    def _account(self, finding: Finding, attempt: Attempt) -> str:
        step = _failed_step(attempt.before.snapshot)
        after = attempt.after.report
        later = (
            attempt in self.adopted[:-1] and step is not None and not _passes(after.snapshot, step)
        )
        report = self.current if later else after
        how = " with the other fixes" if later or attempt.before is not self.original else ""
        how += " in a restarted R" if attempt.fix.when != When.NOW else ""
        account = f"Tried{how}: {_outcome(report)}."
        case = case_of(after.snapshot)
        if finding.stage == Stage.MEMORY and attempt.cleared and is_read_by(FRACTION, case.backend):
            values = [
                f"{n}={case.value(n)}"
                for n in (FRACTION, NEW_FRACTION, PREALLOCATE)
                if case.value(n)
            ]
            account += (
                f" It started with {', '.join(values) or 'the default settings'}. That the memory "
                "is then enough is calculated: a test run never reserves it."
            )
        return account


def _outcome(report: Report) -> str:
    case = case_of(report.snapshot)
    seen, failure = case.rehearsal, case.failure
    if seen is None:
        return f"{case.label} could still not be started"
    if seen.platform is None:
        return f"it stops at {describe_step(case, failure.name if failure else Step.BACKEND)}"
    started = f"{case.label} then starts on the {seen.platform.upper()}"
    if failure:
        return f"{started}, and gets as far as {describe_step(case, failure.name)}"
    return f"{started} and computes correctly" if set(OPERATIONS) <= case.passed else started
