"""The passes that reconcile hypotheses with what was seen, and with each other."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from jaxcheck.cuda.case import Case
from jaxcheck.model.catalog import catalog
from jaxcheck.model.kinds import Outcome, Severity, Stage
from jaxcheck.model.opening import imports_in
from jaxcheck.model.steps import COMPANIONS, WITH_KERAS, Step
from jaxcheck.records.hypothesis import Basis, Hypothesis

from . import symptoms
from .message_causes import readings, weigh_facts, with_quotes
from .switching import offer_switch

_GRAVITY = ("note", "warning", "error")


def in_order(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Named errors; then warnings and unexplained failures, in start-up order; then notes."""

    def key(found: Hypothesis) -> tuple[int, int, int]:
        tier = {"error": int(found.basis is Basis.SYMPTOM), "warning": 1, "note": 2}[found.severity]
        return tier, found.doubt, catalog()[found.id].rank

    return sorted(hypotheses, key=key)


def refute(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """What was seen to work outranks a prediction, unless that is about another machine."""

    def weighed(found: Hypothesis) -> Hypothesis:
        if found.about.target:
            return replace(found, breaks=(), device=None)
        if found.basis is Basis.SYMPTOM or found.severity == Severity.NOTE:
            return found
        if _session_refutes(case, found):
            proof = "This session is on the GPU, so this did no harm."
        elif _rehearsal_refutes(case, found):
            proof = "In jaxcheck's test run, this did no harm."
        else:
            return found
        return replace(found, severity=Severity.NOTE, evidence=(*found.evidence, proof), hint=None)

    return in_order(map(weighed, hypotheses))


def _session_refutes(case: Case, found: Hypothesis) -> bool:
    """It has shown that the framework starts on the GPU, and nothing about later steps."""
    only_at_start = found.breaks and set(found.breaks) <= {Step.PYTHON, Step.IMPORT, Step.BACKEND}
    return case.on_gpu_now and bool(found.device or only_at_start)


def _rehearsal_refutes(case: Case, found: Hypothesis) -> bool:
    seen = case.rehearsal
    if seen is None or not found.breaks:
        return False
    if case.settled:
        return False  # that rehearsal shows a restarted session, not this one
    off_target = case.wants_gpu and seen.platform != "gpu"
    passed = case.passed & {Step.IMPORT, *WITH_KERAS} if off_target else case.passed
    # These are skipped when there is nothing to run.
    optional = {Step.OPENING, Step.SETUP, *WITH_KERAS} if len(found.breaks) > 1 else set()
    failed = case.failure.name if case.failure else None
    return failed not in found.breaks and set(found.breaks) - optional <= passed


def drop_consequences(_: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """One cause, one finding. Whatever is hidden has one at least as grave left to stand for it."""
    kept = dict(enumerate(hypotheses))
    for index in reversed(list(kept)):
        effect = kept[index]
        for place, cause in kept.items():
            severity = max(cause.severity, effect.severity, key=_GRAVITY.index)
            # A suspect is confirmed by what follows from it.
            if _leads_to(cause, effect) and (cause.hint or severity == cause.severity):
                kept[place] = replace(cause, severity=severity)
                del kept[index]
                break
    return in_order(kept.values())


def _leads_to(cause: Hypothesis, effect: Hypothesis) -> bool:
    ours, theirs = set(cause.about.wheels), set(effect.about.wheels)
    other_library = ours and theirs and not ours & theirs
    # Only the installation is shared with a target.
    other_machine = effect.about.target and not cause.about.target and cause.stage != Stage.PACKAGES
    return (
        effect.id in cause.hides
        and cause.severity != Severity.NOTE
        and not (other_library or other_machine)
    )


def read_messages(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Add the causes that only a message names: of a pasted text, or of an unexplained failure."""
    failures = (found for found in hypotheses if found.basis is Basis.SYMPTOM)
    unexplained = [found for found in failures if not _cause_of(case, found, hypotheses)]
    return [*hypotheses, *readings(case, hypotheses, unexplained)]


def explain_failures(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Fold each failure that was seen into the first hypothesis that predicted it."""
    for symptom in [found for found in hypotheses if found.basis is Basis.SYMPTOM]:
        if cause := _cause_of(case, symptom, hypotheses):
            said = () if cause.about.choice else symptoms.what_it_said(case)
            if cause.severity not in ("error", symptom.severity):
                doing = symptoms.describe_step(case, symptom.breaks[0])
                said = (f"This is the likely cause of a failure during {doing}.", *said)
            evidence = tuple(dict.fromkeys((*cause.evidence, *symptoms.crash(case), *said)))
            explained = replace(cause, severity=symptom.severity, evidence=evidence)
            hypotheses = [explained if h is cause else h for h in hypotheses if h is not symptom]
    return hypotheses


def _cause_of(case: Case, symptom: Hypothesis, hypotheses: list[Hypothesis]) -> Hypothesis | None:
    step = symptom.breaks[0]
    causes = [h for h in hypotheses if h.basis is not Basis.SYMPTOM and step in h.breaks]
    if (
        case.failure
        and case.failure.name == step
        and case.failure.outcome in (Outcome.WRONG, Outcome.TIMEOUT)
    ):
        # Only an experiment can explain these, or a rule that predicts a slow start.
        waited = case.failure.detail if case.failure.outcome == Outcome.TIMEOUT else ""
        slow = [h for h in causes if h.hint and waited and h.hint.is_in(waited)]
        return next((h for h in causes if h.id == "variable-breaks-jax" or h in slow), None)
    certain = [h for h in causes if h.severity in ("error", symptom.severity)]
    named = [h for h in causes if h.hint and h.hint.is_in(case.output)]
    return next(iter([h for h in certain if h in named] or certain or named), None)


def excuse_companions(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """An image is checked before its work is known, and that may never use tf.data or keras-hub."""
    code = (case.snapshot.setup or "", *(case.session.opening if case.session else ()))
    if not case.later or imports_in("\n".join(code)) & {"keras_hub", "tensorflow"}:
        return hypotheses
    failed = {case.failure.name} if case.failure else set()

    def is_of_companions(found: Hypothesis) -> bool:
        steps = failed.intersection(found.breaks) or set(found.breaks)
        return found.severity == Severity.ERROR and bool(steps) and steps <= set(COMPANIONS)

    return [replace(h, severity=Severity.WARNING) if is_of_companions(h) else h for h in hypotheses]


def quote_sources(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    return in_order(with_quotes(case, found) for found in hypotheses)


PASSES = (
    refute,
    weigh_facts,
    drop_consequences,
    read_messages,
    explain_failures,
    excuse_companions,
    offer_switch,
    quote_sources,
)
