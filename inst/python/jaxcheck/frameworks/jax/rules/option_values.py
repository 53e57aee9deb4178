"""Does JAX take the values that its options and XLA's flags are given?"""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.signatures import FLAG_COMPLAINT
from jaxcheck.frameworks.jax.tables import REMOVED_FLAGS, SWITCH_VALUES
from jaxcheck.model.kinds import Device, Stage, Takes
from jaxcheck.model.snapshot import Accepted
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import SWITCHES, xla_flags_in
from jaxcheck.model.versions import at_least
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable
from jaxcheck.records.wording import listed, setting, who_set

_WANTED = {"switch": '"true" or "false"', "integer": "a whole number", "number": "a number"}
# As XLA reads them. Source: tsl/util/command_line_flags.cc.
_FLAG_VALUES = {
    "switch": r"(?i)(=(true|false|0|1))?",
    "integer": r"=\s*[+-]?[0-9]+",
    "number": r"=\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?",
    "text": r"(?s)=.*",
}
# With none of these, JAX has no CPU device to start on.
_DEVICE_COUNT = re.compile(
    r"(--xla_force_host_platform_device_count=(-\d+|0+|\d{10,})|JAX_NUM_CPU_DEVICES=0+)"
)


def unjudged(case: Case) -> list[str]:
    """The variables and flags that are set to something that only running can judge."""
    return list(dict.fromkeys(a.name for a in case.snapshot.accepted if a.kind == Takes.UNKNOWN))


def _takes(option: Accepted, value: str) -> bool:
    if option.kind == Takes.SWITCH:
        return value.lower() in SWITCH_VALUES
    try:
        {"integer": int, "number": float}.get(option.kind, str)(value)
    except ValueError:
        return False
    return option.kind != Takes.CHOICE or value in option.choices


@rule(Stage.SETTINGS)
def options_are_valid(case: Case) -> Iterator[Hypothesis]:
    options = {name: Accepted(name, Takes.SWITCH) for name in SWITCHES}
    options.update({option.name: option for option in case.snapshot.accepted})
    for name, option in options.items():
        variable = case.variable(name)
        if variable is None:
            continue
        no_devices = _DEVICE_COUNT.fullmatch(f"{name}={variable.value}")
        if _takes(option, variable.value) and not no_devices:
            continue
        wanted = _WANTED.get(option.kind) or listed(option.choices, 8, "or")
        wanted += " above 0" * bool(no_devices)
        yield propose(
            "jax-switch-invalid" if option.kind == Takes.SWITCH else "jax-option-invalid",
            f"{name} stops JAX from loading",
            f"{setting(variable)}, but JAX takes only {wanted}.",
            *who_set(case, name),
            *change_variable(case, name, None, f"Unset it, or write {wanted}."),
            breaks=(Step.IMPORT, Step.BACKEND),
            device=Device.NONE,
        )


def _is_rejected(case: Case, flag: str, kind: str | None) -> bool:
    name, equals, value = flag.partition("=")
    bare = name.lstrip("-")
    blamed = re.findall(FLAG_COMPLAINT, case.output)
    given = equals + re.sub(r"""(?s)^(['"])(.*)\1$""", r"\2", value)
    return bool(
        kind == "nothing"
        or (kind in _FLAG_VALUES and not re.fullmatch(_FLAG_VALUES[kind or ""], given))
        or _DEVICE_COUNT.fullmatch(name + given)
        or (
            case.backend == "jax"
            and bare in REMOVED_FLAGS
            and at_least(case.lib_version, REMOVED_FLAGS[bare])
        )
        or (bare and re.search(rf"\b{re.escape(bare)}\b", " ".join(blamed)))
    )


@rule(Stage.SETTINGS)
def xla_flags(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable("XLA_FLAGS")
    if variable is None or not variable.value:
        return
    value, kinds = variable.value, {a.name: a.kind for a in case.snapshot.accepted}
    flags = xla_flags_in(value)
    if not flags:
        looks_like_file = re.fullmatch(r"[^\s=]*[/.][^\s=]*", value)
        if kinds.get("XLA_FLAGS", "unknown" if looks_like_file else "nothing") == "unknown":
            return
        why = "XLA takes text that does not start with -- for a file's name. It finds no file."
        unquoted = re.sub(r"""(?s)^\s*(['"])(--.*)\1\s*$""", r"\2", value)
        why = "The quotes are part of the value. " * (unquoted != value) + why
        flags = [word for word in unquoted.split() if word.startswith("--")]
    bad = [f for f in flags if _is_rejected(case, f, kinds.get(f.partition("=")[0]))]
    if xla_flags_in(value):
        if not bad:
            return
        why = f"This version of XLA rejects {listed(bad)}."
    kept = " ".join(flag for flag in flags if flag not in bad)
    yield propose(
        "xla-flags-invalid",
        "XLA_FLAGS holds something that XLA rejects",
        setting(variable),
        f"{why} That ends the whole process.",
        *who_set(case, variable.name),
        *change_variable(
            case, variable.name, kept or None, "Drop that part, and keep any other flags."
        ),
        breaks=(Step.IMPORT, Step.BACKEND, Step.TRANSFER),
        device=Device.NONE,
    )
