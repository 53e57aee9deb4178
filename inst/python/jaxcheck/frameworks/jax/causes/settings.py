"""Do the variables that JAX reads let it start, and allow the GPU?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.causes import OfJax
from jaxcheck.frameworks.jax.tables import DEFAULT_DEVICE_FROM, OTHER_VENDORS, SWITCH_VALUES
from jaxcheck.model.kinds import Device, Setter, Severity, Takes
from jaxcheck.model.snapshot import Accepted
from jaxcheck.model.steps import Step
from jaxcheck.model.variables import SWITCHES, tidied
from jaxcheck.model.versions import older
from jaxcheck.records.cause import About, At, Found, Hypothesis
from jaxcheck.records.checks import see_variables
from jaxcheck.records.messages import Guess, Mention, Proof, Vague
from jaxcheck.records.remedies import change_variable, corrected
from jaxcheck.records.wording import listed, quoted, setting, who_set

_ASKED = r"""(?:default_backend\(\)|get_backend\(\)[.$]platform)\)?["']?(?:\[1\])?["']?"""
_WANTED = {
    Takes.SWITCH: '"true" or "false"',
    Takes.INTEGER: "a whole number",
    Takes.NUMBER: "a number",
}


def _other_platforms(case: Case) -> list[str]:
    """Those that this Python has a plugin for. A pasted text cannot show the lack of one."""
    vendors = OTHER_VENDORS if not case.shows_absence and not case.wants_gpu else case.plugins
    return [name for v in (*vendors, *filter(None, [case.vendor])) for name in v.platforms]


def _unknown_platforms(case: Case) -> list[str]:
    """JAX splits at commas and does nothing else, and every entry must start."""
    known, value = ("cpu", "cuda", "gpu", *_other_platforms(case)), case.value("JAX_PLATFORMS")
    return [entry for entry in value.split(",") if value and entry not in known]


def _starts_every_gpu(case: Case) -> bool:
    return "gpu" in case.value("JAX_PLATFORMS").split(",") and not case.vendor


class _OfTheDevice(OfJax, at=At.SETTINGS):
    title = "{name:JAX_PLATFORMS} stops JAX from starting"
    breaks: tuple[Step, ...] = (Step.BACKEND,)
    device = Device.NONE
    check = see_variables("JAX_PLATFORMS", "JAX_PLATFORM_NAME")

    def blame(self, case: Case, name: str, effect: str) -> Hypothesis:
        summary = "Unset it, so that JAX picks the best device itself."
        found = self.found(*corrected(case, name, effect, None, summary), name=name)
        return found._replace(about=About(choice=self.device == Device.CPU))


class _ForTheCpu(_OfTheDevice):
    title = "{name:JAX_PLATFORMS} tells JAX to use the CPU"
    device = Device.CPU


class JaxPlatformsCpu(_ForTheCpu, id="jax-platforms-cpu"):
    meaning = """JAX_PLATFORMS lists the devices that JAX may use, the default first. It starts with
    cpu, so JAX uses the CPU and prints nothing. The value usually comes from a forgotten line in a
    start-up file."""
    advice = """Unset it before JAX is imported, and remove the line that sets it. If you do want
    the CPU, expect "cpu"."""

    on_gpu = Mention(
        r"(?:CudaDevice|GpuDevice|\[cuda|\[gpu)\(id=\d|device info: (?:NVIDIA|Tesla)|"
        rf"{_ASKED}gpu",
        "0.11.1 [CudaDevice(id=0)]",
        shows=Device.GPU,
        lists_devices=True,
    )
    on_cpu = Guess(
        r"CpuDevice\(id=\d|device info: cpu-\d|" + _ASKED + "cpu",
        "jax.devices (1 total, 1 local): [CpuDevice(id=0)]",
        shows=Device.CPU,
        vague=Vague.OUTCOME,
        lists_devices=True,
    )

    def test_for_gpu(self, case: Case) -> Found:
        all_start = not (_unknown_platforms(case) or _starts_every_gpu(case))
        if case.value("JAX_PLATFORMS").partition(",")[0] == "cpu" and all_start:
            effect = "makes the CPU JAX's default device. JAX obeys without a message."
            yield self.blame(case, "JAX_PLATFORMS", effect)


class JaxPlatformsGpu(_OfTheDevice, id="jax-platforms-gpu"):
    title = "JAX_PLATFORMS=gpu stops JAX from starting"
    meaning = """In JAX_PLATFORMS, gpu stands for every kind of GPU, and each must start. AMD's ROCm
    does not, so JAX fails even beside a working NVIDIA card."""
    advice = "Unset it, or write cuda."

    rocm = Proof(
        r"Unable to initialize backend 'rocm'.{0,300}?\(set JAX_PLATFORMS=|"
        r"RuntimeError: Unable to initialize backend 'rocm'",
        "RuntimeError: Unable to initialize backend 'rocm': NOT_FOUND: Could not find",
    )

    def test(self, case: Case) -> Found:
        if _starts_every_gpu(case) and not _unknown_platforms(case):
            effect = "makes JAX start every kind of GPU, AMD's ROCm included, and that fails."
            yield self.blame(case, "JAX_PLATFORMS", effect)


class JaxPlatformsInvalid(_OfTheDevice, id="jax-platforms-invalid"):
    meaning = """JAX splits JAX_PLATFORMS at commas, and neither trims nor lower-cases the parts.
    Every part must be a backend that starts. JAX_PLATFORM_NAME must name one that has started."""
    advice = "Unset it, or write the names exactly: cuda, or cuda,cpu."

    bad_platform = Proof(
        r"Backend '((?!rocm'|cuda')[^']{0,30})' is not in the list of known backends",
        "Backend 'CUDA' is not in the list of known backends: ['cpu', 'tpu', 'cuda'].",
    )

    def test(self, case: Case) -> Found:
        known = ("", "cpu", "cuda", "gpu", *_other_platforms(case))
        for entry in _unknown_platforms(case)[:1]:
            effect = f"lists {quoted(entry)}, which JAX cannot start here."
            if tidied(entry) in known:
                effect += (
                    " JAX takes each name exactly as written: lower case, no spaces or quotes."
                )
            yield self.blame(case, "JAX_PLATFORMS", effect)
        if case.value("JAX_PLATFORM_NAME").lower() not in known:
            yield self.blame(case, "JAX_PLATFORM_NAME", "names no device that JAX has here.")


class JaxPlatformsNoGpu(_OfTheDevice, id="jax-platforms-no-gpu"):
    title = "{name:JAX_PLATFORMS} demands a GPU, and JAX has none here"
    meaning = """JAX_PLATFORMS or JAX_PLATFORM_NAME demands a GPU, where JAX has none. JAX then
    raises an error, sometimes with no text, instead of using the CPU."""
    advice = "Unset it on this machine."

    no_default = Guess(
        r"assert _default_backend is not None", "assert _default_backend is not None"
    )

    def test(self, case: Case) -> Found:
        """Only where none is wanted: otherwise another cause says why there is none."""
        entries = case.value("JAX_PLATFORMS").split(",")
        has_none = not (case.vendor or (case.has_card and case.build))
        # Without a device file JAX skips cuda in silence, and moves on to the next entry.
        fails = not case.build if case.has_card else "cpu" not in entries
        is_valid = not (_unknown_platforms(case) or _starts_every_gpu(case))
        reads_default = not older(case.version, DEFAULT_DEVICE_FROM)
        demands = {
            "JAX_PLATFORMS": "cuda" in entries and is_valid and fails,
            "JAX_PLATFORM_NAME": case.value("JAX_PLATFORM_NAME").lower() in ("gpu", "cuda")
            and has_none,
            "JAX_DEFAULT_DEVICE": case.value("JAX_DEFAULT_DEVICE") == "gpu"
            and reads_default
            and has_none,
        }
        for name in () if case.wants_gpu else filter(demands.get, demands):
            yield self.blame(case, name, "forbids falling back to the CPU.")


class JaxPlatformNameCpu(_ForTheCpu, id="jax-platform-name-cpu"):
    meaning = """JAX_PLATFORM_NAME is an old way to choose the default device, and JAX still obeys
    it. Some packages set it when they are imported."""
    advice = "Unset it, and remove the line that sets it."

    def test_for_gpu(self, case: Case) -> Found:
        if case.value("JAX_PLATFORM_NAME").lower() == "cpu":
            yield self.blame(case, "JAX_PLATFORM_NAME", "is an old setting that JAX still obeys.")


class JaxDefaultDeviceCpu(_ForTheCpu, id="jax-default-device-cpu"):
    meaning = """JAX_DEFAULT_DEVICE chooses where arrays go. With cpu, all work runs there, although
    jax.devices() lists the GPU."""
    advice = "Unset it, and remove the line that sets it."

    def test_for_gpu(self, case: Case) -> Found:
        device = case.variable("JAX_DEFAULT_DEVICE")
        by_code = device and any(o.kind in (Setter.PYTHON, Setter.OPENING) for o in device.origins)
        if (
            device
            and device.value == "cpu"
            and (by_code or not older(case.version, DEFAULT_DEVICE_FROM))
        ):
            effect = "puts every array on the CPU, although jax.devices() still lists the GPU."
            yield self.blame(case, device.name, effect)


def _takes(option: Accepted, value: str) -> bool:
    if option.kind == Takes.SWITCH:
        return value.lower() in SWITCH_VALUES
    try:
        {Takes.INTEGER: int, Takes.NUMBER: float}.get(option.kind, str)(value)
    except ValueError:
        return False
    return option.kind != Takes.CHOICE or value in option.choices


class _OptionInvalid(_OfTheDevice):
    title = "{name:One of its options} stops JAX from loading"
    breaks = (Step.IMPORT, Step.BACKEND)

    def rejected(self, case: Case, of_switches: bool) -> Found:
        options = {name: Accepted(name, Takes.SWITCH) for name in SWITCHES}
        options.update({option.name: option for option in case.snapshot.accepted})
        for name, option in options.items():
            variable = case.variable(name)
            if variable is None or (option.kind == Takes.SWITCH) != of_switches:
                continue
            wanted = _WANTED.get(option.kind) or listed(option.choices, 8, "or")
            if re.fullmatch("JAX_NUM_CPU_DEVICES=0+", f"{name}={variable.value}"):
                wanted += " above 0"
            elif _takes(option, variable.value):
                continue
            fixes = change_variable(case, name, None, f"Unset it, or write {wanted}.")
            said = f"{setting(variable)}, but JAX takes only {wanted}."
            yield self.found(said, *who_set(case, name), *fixes, name=name)


class JaxSwitchInvalid(_OptionInvalid, id="jax-switch-invalid"):
    meaning = """JAX reads switches such as JAX_ENABLE_X64 when it is imported, and raises an error
    for anything but a plain true or false. An empty value fails too."""
    advice = "Unset it, or write true or false."

    bad_switch = Proof(
        r"invalid truth value '.{0,40}?' for environment '(JAX_\w{1,50})'",
        "ValueError: invalid truth value 'maybe' for environment 'JAX_ENABLE_X64'",
        name="{0}",
    )

    def test(self, case: Case) -> Found:
        return self.rejected(case, of_switches=True)


class JaxOptionInvalid(_OptionInvalid, id="jax-option-invalid"):
    meaning = """JAX reads its options from variables as it is imported, and refuses a value that is
    not a number where it wants one, or not among an option's choices. The installed JAX's own
    source says which values those are."""
    advice = "Unset the variable, or give it one of the values that the report lists."

    bad_option = Proof(
        r'Invalid value ".{0,40}?" for JAX flag',
        'ValueError: Invalid value "big" for JAX flag jax_default_matmul_precision',
    )

    def test(self, case: Case) -> Found:
        device = case.variable("JAX_DEFAULT_DEVICE")
        known = ("cpu", "gpu", *{"tpu"} & {*_other_platforms(case)})
        if device and device.value not in known and not older(case.version, DEFAULT_DEVICE_FROM):
            effect = 'names no device here. JAX takes "cpu" or "gpu", exactly so.'
            yield self.blame(case, device.name, effect)
        yield from self.rejected(case, of_switches=False)


class CudaCheckSkipped(OfJax, id="cuda-check-skipped", at=At.UNHEEDED):
    title = "JAX's own check of the CUDA libraries is off"
    meaning = """JAX_SKIP_CUDA_CONSTRAINTS_CHECK turns JAX's check of the CUDA libraries off with
    any value, even 0 or false."""
    advice = "Unset it."
    severity = Severity.WARNING

    def test_for_gpu(self, case: Case) -> Found:
        name = "JAX_SKIP_CUDA_CONSTRAINTS_CHECK"
        effect = "turns it off: any value does, even this one."
        if case.gpu_build and case.value(name).lower() in ("0", "false", "no", "off"):
            yield self.found(*corrected(case, name, effect, None, "Unset it to have the check."))
