"""Causes that only a message points to. The facts, where there are any, have had their say."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from jaxcheck.cuda.case import Case
from jaxcheck.model.backends import CPU_ONLY
from jaxcheck.model.catalog import catalog
from jaxcheck.model.kinds import Device, Outcome, Severity, Stage
from jaxcheck.model.snapshot import Failure, Message
from jaxcheck.model.steps import FROM_BACKEND, Step
from jaxcheck.records.hypothesis import About, Basis, Hypothesis, propose
from jaxcheck.records.signatures import Cause, Signature, find_messages

from .advice import advice_for, next_step
from .circumstances import is_favoured, is_possible
from .signatures import TABLE, bearing_on, device_shown

# The more a vague message says, the earlier it stands here. Only the first that is present counts.
_VAGUE_ERRORS = (
    "plugin-option", "no-extension", "no-cupti", "untranslated", "ptxas-too-old", "cudnn-gpu",
    "blas-gpu", "bad-code", "no-kernel-driver", "no-visible", "torch-no-init", "cudnn-not-ready",
    "no-cudnn-handle", "no-dnn", "no-cublas", "cusolver", "no-handle", "cudnn-run", "no-fft",
    "not-initialised", "no-such-gpu", "killed", "in-jaxlib-check", "in-version-check", "in-options",
    "other-torch", "other-abi",
    "numpy-import", "no-text", "circular", "moved-name", "no-extra", "no-solution",
    "uv-offline", "uv-failed", "other-python", "no-distribution", "python-crashed",
    "python-not-found", "tf-runtime", "tf-not-valid", "no-keras", "cuda-unknown", "plugin-raised",
    "cuda-failed", "no-backend", "gpu-requested", "torch-no-gpu", "in-cuda-init", "segfault",
)  # fmt: skip
# These are no errors, so they never lead while one stands unexplained.
_CLUES = (
    "no-smi", "no-jaxlib", "no-gpu-found", "torch-no-nvml", "on-cpu", "tf-no-libraries",
    "tf-no-cudart", "on-tf-cpu", "on-torch-cpu", "pip-warns", "rematerialised",
)  # fmt: skip
_VAGUE_ORDER = (*_VAGUE_ERRORS, *_CLUES)
_SAME_CAUSE = {"library-too-old": "wheel-too-old", "memory-overcommitted": "gpu-memory-full"}
# A message that allows one of these is about a GPU that the framework did not get.
_OF_NO_GPU = {"visible-devices-none", "cuinit-failed", "windows-no-cuda", *CPU_ONLY}
_DOING = {
    "session": "while R chose its Python",
    "packages": "while packages were loaded or installed",
    "backend": "as the GPU was started",
    "memory": "for want of memory",
}
_LATER = 100  # a doubt that sorts after every cause of a message


def weigh_facts(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """In a text, what only keeps the framework off the GPU does not explain some other error."""
    log = case.snapshot.log
    if log is None:
        return hypotheses
    messages = bearing_on(case.backend, log.messages)
    told = [m for m in messages if m.kind not in _CLUES]
    allowed = {c.id for m in told for c in TABLE[m.kind].causes if c.severity == Severity.ERROR}
    on_cpu = device_shown(messages) == "cpu"

    def weighed(found: Hypothesis) -> Hypothesis | None:
        of_system = found.id in ("windows-no-cuda", "macos-no-cuda", "jetson-needs-own-build")
        # What the driver itself has said is an error of the text, and no mere circumstance.
        said = found.stage == Stage.DRIVER and found.id != "visible-devices-none"
        if (
            found.severity != Severity.ERROR
            or said
            or not (found.device == Device.CPU or of_system)
        ):
            return found
        if found.id == "windows-no-cuda" and log.cuda_ran:  # an old TensorFlow, or someone's build
            return None
        if found.id in allowed or (allowed & _OF_NO_GPU and found.id != "macos-no-cuda"):
            return found
        other_trouble = log.failure or allowed
        if of_system and not on_cpu and (other_trouble or found.id != "windows-no-cuda"):
            return None
        if other_trouble:
            return replace(
                found, severity=Severity.WARNING if on_cpu else Severity.NOTE, doubt=_LATER
            )
        if of_system and not log.mentions_gpu:
            return replace(found, severity=Severity.WARNING, title=f"Possibly: {found.title}")
        return found

    return list(filter(None, map(weighed, hypotheses)))


def readings(
    case: Case, findings: Sequence[Hypothesis], unexplained: Sequence[Hypothesis]
) -> list[Hypothesis]:
    log, failure = case.snapshot.log, case.failure
    messages = list(log.messages) if log else []
    # After wrong numbers or a hang, whatever was printed before is no explanation.
    if unexplained and not (failure and failure.outcome in (Outcome.WRONG, Outcome.TIMEOUT)):
        messages += find_messages(case.output.splitlines(), TABLE.values())
    messages = bearing_on(case.backend, messages)
    taken = {finding.id for finding in findings if finding.severity != Severity.NOTE}
    found: list[Hypothesis] = []
    precise = [m for m in messages if not TABLE[m.kind].vague]
    for message in sorted(precise, key=lambda m: len(TABLE[m.kind].causes)):
        causes = _causes(case, message)
        ids = {cause.id for cause in causes}
        if not taken & (ids | {_SAME_CAUSE.get(name) for name in ids}):
            found += _findings(case, message, causes)
            taken |= ids
    warned = (
        m for m in precise if any(c.severity == Severity.WARNING for c in TABLE[m.kind].causes)
    )
    if any(h.severity == Severity.ERROR for h in (*findings, *found)) or any(
        log and log.failure and _is_same_line(log.failure, m) for m in warned
    ):
        return found
    return found + [h for h in _from_vague(case, messages) if h.id not in taken]


def _is_same_line(failure: Failure, message: Message) -> bool:
    """Either may have been cut short, or wrapped."""
    one, other = ("".join(text.split()) for text in (failure.line, message.line))
    return one[-30:] in other or other[-30:] in one


def _from_vague(case: Case, messages: Sequence[Message]) -> list[Hypothesis]:
    vague = [m for m in messages if TABLE[m.kind].vague and _causes(case, m)]
    if device_shown(messages) == "gpu":  # a fall to the CPU before that is past
        vague = [m for m in vague if device_shown([m]) != "cpu"]
    best = min(vague, key=lambda m: _VAGUE_ORDER.index(m.kind), default=None)
    found = _findings(case, best, _causes(case, best)) if best else []
    failure = case.snapshot.log.failure if case.snapshot.log else None
    if failure is None or (best and (best.kind in _VAGUE_ERRORS or _is_same_line(failure, best))):
        return found
    if not failure.fatal and found:
        return [*found, _unexplained(case, failure)]
    clues = (replace(h, severity=Severity.WARNING, doubt=h.doubt + _LATER) for h in found)
    return [_unexplained(case, failure), *clues]


def _unexplained(case: Case, failure: Failure) -> Hypothesis:
    what = " ".join(
        filter(None, (failure.library or "Something", "failed", _DOING.get(failure.stage)))
    )
    return replace(
        propose(
            "unexplained-error",
            f"{what}, and the text does not show why",
            f"The text says: {failure.line}",
            next_step(case),
            severity=Severity.ERROR if failure.fatal else Severity.WARNING,
            about=About(stage=failure.stage if failure.stage in Stage else None),
        ),
        basis=Basis.MESSAGE,
    )


def _is_proof(case: Case, cause: Cause) -> bool:
    """In a rehearsal the facts have settled every guess."""
    # Any package may print what, before Python has started, only reticulate could.
    early = case.failure and case.failure.name in (Step.OPENING, Step.PYTHON)
    of_r = case.session and (early or cause.id == "r-library-clash")
    fits = catalog()[cause.id].stage != Stage.SESSION or of_r
    return bool(cause.settle is None and cause.severity == Severity.ERROR and fits)


def _causes(case: Case, message: Message) -> list[Cause]:
    known: Signature = TABLE[message.kind]
    causes = [cause for cause in known.causes if is_possible(case, cause, message)]
    if case.shows_absence:
        return [cause for cause in causes if _is_proof(case, cause)]
    if known.vague and not case.wants_gpu and _OF_NO_GPU & {cause.id for cause in known.causes}:
        return []
    if not causes and known.kind == "no-jaxlib":  # the plugin is there, so it failed to start
        causes = [*TABLE["untranslated"].causes, TABLE["no-cusparse"].causes[0]]
    return sorted(causes, key=lambda cause: not is_favoured(case, cause))


def _findings(case: Case, message: Message, causes: Sequence[Cause]) -> list[Hypothesis]:
    findings = []
    for place, cause in enumerate(causes):
        title = cause.title.format(*message.values, name=case.label)
        hedged = cause.settle or len(causes) > 1
        if hedged:
            title = f"{'Possibly' if place else 'Probably'}: {title}"
        as_error = "warning" if place else "error"
        severity = as_error if cause.severity == Severity.ERROR else cause.severity
        said = f"The {'text' if case.snapshot.log else 'test run'} says: {message.line}"
        fixes = advice_for(case, cause, message)
        found = propose(
            cause.id, title, said, catalog()[cause.id].meaning, *fixes, severity=Severity(severity)
        )
        breaks = (case.failure.name,) if case.failure else FROM_BACKEND
        doubt = place + 1 if hedged else 0
        findings.append(replace(found, breaks=breaks, basis=Basis.MESSAGE, doubt=doubt))
    return findings


def with_quotes(case: Case, finding: Hypothesis) -> Hypothesis:
    """Add the pasted lines that a finding rests on, and say where JAX's own words mislead."""
    if case.snapshot.log is None:
        return finding
    words = " ".join((finding.title, *finding.evidence[: 1 if finding.doubt else None]))
    lines = [quote.line for quote in case.snapshot.log.quotes if quote.key in words]
    for message in case.snapshot.log.messages:
        ids = {cause.id for cause in TABLE[message.kind].causes} if message.kind in TABLE else set()
        if finding.id in ids and not finding.doubt:
            lines.append(message.line)
    evidence = [*finding.evidence, *(f"The text says: {line}" for line in lines[:8])]
    kinds = {message.kind for message in case.snapshot.log.messages}
    of_plugin = finding.id not in ("jax-cpu-only", "unexplained-error", "dependency-unmet")
    if "no-jaxlib" in kinds and finding.severity == Severity.ERROR and of_plugin:
        evidence.append(
            'JAX\'s "a CUDA-enabled jaxlib is not installed" is false here: it says that whenever '
            "its plugin fails to start."
        )
    if (
        "pool-refused" in kinds
        and finding.stage == Stage.MEMORY
        and finding.severity == Severity.WARNING
    ):
        evidence.append(
            "That error alone is harmless: JAX retries with less, and the work still runs on the "
            "GPU."
        )
    return replace(finding, evidence=tuple(dict.fromkeys(evidence)))
