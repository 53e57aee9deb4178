"""The passes that reconcile hypotheses with what was seen, and with each other."""

from __future__ import annotations

from collections.abc import Iterable

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.test_run import crash, describe_step, what_it_said
from jaxcheck.model.kinds import Outcome, Severity, Stage
from jaxcheck.model.opening import imports_in
from jaxcheck.model.steps import COMPANION_MODULES, COMPANIONS, WITH_KERAS, Step
from jaxcheck.records.cause import Basis, Hypothesis

from .catalog import rank
from .message_causes import (
    corrections,
    from_messages,
    said_in_test_run,
    said_in_text,
    said_in_whole_run,
    weigh_facts,
    with_quotes,
)
from .switching import offer_switch

_GRAVITY = list(Severity)


def in_order(hypotheses: Iterable[Hypothesis]) -> list[Hypothesis]:
    """Named errors; then warnings and unexplained failures, in start-up order; then notes."""

    def key(found: Hypothesis) -> tuple[int, ...]:
        tier = 0 if found.severity == Severity.ERROR and found.basis is not Basis.SYMPTOM else 1
        when = (found.about.at or found.cause.at).value[0]
        return tier + (found.severity == Severity.NOTE), found.doubt, when, *rank(found.cause)

    return sorted(hypotheses, key=key)


def refute(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """What was seen to work outranks a prediction, unless that is about another machine."""

    def weighed(found: Hypothesis) -> Hypothesis:
        if found.about.target:
            return found._replace(breaks=(), device=None)
        if found.basis is Basis.SYMPTOM or found.severity == Severity.NOTE:
            return found
        if _session_refutes(case, found):
            proof = "This session is on the GPU, so this did no harm."
        elif _rehearsal_refutes(case, found):
            proof = "In jaxcheck's test run, this did no harm."
        else:
            return found
        return found._replace(severity=Severity.NOTE, evidence=(*found.evidence, proof), hint=None)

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
                kept[place] = cause._replace(severity=severity)
                del kept[index]
                break
    return in_order(kept.values())


def _leads_to(cause: Hypothesis, effect: Hypothesis) -> bool:
    ours, theirs = set(cause.about.wheels), set(effect.about.wheels)
    other_library = ours and theirs and not ours & theirs
    # Only the installation is shared with a target.
    other_machine = effect.about.target and not cause.about.target and cause.stage != Stage.PACKAGES
    return bool(
        {effect.id, effect.cause.stage} & {*cause.hides}
        and cause.severity != Severity.NOTE
        and not (other_library or other_machine)
    )


def read_messages(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Add the causes that only a message names: of a pasted text, or of an unexplained failure."""
    failures = (found for found in hypotheses if found.basis is Basis.SYMPTOM)
    unexplained = [found for found in failures if not _cause_of(case, found, hypotheses)]
    said = said_in_text(case) + said_in_whole_run(case)
    # After wrong numbers or a hang, whatever was printed before is no explanation.
    if unexplained and not _is_mute(case):
        said += said_in_test_run(case)
    return [*hypotheses, *from_messages(case, said, hypotheses)]


def _is_mute(case: Case) -> bool:
    return bool(case.failure and case.failure.outcome in (Outcome.WRONG, Outcome.TIMEOUT))


def explain_failures(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Fold each failure that was seen into the first hypothesis that predicted it."""
    for symptom in [found for found in hypotheses if found.basis is Basis.SYMPTOM]:
        if cause := _cause_of(case, symptom, hypotheses):
            said = (*what_it_said(case), *corrections(case, said_in_test_run(case)))
            said = () if cause.about.choice else said
            if cause.severity not in ("error", symptom.severity):
                doing = describe_step(case, symptom.breaks[0])
                said = (f"This is the likely cause of a failure during {doing}.", *said)
            evidence = tuple(dict.fromkeys((*cause.evidence, *crash(case), *said)))
            explained = cause._replace(severity=symptom.severity, evidence=evidence)
            hypotheses = [explained if h is cause else h for h in hypotheses if h is not symptom]
    return hypotheses


def _cause_of(case: Case, symptom: Hypothesis, hypotheses: list[Hypothesis]) -> Hypothesis | None:
    step = symptom.breaks[0]
    causes = [h for h in hypotheses if h.basis is not Basis.SYMPTOM and step in h.breaks]
    if case.failure and case.failure.name == step and _is_mute(case):
        # Only an experiment can explain these, or a cause of a slow start.
        waited = case.failure.outcome == Outcome.TIMEOUT
        shown = (h for h in causes if h.basis is Basis.EXPERIMENT or (waited and h.about.slowness))
        return next(shown, None)
    certain = [h for h in causes if h.severity in ("error", symptom.severity)]
    named = [h for h in causes if h.is_hinted_in(case.output)]
    return next(iter([h for h in certain if h in named] or certain or named), None)


def excuse_companions(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """An image is checked before its work is known, and that may never use tf.data or keras-hub."""
    code = (case.snapshot.setup or "", *(case.session.opening if case.session else ()))
    if not case.later or imports_in("\n".join(code)) & COMPANION_MODULES:
        return hypotheses
    failed = {case.failure.name} if case.failure else set()

    def is_of_companions(found: Hypothesis) -> bool:
        steps = failed.intersection(found.breaks) or set(found.breaks)
        return found.severity == Severity.ERROR and bool(steps) and steps <= set(COMPANIONS)

    return [h._replace(severity=Severity.WARNING) if is_of_companions(h) else h for h in hypotheses]


def soften_doubtful(_: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    doubtful = {name for found in hypotheses for name in found.softens}

    def softened(found: Hypothesis) -> Hypothesis:
        if found.id not in doubtful or found.severity != Severity.ERROR:
            return found
        doubt = "That does no harm if the line that could not be followed chooses otherwise."
        return found._replace(severity=Severity.WARNING, evidence=(*found.evidence, doubt))

    return list(map(softened, hypotheses))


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
    soften_doubtful,
    quote_sources,
)


def reconciled(case: Case, tested: Iterable[Hypothesis]) -> list[Hypothesis]:
    standing = list(tested)
    for reconcile in PASSES:
        standing = reconcile(case, standing)
    return standing
