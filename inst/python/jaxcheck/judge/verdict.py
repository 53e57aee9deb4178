"""Where the framework will run, and the sentence that says so."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.toolkit import supported_range
from jaxcheck.frameworks.common.failures import NotChecked
from jaxcheck.frameworks.keras.choice import (
    backend_of,
    is_given,
    needs_selecting,
    unjudged_backend,
    uses_keras,
)
from jaxcheck.model.kinds import Device, Discovery, Outcome, Severity, Stage
from jaxcheck.model.opening import selecting
from jaxcheck.model.snapshot import Log
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import Hypothesis
from jaxcheck.records.wording import quoted

from .message_causes import device_shown, said_in_text


def device_of(case: Case, findings: Sequence[Hypothesis]) -> Device:
    if unjudged_backend(case):
        return Device.UNKNOWN
    seen, failure = case.rehearsal, case.failure
    predicted = [
        (f.device, f.breaks) for f in findings if f.severity == Severity.ERROR and f.device
    ]
    if case.snapshot.log:
        return device_shown(said_in_text(case)) or (
            predicted[0][0] if predicted else Device.UNKNOWN
        )
    stands_for_session = seen and not case.settled
    platform = case.started.platform or (seen and stands_for_session and seen.platform)
    if platform:
        return Device(platform) if platform in ("gpu", "cpu") else Device.UNKNOWN
    if stands_for_session:
        early = (Step.LAUNCH, Step.OPENING, Step.SETUP)
        untried = failure is None or failure.outcome == Outcome.TIMEOUT or failure.name in early
        return Device.UNKNOWN if untried else Device.NONE
    if any(isinstance(finding.cause, NotChecked) for finding in findings):
        return Device.UNKNOWN
    if predicted:
        fatal = any(device == Device.NONE and Step.IMPORT in steps for device, steps in predicted)
        return Device.NONE if fatal else predicted[0][0]
    if case.snapshot.installation is None or case.snapshot.driver is None or case.vendor:
        return Device.UNKNOWN
    if not case.has_card or (not case.build and (case.version or not case.on_linux)):
        return Device.CPU
    return Device.GPU if case.gpus and case.build and case.driver.device_files else Device.UNKNOWN


def _summary_of_text(case: Case, log: Log, findings: Sequence[Hypothesis], device: Device) -> str:
    if not (log.quotes or findings or any(one.known.lists_devices for one in said_in_text(case))):
        return "There is nothing recognised in this text, so jaxcheck cannot tell."
    where = {"gpu": "started on the GPU", "cpu": "ran on the CPU", "none": "did not start"}
    serious = any(finding.severity != Severity.NOTE for finding in findings)
    if device_shown(said_in_text(case)):
        but = ", but there is a problem" if device == Device.GPU and serious else ""
        return f"In this text, {case.label} {where[device]}{but}."
    if serious:
        return "This session has had an error." if case.session else "This text shows a problem."
    return f"This text shows no problem, but does not show where {case.label} ran."


def _card(case: Case) -> str:
    seen = [part for part in (case.started, case.rehearsal) if part and part.platform == "gpu"]
    names = [name for part in seen for name in part.devices]
    if case.vendor:
        maker, name = case.vendor.name, next(iter(names), "GPU")
        return name if maker in name else f"{maker} {name}"
    return next(iter([gpu.name for gpu in case.gpus or case.local_gpus] or names), "NVIDIA GPU")


def _why_cpu(case: Case) -> str:
    if case.options.expect == "cpu" and (case.has_card or case.vendor):
        return "that is what you expect"
    if case.vendor:
        return f"it is set up for {case.vendor.name}'s hardware, but got no device"
    if case.host.system == "Darwin":
        return "there is no CUDA for macOS"
    return "this machine has no NVIDIA GPU"


def summary_of(case: Case, findings: Sequence[Hypothesis], device: Device) -> str:
    if case.snapshot.log:
        return _summary_of_text(case, case.snapshot.log, findings, device)
    if name := unjudged_backend(case):
        return f"Keras is set to {quoted(name)}, a backend that jaxcheck cannot judge."
    if any(finding.unsettles for finding in findings):
        return "jaxcheck could not tell where this script will run."
    examined = case.python and case.python.search_path
    if is_given(case) and examined and not (case.version or case.finds(case.backend)):
        return f"Keras is set to {case.label}, which is not installed."
    verdict = _where_it_runs(case, findings, device)
    if not uses_keras(case) or device not in (Device.GPU, Device.CPU):
        return verdict
    if case.session and case.session.assumes:
        return f"{verdict} Keras uses it after {selecting(case.backend)}."
    if any(finding.severity == Severity.ERROR for finding in findings):
        return verdict
    if needs_selecting(case):
        return f"{verdict} Keras uses it with KERAS_BACKEND={case.backend}."
    is_sound = all(finding.severity == Severity.NOTE for finding in findings)
    trains = Step.KERAS in case.passed and backend_of(case).name == case.backend
    return f"{verdict} Keras trains there." if trains and is_sound and not case.later else verdict


def _where_it_runs(case: Case, findings: Sequence[Hypothesis], device: Device) -> str:
    errors = [finding for finding in findings if finding.severity == Severity.ERROR]
    unchecked = any(isinstance(finding.cause, NotChecked) for finding in findings)
    if unchecked and case.later:
        return "jaxcheck could not tell whether this installation is ready for a GPU."
    if unchecked and device in (Device.GPU, Device.CPU):
        where = f"{case.label} started on the {device.upper()}"
        return f"{where}, but jaxcheck could not check everything."
    if case.later:
        what = f"This installation of {case.label}"
        if errors:
            return f"{what} is not ready for a GPU."
        needs = supported_range(case)
        return f"{what} is ready for a GPU." + (f" It needs {needs}." if needs else "")
    running = case.started.platform
    verb = "is running" if running else "will run" if case.rehearsal or errors else "should run"
    if case.session and case.session.discovery == Discovery.NOT_BUILT:
        return f"{case.label} is not installed yet."
    started = running or (case.rehearsal and case.rehearsal.platform)
    if device == Device.UNKNOWN and started:
        return f"{case.label} {verb} on the {started}, which is neither a CPU nor a GPU."
    if device == Device.GPU and any(
        f.stage not in (Stage.KERAS, Stage.SESSION) and not (f.about.target or f.about.choice)
        for f in errors
    ):
        tense = "starts" if case.rehearsal or running else "will start"
        is_slow = case.failure and case.failure.outcome == Outcome.TIMEOUT
        trouble = "did not finish its test run" if is_slow else "cannot do its work there"
        return f"{case.label} {tense} on the GPU ({_card(case)}), but {trouble}."
    if device == Device.GPU:
        where = " on the target" if all(finding.about.target for finding in errors) else ""
        return f"{case.label} {verb} on the GPU ({_card(case)})" + (
            f", but there is a problem{where}." if errors else "."
        )
    if (
        device == Device.CPU
        and case.wants_gpu
        and case.system_bars_gpu
        and Step.KERAS in case.passed
    ):
        has = f"{case.label} has no CUDA for {'Windows' if case.on_windows else 'macOS'}"
        return f"Keras works, on the CPU: {has}." + (
            " There is another problem." if errors[1:] else ""
        )
    if device == Device.CPU and case.wants_gpu and case.smi_fails_blind:
        return f"{case.label} {verb} on the CPU. This machine may have an NVIDIA GPU."
    if device == Device.CPU and case.wants_gpu and case.has_card:
        card = _card(case)
        article = "an" if card[0] in "AEHNR" else "a"
        return f"{case.label} {verb} on the CPU. This machine has {article} {card}."
    if device == Device.CPU:
        return f"{case.label} {verb} on the CPU: {_why_cpu(case)}." + (
            " There is a problem, too." if errors and not case.wants_gpu else ""
        )
    return (
        f"{case.label} will not start."
        if device == Device.NONE
        else f"jaxcheck could not tell where {case.label} will run."
    )
