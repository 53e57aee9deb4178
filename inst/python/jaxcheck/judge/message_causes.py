"""Causes that only a message points to. The facts, where there are any, have had their say."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.failures import UnexplainedError
from jaxcheck.frameworks.common.noise import HarmlessMessage
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.script import Message
from jaxcheck.model.snapshot import Failure
from jaxcheck.model.steps import FROM_BACKEND, Step
from jaxcheck.records.cause import AFTER_CAUSES, Basis, Cause, Hypothesis
from jaxcheck.records.matching import find_messages
from jaxcheck.records.messages import LAST_RESORT, OF_A_GPU, Mention, Said, Vague
from jaxcheck.records.wording import Detail
from jaxcheck.scripts.own_code import in_own_code

from .catalog import causes_of, known_messages


def bearing_on(backend: str, messages: Iterable[Message]) -> list[Said]:
    """What TensorFlow says of its GPU is of no account in a process that computes with JAX."""
    known = ((known_messages().get(message.kind), message) for message in messages)
    return [Said(one, message) for one, message in known if one and (one.by or backend) == backend]


def said_in_text(case: Case) -> list[Said]:
    return bearing_on(case.backend, case.log.messages)


def said_in_test_run(case: Case) -> list[Said]:
    found = find_messages(case.output.splitlines(), known_messages().values())
    return bearing_on(case.backend, found)


def said_in_whole_run(case: Case) -> list[Said]:
    run = case.snapshot.script.run if case.snapshot.script else None
    return bearing_on(case.backend, run.messages if run else ())


def device_shown(said: Sequence[Said]) -> Device | None:
    """Where the last of these that tells has the framework running."""
    return next((one.known.shows for one in reversed(said) if one.known.shows), None)


def _is_clue(known: Mention) -> bool:
    return (known.vague or 0) >= Vague.HINT


def weigh_facts(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """In a text, what only keeps the framework off the GPU does not explain some other error."""
    if case.shows_absence:
        return hypotheses
    said, failure = said_in_text(case), case.log.failure
    allowed = {cause for known, _ in said if _is_error(known) for cause in causes_of(known.kind)}
    if case.is_own_error:
        return list(filter(None, (_beside_own_error(case, h, said) for h in hypotheses)))
    on_cpu, other_trouble = device_shown(said) == Device.CPU, case.log.failure or allowed

    def weighed(found: Hypothesis) -> Hypothesis | None:
        cause = found.cause
        if not _holds_for(case, cause):
            return None
        if failure and failure.installing and found.severity == Severity.ERROR and found.breaks:
            return _set_aside(found)  # it comes later
        # What the driver itself has said is an error of the text, and no mere circumstance.
        is_said = found.stage == Stage.DRIVER and not cause.is_setting
        is_circumstance = found.device == Device.CPU and not is_said
        if found.severity != Severity.ERROR or not (is_circumstance or cause.of_system):
            return found
        if any(other is cause or other.loses_gpu for other in allowed):
            return found
        if cause.of_system and not on_cpu and (other_trouble or not cause.loses_gpu):
            return None
        if other_trouble:
            return found._replace(
                severity=Severity.WARNING if on_cpu else Severity.NOTE, doubt=AFTER_CAUSES
            )
        if cause.of_system and not case.log.mentions_gpu:
            return None
        return found

    return list(filter(None, map(weighed, hypotheses)))


def _beside_own_error(case: Case, found: Hypothesis, said: Sequence[Said]) -> Hypothesis | None:
    """A fault of the session is the cause if the error points to it. Any other comes second."""
    failure, is_error = case.log.failure, found.severity == Severity.ERROR
    if failure is None or found.severity == Severity.NOTE or not _holds_for(case, found.cause):
        return None
    named = (
        one for one in said if _is_error(one.known) and not (one.known.vague and failure.blame)
    )
    if any(found.cause in causes_of(one.known.kind) for one in named):
        return found._replace(severity=Severity.ERROR)
    of_cuda = found.stage in (Stage.DRIVER, Stage.LIBRARIES) and _may_be_of_cuda(failure)
    if is_error and not failure.blame and (of_cuda or found.is_hinted_in(failure.line)):
        return found
    is_in_use = not case.locks or case.locks.keras_backend in (None, case.backend)
    return _set_aside(found) if is_error and is_in_use and failure.blame != "r" else None


def _holds_for(case: Case, cause: Cause) -> bool:
    """R's own torch shares the driver with Python's, and none of its packages."""
    is_shared = cause.without_python or (cause.stage == Stage.DRIVER and cause.needs_root)
    return is_shared or not case.log.of_r_torch


def _is_error(known: Mention) -> bool:
    return known.severity == Severity.ERROR and not _is_clue(known)


def from_messages(
    case: Case, said: Sequence[Said], findings: Sequence[Hypothesis]
) -> list[Hypothesis]:
    serious = [finding for finding in findings if finding.severity != Severity.NOTE]
    taken = {finding.id for finding in serious}
    found: list[Hypothesis] = []
    precise = [one for one in said if not one.known.vague]
    for one in sorted(precise, key=lambda one: len(causes_of(one.known.kind))):
        causes = _causes(case, one, said)
        is_foreseen = not case.shows_absence and any(
            h.severity == Severity.ERROR and h.is_hinted_in(one.message.line) for h in findings
        )
        if not is_foreseen and not any(c.id in taken or c.akin in taken for c in causes):
            found += _hypotheses(case, one, causes)
            taken.update(cause.id for cause in causes)
    failure = case.log.failure
    warned = (one.message for one in precise if one.known.severity == Severity.WARNING)
    is_explained = failure and any(_is_same_line(failure, message) for message in warned)
    if failure and failure.fatal and not _may_be_of_cuda(failure):
        falls = (one.known.kind for one in precise if one.known.shows == Device.CPU)
        quiet = {cause for kind in falls for cause in causes_of(kind)}
        found = [_set_aside(h) if h.cause in quiet else h for h in found]
    if is_explained or any(h.severity == Severity.ERROR for h in (*findings, *found)):
        return found
    # Packages that do not fit each other can refuse sound code too.
    is_sure = case.is_own_error and all(h.device == Device.CPU for h in serious)
    found += [h for h in _from_vague(case, said, is_sure) if h.id not in taken]
    is_clean = all(h.severity == Severity.NOTE for h in (*findings, *found))
    if is_clean and case.log.complaint and device_shown(said) != Device.GPU:
        complaint = Failure(case.log.complaint, Stage.COMPUTE, fatal=False)
        found.append(UnexplainedError().of(case, complaint).worded(case))
    return found


def _may_be_of_cuda(failure: Failure) -> bool:
    """Else a fall to the CPU does not explain it."""
    return bool(OF_A_GPU.search(failure.line) or re.search("Failed to (import|load)", failure.line))


def _set_aside(found: Hypothesis) -> Hypothesis:
    return found._replace(severity=Severity.WARNING, doubt=found.doubt + AFTER_CAUSES)


def _is_same_line(failure: Failure, message: Message) -> bool:
    """Either may have been cut short, or wrapped."""
    one, other = ("".join(text.split()) for text in (failure.line, message.line))
    return one[-30:] in other or other[-30:] in one


def _from_vague(case: Case, said: Sequence[Said], is_sure: bool) -> list[Hypothesis]:
    vague = [one for one in said if one.known.vague and _causes(case, one, said)]
    harmless = HarmlessMessage.messages()
    vague = [
        one
        for one in vague
        if one.known.vague != Vague.PLACE or not find_messages([one.message.line], harmless)
    ]
    if device_shown(said) == Device.GPU:  # a fall to the CPU before that is past
        vague = [one for one in vague if one.known.shows != Device.CPU]
    best = min(vague, key=lambda one: one.known.vague or 0, default=None)
    found = _hypotheses(case, best, _causes(case, best, said)) if best else []
    failure = case.log.failure
    is_said = failure and best and find_messages([failure.line], [best.known])
    if not failure or is_said or (best and not _is_clue(best.known)):
        return found
    if best and _is_same_line(failure, best.message):
        return found
    if failure.blame:
        return [in_own_code(case, failure, is_sure).worded(case), *map(_set_aside, found)]
    unexplained = UnexplainedError().of(case, failure).worded(case)
    if not failure.fatal and found:
        return [*found, unexplained]
    return [unexplained, *map(_set_aside, found)]


def _is_proof(case: Case, said: Said, cause: Cause) -> bool:
    """In a rehearsal the facts have settled every guess."""
    if said in said_in_whole_run(case):  # but no rehearsal runs out of memory
        is_open = cause.stage == Stage.MEMORY and not said.known.vague
        return said.known.severity == Severity.ERROR and (is_open or not said.is_guess)
    # Any package may print what, before Python has started, only reticulate could.
    early = case.failure and case.failure.name in (Step.OPENING, Step.PYTHON)
    fits = cause.stage != Stage.SESSION or (
        case.session and (early or Step.BACKEND in cause.breaks)
    )
    return bool(fits and not said.is_guess and said.known.severity == Severity.ERROR)


def _is_allowed(case: Case, said: Said, cause: Cause) -> bool:
    fits = _holds_for(case, cause) and (case.on_linux or not cause.only_on_linux)
    return fits and bool(cause.allows(case, said))


def _causes(case: Case, said: Said, beside: Sequence[Said]) -> list[Cause]:
    known, places = said.known, causes_of(said.known.kind)
    causes = [cause for cause in places if _is_allowed(case, said, cause)]
    if case.shows_absence:
        return [cause for cause in causes if _is_proof(case, said, cause)]
    is_moot = known.vague and not case.wants_gpu and any(cause.loses_gpu for cause in places)
    if is_moot or any(other.known.kind in known.unless for other in beside):
        return []
    causes = [cause for cause in causes if places[cause] < LAST_RESORT] or causes
    causes = [cause for cause in causes if cause.is_settled(case)] or causes
    return sorted(causes, key=lambda cause: not cause.is_likely(case))


def _hypotheses(case: Case, said: Said, causes: Sequence[Cause]) -> list[Hypothesis]:
    is_guess = said.is_guess and not any(cause.is_settled(case) for cause in causes)
    known, hedged, hypotheses = said.known, is_guess or len(causes) > 1, []
    quote = f"The {case.source} says: {said.message.line}"
    for place, cause in enumerate(causes):
        is_own, slots = isinstance(cause, known.record), said.slots(case)
        slots = slots if is_own else {name: slots[name] for name in slots if name != "title"}
        slots = {**{n: v for n, v in slots.items() if v}, **cause.slots_from(case, said)}
        is_told = case.is_own_error and "title" in slots  # more exactly than its record can
        meaning = Detail(cause.meaning) if is_told else cause.meaning
        found = cause.found(quote, meaning)._replace(slots=slots).worded(case)
        check = known.check if is_own and known.check else cause.check
        checks = [check.fix(case, "".join(said.message.values[:1]))] if is_guess else []
        hedge = f"{'Possibly' if place else 'Probably'}: " if hedged else ""
        hypotheses.append(
            found._replace(
                title=hedge + found.title,
                severity=Severity.WARNING if place else known.severity,
                fixes=(*checks, *found.fixes),
                breaks=(case.failure.name,) if case.failure else FROM_BACKEND,
                device=None,
                basis=Basis.MESSAGE,
                doubt=place + 1 if hedged else 0,
            )
        )
    return hypotheses


def corrections(case: Case, said: Sequence[Said]) -> Iterator[str]:
    """Where a machine's own words blame something that the facts rule out."""
    for one in (one for one in said if one.known.misleads):
        if not _is_allowed(case, one, one.known.record()):
            yield one.known.misleads


def with_quotes(case: Case, finding: Hypothesis) -> Hypothesis:
    """Add the pasted lines that a finding rests on, and say where their own words mislead."""
    if case.shows_absence or (case.session and case.session.shortage):  # which it has quoted
        return finding
    words = " ".join((finding.title, *finding.evidence[: 1 if finding.doubt else None]))
    lines = [quote.line for quote in case.log.quotes if quote.key in words]
    said = said_in_text(case)
    own = [one for one in said if finding.cause in causes_of(one.known.kind)]
    lines += [] if finding.doubt else [one.message.line for one in own]
    evidence = [*finding.evidence, *(f"The {case.source} says: {line}" for line in lines[:8])]
    evidence += corrections(case, said) if finding.severity == Severity.ERROR else ()
    evidence += (one.known.remark for one in own if one.known.remark)
    return finding._replace(evidence=tuple(dict.fromkeys(evidence)))
