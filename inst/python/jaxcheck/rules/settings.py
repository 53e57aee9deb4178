"""Do the variables that JAX and XLA read allow the GPU?"""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator

from ..knowledge.catalog import FROM_BACKEND
from ..knowledge.jax import DEFAULT_DEVICE_FROM, REMOVED_FLAGS, SWITCH_VALUES, SWITCHES
from ..knowledge.variables import meant_name
from ..report import Finding, Fix
from ..snapshot import Variable
from ..versions import at_least, older
from .case import Case
from .fixes import change_variable, variable_fix
from .wording import listed, place, quoted, setting, who_set

_AUTOMATIC = "Unset it, so that JAX picks the best device itself."
_OTHER_BACKENDS = ("tpu", "rocm", "proxy", "oneapi", "METAL")


def _platform_finding(
    case: Case, finding_id: str, variable: Variable, title: str, why: str
) -> Finding:
    return Finding(
        finding_id,
        "error",
        title,
        (f"{setting(variable)} {why}", *who_set(case, variable.name)),
        change_variable(case, variable.name, None, _AUTOMATIC),
        breaks=("backend",),
        device="cpu" if finding_id.endswith("-cpu") else "none",
    )


def _demands_absent_gpu(case: Case, variable: Variable) -> Finding:
    title = f"{variable.name} demands a GPU, and JAX has none here"
    return _platform_finding(
        case, "jax-platforms-no-gpu", variable, title, "forbids falling back to the CPU."
    )


def platforms(case: Case) -> Iterator[Finding]:
    variable = case.variable("JAX_PLATFORMS")
    if variable is None or not variable.value:
        return
    # JAX splits at commas and does nothing else, and every entry must start.
    entries = variable.value.split(",")
    known = ("cpu", "cuda", "gpu", *(() if case.wants_gpu else _OTHER_BACKENDS))
    if strange := [entry for entry in entries if entry not in known]:
        why = f"lists {quoted(strange[0])}, which JAX cannot start here."
        if strange[0].strip(" \t\r\n\"'").lower() in (*known, ""):
            why += " JAX takes each name exactly as written: lower case, no spaces or quotes."
        yield _platform_finding(
            case, "jax-platforms-invalid", variable, "JAX_PLATFORMS stops JAX from starting", why
        )
    elif "gpu" in entries:
        why = "makes JAX start every kind of GPU, AMD's ROCm included, and that fails."
        yield _platform_finding(
            case, "jax-platforms-gpu", variable, "JAX_PLATFORMS=gpu stops JAX from starting", why
        )
    elif entries[0] == "cpu" and case.wants_gpu:
        why = "makes the CPU JAX's default device. JAX obeys without a message."
        yield _platform_finding(
            case, "jax-platforms-cpu", variable, "JAX_PLATFORMS tells JAX to use the CPU", why
        )
    elif not case.wants_gpu and "cuda" in entries:
        # Without a device file JAX skips cuda in silence, and moves on to the next entry.
        fatal = not case.build if case.has_card else "cpu" not in entries
        if fatal:
            yield _demands_absent_gpu(case, variable)


def platform_name(case: Case) -> Iterator[Finding]:
    variable = case.variable("JAX_PLATFORM_NAME")
    name = variable.value.lower() if variable else ""
    if variable is None or not name:
        return
    if name == "cpu" and case.wants_gpu:
        title, why = (
            "JAX_PLATFORM_NAME tells JAX to use the CPU",
            "is an old setting that JAX still obeys.",
        )
        yield _platform_finding(case, "jax-platform-name-cpu", variable, title, why)
    elif name in ("gpu", "cuda") and not case.wants_gpu and not case.has_card:
        yield _demands_absent_gpu(case, variable)
    elif name not in ("cpu", "gpu", "cuda") and (
        case.wants_gpu or name not in map(str.lower, _OTHER_BACKENDS)
    ):
        title, why = (
            "JAX_PLATFORM_NAME stops JAX from starting",
            "names no device that JAX has here.",
        )
        yield _platform_finding(case, "jax-platforms-invalid", variable, title, why)


def default_device(case: Case) -> Iterator[Finding]:
    variable = case.variable("JAX_DEFAULT_DEVICE")
    if (
        variable
        and variable.value == "cpu"
        and case.wants_gpu
        and not older(case.jax, DEFAULT_DEVICE_FROM)
    ):
        title = "JAX_DEFAULT_DEVICE tells JAX to use the CPU"
        why = "puts every array on the CPU, although jax.devices() still lists the GPU."
        yield _platform_finding(case, "jax-default-device-cpu", variable, title, why)


def switches_are_valid(case: Case) -> Iterator[Finding]:
    for variable in filter(None, map(case.variable, SWITCHES)):
        if variable.value.lower() not in SWITCH_VALUES:
            yield Finding(
                "jax-switch-invalid",
                "error",
                f"{variable.name} stops JAX from loading",
                (f"{setting(variable)} is neither true nor false.", *who_set(case, variable.name)),
                change_variable(case, variable.name, None, 'Unset it, or write "true" or "false".'),
                breaks=("import",),
                device="none",
            )


def xla_flags(case: Case) -> Iterator[Finding]:
    variable = case.variable("XLA_FLAGS")
    if variable is None or not variable.value.strip():
        return
    try:
        flags = shlex.split(variable.value)
    except ValueError:
        flags = variable.value.split()
    complaints = re.findall(
        r"(?:Unknown flags? in XLA_FLAGS|Couldn't interpret value|Flag parsing failed).*",
        case.output,
    )
    blamed = " ".join(line for line in complaints if not line.startswith("Flag parsing"))

    def is_bad(flag: str) -> bool:
        name = flag.lstrip("-").partition("=")[0]
        removed = name in REMOVED_FLAGS and at_least(case.jaxlib, REMOVED_FLAGS[name])
        return removed or bool(name and re.search(rf"\b{re.escape(name)}\b", blamed))

    bad = [flag for flag in flags if is_bad(flag)]
    why = f"This version of XLA rejects {listed(bad)}, and then ends the whole process."
    if not variable.value.lstrip().startswith("-") and not re.fullmatch(
        r"\S*[/.]\S*", variable.value
    ):
        bad = [flag for flag in flags if not flag.startswith("--")] or flags
        why = (
            "XLA reads text that does not start with -- as a file name, and ends the whole process."
        )
    if re.fullmatch(r"""\s*(["'])--.*\1\s*""", variable.value):
        bad, flags = ["quotes"], variable.value.strip()[1:-1].split()
        why = (
            "The quotes are part of the value, so XLA takes it for a file name, and ends the "
            "process."
        )
    if not bad:
        return
    kept = " ".join(
        flag if " " not in flag else "{}='{}'".format(*flag.partition("=")[::2])
        for flag in flags
        if flag not in bad
    )
    yield Finding(
        "xla-flags-invalid",
        "error",
        "XLA_FLAGS holds something that XLA rejects",
        (setting(variable), why, *who_set(case, variable.name)),
        change_variable(
            case, variable.name, kept or None, "Drop that part, and keep any other flags."
        ),
        breaks=("import", *FROM_BACKEND[:-1]),
        device="none",
    )


def every_variable_is_read(case: Case) -> Iterator[Finding]:
    for variable in case.snapshot.variables:
        meant = meant_name(variable.name)
        if meant is None or case.value(meant) == variable.value:
            continue
        why = f"The name that counts is {meant}."
        if variable.name.lower().startswith("export "):
            why = ".Renviron is not a shell script: `export` becomes part of the name."
        fixes = [
            Fix(f"Write {meant} at {place(o)}.", when="lasting") for o in variable.origins if o.path
        ]
        # Renaming would put the value in force, and nobody has seen yet what that does.
        unset = variable_fix(
            case, variable.name, None, f"Unset it. If you meant it, set {meant} instead."
        )
        yield Finding(
            "variable-not-read",
            "warning",
            f"Nothing reads {variable.name}",
            (f"{setting(variable)} has no effect. {why}", *who_set(case, variable.name)),
            (unset, *fixes),
        )


def check_is_not_skipped(case: Case) -> Iterator[Finding]:
    variable = case.variable("JAX_SKIP_CUDA_CONSTRAINTS_CHECK")
    if variable and case.gpu_build and variable.value.lower() in ("0", "false", "no", "off"):
        yield Finding(
            "cuda-check-skipped",
            "warning",
            "JAX's own check of the CUDA libraries is off",
            (
                f"{setting(variable)} turns it off: any value does, even this one.",
                *who_set(case, variable.name),
            ),
            change_variable(case, variable.name, None, "Unset it to have the check."),
        )


RULES = (
    platforms,
    platform_name,
    default_device,
    switches_are_valid,
    xla_flags,
    every_variable_is_read,
    check_is_not_skipped,
)
