"""Finds, by experiment, the fewest packages whose change removes a failure."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence

from jaxcheck.collect.machine import collect
from jaxcheck.fixes.enact import restarted
from jaxcheck.frameworks.common.suspects import suspects
from jaxcheck.frameworks.common.test_run import describe_step
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.judging import judge
from jaxcheck.model.drift import Trace
from jaxcheck.model.errors import InstallError
from jaxcheck.model.kinds import Stage
from jaxcheck.model.report import Report
from jaxcheck.model.requirements import parse
from jaxcheck.model.steps import RUNNING
from jaxcheck.model.subject import Subject
from jaxcheck.records.remedies import options_in
from jaxcheck.records.wording import listed
from jaxcheck.system.halving import OutOfTrialsError, smallest_that

from .candidates import Candidate, Candidates
from .dialogue import Dialogue
from .installing import InstallerError
from .stand_in import StandIn, Versions

MOST_TRIALS, MOST_MINUTES = 25, 20
TRIED_ALONE = 2  # of the suspects, before all of a candidate
_OF_PACKAGES = (Stage.PACKAGES, Stage.LIBRARIES, Stage.KERAS)


class _UnfitError(Exception):
    """The change would take from another package what it asks for."""


class Search:
    def __init__(
        self,
        subject: Subject,
        report: Report,
        trace: Trace,
        advised: Sequence[str],  # by a record that knows the cause
        stand_in: StandIn,
        dialogue: Dialogue,
    ) -> None:
        self.case, self.report, self.dialogue = case_of(report.snapshot), report, dialogue
        self.stand_in, self.real = stand_in, stand_in.real
        real, uv = stand_in.real, stand_in.uv
        self.children = uv.runner.children
        self.subject = _in(self.stand_in.python, subject)
        self.candidates = Candidates(self.case, trace, real, uv)
        self.suspects = suspects(self.case, trace)
        self.damaged = {s.name: trace.version(s.name) for s in self.suspects if s.is_damaged}
        named = [need.name for need in map(parse, advised) if need]
        self.likeliest = [*named, *(suspect.name for suspect in self.suspects)][:TRIED_ALONE]
        self.nearest = [*named, *(s.name for s in self.suspects), *trace.used, *trace.path]
        guesses = (s.guess.values for s in self.suspects if s.guess and not s.is_damaged)
        self.advised = advised
        self.guesses = [[v for v in values if not options_in([v])] for values in guesses][:2]
        self.unmet_before = {(one.by, one.name) for one in real.unmet(real.listed)}
        self.results: dict[frozenset[tuple[str, str]], bool] = {}
        self.deadline = time.monotonic() + 60 * MOST_MINUTES

    def run(self) -> Versions:
        tried, stopped = [], ""
        try:
            if self._works({}, "nothing changed"):
                raise InstallError(
                    "A copy of the environment works as it is, so no version is at fault. "
                    "Nothing was changed."
                )
            if self.damaged and self._works(self.damaged, "installed again"):
                return self.damaged
            for candidate in self.candidates.every(self.advised, self.guesses):
                tried.append(candidate.label + ("" if candidate.versions else ": no solution"))
                if self._holds_a_cure(candidate):
                    break
        except OutOfTrialsError:
            stopped = f" It stopped at its limit of {MOST_TRIALS} trials or {MOST_MINUTES} minutes."
        if fewest := self._fewest():
            return fewest
        raise InstallError(
            f"No versions that jaxcheck tried work, and nothing was changed.{stopped} It tried the "
            "packages:",
            *(f"    {label}" for label in tried),
        )

    def _holds_a_cure(self, candidate: Candidate) -> bool:
        def cures(names: Iterable[str]) -> bool:
            try:
                change = self._with_what_must_follow(names, candidate)
            except (_UnfitError, InstallerError) as error:
                self.dialogue.say(
                    f"  Not tried, {candidate.label}: {error.args[0]}", *error.args[1:]
                )
                return False
            return self._works(change, candidate.label)

        versions, real = candidate.versions, self.real
        differing = [name for name in versions if versions[name] != real.version(name)]
        # What is not installed comes only where the failure, or another package, asks for it.
        asked = {*real.listed, *self.nearest, *(name for _, name in self.unmet_before)}
        due = [name for name in differing if name in asked]
        alone = [[name] for name in self.likeliest if name in due]
        if not any(cures(names) for names in (*alone, due) if names):
            return False
        if others := [name for name in self._fewest() if name not in self.damaged]:
            smallest_that(sorted(others, key=self._rank), cures)
        return True

    def _fewest(self) -> Versions:
        cures = [dict(sorted(change)) for change, works in self.results.items() if works]
        return min(cures, key=len, default={})

    def _rank(self, name: str) -> tuple[bool, int]:
        """Halving keeps those that come first."""
        place = self.nearest.index(name) if name in self.nearest else len(self.nearest)
        return name in self.candidates.frameworks, place

    def _with_what_must_follow(self, names: Iterable[str], candidate: Candidate) -> Versions:
        """So that no requirement that is met today is left unmet."""
        change = {**self.damaged, **{name: candidate.versions[name] for name in names}}
        self.stand_in.clear()
        while True:
            after = self.stand_in.install(change)
            new = (u for u in after.unmet(after.listed) if (u.by, u.name) not in self.unmet_before)
            more = {}
            for unmet in new:
                other = unmet.name if unmet.name not in change else unmet.by
                version = None if other in change else candidate.version_for(other)
                if version and version != self.real.version(other):
                    more[other] = version
                elif other not in change:
                    raise _UnfitError(f"{unmet.by} would lack {unmet.name}{unmet.specifier}.")
            if not more:
                return change
            change.update(more)

    def _works(self, change: Versions, label: str) -> bool:
        key = frozenset(change.items())
        if key in self.results:
            return self.results[key]
        if len(self.results) >= MOST_TRIALS or time.monotonic() > self.deadline:
            raise OutOfTrialsError
        trial, stand_in = f"Trial {len(self.results) + 1}", self.stand_in
        stand_in.clear()
        stand_in.install(change)
        stand_in.link_all_but(change)
        snapshot = collect(
            self.subject,
            self.case.options,
            self.children,
            lambda step: self.dialogue.progress(f"{trial.lower()}: {step}"),
            self.case.backend,
        )
        trouble = trouble_in(judge(snapshot), self.report)
        what = listed((f"{name} {version}" for name, version in change.items()), 3)
        self.dialogue.say(f"  {trial}, {label}{f': {what}' if what else ''}: {trouble or 'works'}")
        self.results[key] = trouble is None
        return trouble is None


def _in(python: str, subject: Subject) -> Subject:
    """Without bytecode, which would be written through the links."""
    subject = restarted(subject).relaunched({"PYTHONDONTWRITEBYTECODE": "1"})
    session = subject.session and subject.session._replace(chosen=python)
    return subject._replace(python=python, session=session, run_seconds=None)


def trouble_in(after: Report, before: Report) -> str | None:
    """None if the failure has gone. A fault of the machine that lay beneath it may remain."""
    now, failed = case_of(after.snapshot), case_of(before.snapshot).failure
    if now.rehearsal is None:
        return f"{now.label} cannot be started"
    failure, trace = now.failure, after.snapshot.trace
    is_same = failed and failure and failed[:2] == failure[:2]
    if failure and (trace or is_same or failure.name not in RUNNING):
        return f"{describe_step(now, failure.name)} fails"
    if trace:
        return "the script's line fails"
    known = {finding.id for finding in before.findings}
    new = (f for f in after.serious if f.stage in _OF_PACKAGES and f.id not in known)
    return next((finding.title for finding in new), None)
