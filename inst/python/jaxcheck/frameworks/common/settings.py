"""Variables that any framework may reject, or never see."""

from __future__ import annotations

import re
from collections.abc import Mapping

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.framework import JAX
from jaxcheck.frameworks.jax.tables import REMOVED_FLAGS
from jaxcheck.frameworks.table import is_read_by
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Severity, Takes
from jaxcheck.model.steps import FROM_IMPORT, Step
from jaxcheck.model.variables import meant_name, xla_flags_in
from jaxcheck.model.versions import at_least
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.messages import Proof
from jaxcheck.records.remedies import corrected, variable_fix
from jaxcheck.records.wording import blamed, listed, place

# As XLA reads them. Source: tsl/util/command_line_flags.cc.
_FLAG_VALUES = {
    Takes.SWITCH: r"(?i)(=(true|false|0|1))?",
    Takes.INTEGER: r"=\s*[+-]?[0-9]+",
    Takes.NUMBER: r"=\s*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?",
    Takes.TEXT: r"(?s)=.*",
}
_NO_CPU_DEVICE = r"--xla_force_host_platform_device_count=(-\d+|0+|\d{10,})"


def _is_rejected(case: Case, flag: str, kinds: Mapping[str, Takes]) -> bool:
    name, equals, value = flag.partition("=")
    bare, kind = name.lstrip("-"), kinds.get(name, Takes.UNKNOWN)
    blamed = re.findall(r"(?:Unknown flags? in XLA_FLAGS|Couldn't interpret value).*", case.output)
    given = equals + re.sub(r"""(?s)^(['"])(.*)\1$""", r"\2", value)
    removed_in = REMOVED_FLAGS.get(bare) if case.backend == JAX.name else None
    return bool(
        kind == Takes.NOTHING
        or (kind in _FLAG_VALUES and not re.fullmatch(_FLAG_VALUES[kind], given))
        or re.fullmatch(_NO_CPU_DEVICE, name + given)
        or (removed_in and at_least(case.lib_version, removed_in))
        or (bare and re.search(rf"\b{re.escape(bare)}\b", " ".join(blamed)))
    )


class XlaFlagsInvalid(Cause, id="xla-flags-invalid", at=At.SETTINGS):
    title = "XLA_FLAGS holds {flag:something} that XLA rejects"
    meaning = """XLA ends the whole process, R included, when XLA_FLAGS holds a flag that it does
    not know or a value that it cannot read. Text without leading dashes is taken for a file's name.
    Flags come and go between releases."""
    advice = "Remove that flag."

    bad_flag = Proof(
        r"Unknown flags? in (?:TF_)?XLA_FLAGS: (-{0,2}[a-z0-9_]{1,80})",
        "Unknown flag in XLA_FLAGS: --xla_gpu_enable_triton_softmax_fusion=true",
        shows=Device.NONE,
        flag="{0}, a flag",
    )

    def test(self, case: Case) -> Found:
        if case.framework.settles_on_import:
            yield from self._rejected(case, (Step.IMPORT, Step.BACKEND, Step.TRANSFER), Device.NONE)

    def test_for_gpu(self, case: Case) -> Found:
        """TensorFlow reads them only when it compiles with XLA, which Keras has it do on a GPU."""
        if case.gpu_build and case.gpu_build.compiles_late:
            yield from self._rejected(case, FROM_IMPORT, None)

    def _rejected(self, case: Case, breaks: tuple[Step, ...], device: Device | None) -> Found:
        value, kinds = case.value("XLA_FLAGS"), {a.name: a.kind for a in case.snapshot.accepted}
        flags = xla_flags_in(value)
        bad = [flag for flag in flags if _is_rejected(case, flag, kinds)]
        why = f"This version of XLA rejects {listed(bad)}." if bad else None
        guess = Takes.UNKNOWN if re.fullmatch(r"[^\s=]*[/.][^\s=]*", value) else Takes.NOTHING
        if value and not flags and kinds.get("XLA_FLAGS", guess) != Takes.UNKNOWN:
            why = "XLA takes text that does not start with -- for a file's name. It finds no file."
            unquoted = re.sub(r"""(?s)^\s*(['"])(--.*)\1\s*$""", r"\2", value)
            why = why if unquoted == value else f"The quotes are part of the value. {why}"
            flags = [word for word in unquoted.split() if word.startswith("--")]
        if why:
            kept = " ".join(flag for flag in flags if not _is_rejected(case, flag, kinds)) or None
            summary = "Drop that part, and keep any other flags."
            is_set, *rest = corrected(case, "XLA_FLAGS", "", kept, summary)
            why += " That ends the whole process."
            yield self.found(is_set, why, *rest, breaks=breaks, device=device)


class VariableNotRead(Cause, id="variable-not-read", at=At.UNHEEDED):
    title = "Nothing reads {name}"
    meaning = """A variable's name is close to one that matters, but nothing reads it.
    JAX_CUDA_VISIBLE_DEVICES is one: it exists only as a config option."""
    advice = "Use the name that the report gives, or remove the variable."
    severity = Severity.WARNING

    def test(self, case: Case) -> Found:
        for variable in case.snapshot.variables:
            name, meant = variable.name, meant_name(variable.name)
            if (
                not meant
                or not is_read_by(meant, case.backend)
                or case.value(meant) == variable.value
            ):
                continue
            why = f"The name that counts is {meant}."
            if name.lower().startswith("export "):
                why = ".Renviron is not a shell script: `export` becomes part of the name."
            places = (place(origin) for origin in variable.origins if origin.path)
            yield self.found(
                *blamed(case, name, f"has no effect. {why}"),
                # Renaming would put the value in force, and nobody has seen yet what that does.
                variable_fix(case, name, None, f"Unset it. If you meant it, set {meant} instead."),
                *(Fix(f"Write {meant} at {line}.", when=When.LASTING) for line in places),
                name=name,
            )
