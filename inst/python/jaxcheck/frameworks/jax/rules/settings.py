"""Do the variables that JAX and XLA read allow the GPU?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.tables import DEFAULT_DEVICE_FROM, OTHER_VENDORS
from jaxcheck.model.kinds import Device, Setter, Severity, Stage
from jaxcheck.model.snapshot import Variable
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import older
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable
from jaxcheck.records.wording import quoted, setting, who_set

_FOR_THE_CPU = {
    "JAX_PLATFORMS": "makes the CPU JAX's default device. JAX obeys without a message.",
    "JAX_PLATFORM_NAME": "is an old setting that JAX still obeys.",
    "JAX_DEFAULT_DEVICE": "puts every array on the CPU, although jax.devices() still lists "
    "the GPU.",
}
_AUTOMATIC = "Unset it, so that JAX picks the best device itself."


def _other_platforms(case: Case) -> list[str]:
    """Those that this Python has a plugin for. A pasted text cannot show the lack of one."""
    vendors = OTHER_VENDORS if not case.shows_absence and not case.wants_gpu else case.plugins
    return [name for v in (*vendors, *filter(None, [case.vendor])) for name in v.platforms]


def _has_no_gpu(case: Case) -> bool:
    """Where none is wanted, so that no other rule says why."""
    return not (case.wants_gpu or case.vendor or (case.has_card and case.build))


def _platform_finding(
    case: Case, finding_id: str, variable: Variable, title: str, why: str
) -> Hypothesis:
    return propose(
        finding_id,
        title,
        f"{setting(variable)} {why}",
        *who_set(case, variable.name),
        *change_variable(case, variable.name, None, _AUTOMATIC),
        breaks=(Step.BACKEND,),
        device=Device.NONE,
    )


def _demands_absent_gpu(case: Case, variable: Variable) -> Hypothesis:
    title = f"{variable.name} demands a GPU, and JAX has none here"
    return _platform_finding(
        case, "jax-platforms-no-gpu", variable, title, "forbids falling back to the CPU."
    )


@rule(Stage.SETTINGS)
def platforms(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable("JAX_PLATFORMS")
    if variable is None or not variable.value:
        return
    # JAX splits at commas and does nothing else, and every entry must start.
    entries = variable.value.split(",")
    known = ("cpu", "cuda", "gpu", *_other_platforms(case))
    if strange := [entry for entry in entries if entry not in known]:
        why = f"lists {quoted(strange[0])}, which JAX cannot start here."
        if strange[0].strip(" \t\r\n\"'").lower() in (*known, ""):
            why += " JAX takes each name exactly as written: lower case, no spaces or quotes."
        yield _platform_finding(
            case, "jax-platforms-invalid", variable, "JAX_PLATFORMS stops JAX from starting", why
        )
    elif "gpu" in entries and not case.vendor:
        why = "makes JAX start every kind of GPU, AMD's ROCm included, and that fails."
        yield _platform_finding(
            case, "jax-platforms-gpu", variable, "JAX_PLATFORMS=gpu stops JAX from starting", why
        )
    elif not case.wants_gpu and "cuda" in entries:
        # Without a device file JAX skips cuda in silence, and moves on to the next entry.
        fatal = not case.build if case.has_card else "cpu" not in entries
        if fatal:
            yield _demands_absent_gpu(case, variable)


@rule(Stage.SETTINGS)
def platform_name(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable("JAX_PLATFORM_NAME")
    name = variable.value.lower() if variable else ""
    if variable is None or not name:
        return
    if name in ("gpu", "cuda") and _has_no_gpu(case):
        yield _demands_absent_gpu(case, variable)
    elif name not in ("cpu", "gpu", "cuda", *_other_platforms(case)):
        title, why = (
            "JAX_PLATFORM_NAME stops JAX from starting",
            "names no device that JAX has here.",
        )
        yield _platform_finding(case, "jax-platforms-invalid", variable, title, why)


@rule(Stage.SETTINGS)
def default_device(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable("JAX_DEFAULT_DEVICE")
    if variable is None or older(case.version, DEFAULT_DEVICE_FROM):
        return
    if variable.value == "gpu" and _has_no_gpu(case):
        yield _demands_absent_gpu(case, variable)
    elif variable.value not in ("cpu", "gpu", *{"tpu"} & {*_other_platforms(case)}):
        title = "JAX_DEFAULT_DEVICE stops JAX from starting"
        why = 'names no device here. JAX takes "cpu" or "gpu", exactly so.'
        finding = _platform_finding(case, "jax-option-invalid", variable, title, why)
        yield replace(finding, breaks=(Step.IMPORT, Step.BACKEND))


@rule(Stage.SETTINGS, for_gpu=True)
def cpu_is_not_chosen(case: Case) -> Iterator[Hypothesis]:
    first, *others = case.value("JAX_PLATFORMS").split(",")
    all_start = set(others) <= {
        "cpu",
        "cuda",
        *_other_platforms(case),
        *["gpu"] * bool(case.vendor),
    }
    device = case.variable("JAX_DEFAULT_DEVICE")
    by_code = device and any(
        origin.kind in (Setter.PYTHON, Setter.OPENING) for origin in device.origins
    )
    obeyed = by_code or not older(case.version, DEFAULT_DEVICE_FROM)
    chosen = {
        "JAX_PLATFORMS": first == "cpu" and all_start,
        "JAX_PLATFORM_NAME": case.value("JAX_PLATFORM_NAME").lower() == "cpu",
        "JAX_DEFAULT_DEVICE": case.value("JAX_DEFAULT_DEVICE") == "cpu" and obeyed,
    }
    for name, why in _FOR_THE_CPU.items():
        if chosen[name] and (variable := case.variable(name)):
            finding_id, title = (
                f"{name.lower().replace('_', '-')}-cpu",
                f"{name} tells JAX to use the CPU",
            )
            found = _platform_finding(case, finding_id, variable, title, why)
            yield replace(found, device=Device.CPU, about=About(choice=True))


@rule(Stage.SETTINGS, for_gpu=True)
def check_is_not_skipped(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK")
    if variable and case.gpu_build and variable.value.lower() in ("0", "false", "no", "off"):
        yield propose(
            "cuda-check-skipped",
            "JAX's own check of the CUDA libraries is off",
            f"{setting(variable)} turns it off: any value does, even this one.",
            *who_set(case, variable.name),
            *change_variable(case, variable.name, None, "Unset it to have the check."),
            severity=Severity.WARNING,
        )
