"""The other facts in a text rule some of a message's causes out, and put others first."""

from __future__ import annotations

import re
from collections.abc import Callable

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory_signatures import mib_in
from jaxcheck.cuda.signatures import REFUSALS
from jaxcheck.frameworks.tensorflow.tables import MISSES_ITS_WHEELS
from jaxcheck.model.backends import CPU_ONLY
from jaxcheck.model.snapshot import Log, Message
from jaxcheck.model.variables import FRACTION, NEW_FRACTION
from jaxcheck.model.versions import older, shorten
from jaxcheck.records.signatures import Cause

Test = Callable[[Case], object]

LOW_FRACTION = 0.5
SMALL_POOL_MIB = 600


def _log(case: Case) -> Log:
    return case.snapshot.log or Log()


def from_r(case: Case) -> bool:
    return bool(case.session or _log(case).from_r)


def _values(case: Case, kind: str) -> tuple[str, ...]:
    return next((m.values for m in _log(case).messages if m.kind == kind), ())


def _fraction(case: Case) -> float | None:
    value = case.value(FRACTION) or case.value(NEW_FRACTION)
    return float(value) if re.fullmatch(r"\d?\.\d{1,6}|\d", value) else None


def _card_mib(case: Case) -> float | None:
    return next((gpu.total_mib for gpu in case.local_gpus), None)


def _pool_is_small(case: Case) -> bool:
    pool = mib_in("".join(_values(case, "pool-size")))
    return pool is not None and pool < max(SMALL_POOL_MIB, (_card_mib(case) or 0) / 4)


def _fraction_is_low(case: Case) -> bool:
    asked, card = mib_in("".join(_values(case, "out-of-memory"))), _card_mib(case)
    return 0 < (_fraction(case) or 0) <= LOW_FRACTION and not (asked and card and asked > card)


def _others_share(case: Case) -> float | None:
    """Of the GPU's memory, where PyTorch's message gives the figures."""
    for kind, order in (("torch-figures", (0, 1, 2)), ("torch-old-figures", (0, 2, 1))):
        if values := _values(case, kind):
            total, free, own = (mib_in(values[index]) or 0 for index in order)
            return (total - free - own) / total if total else None
    return None


def _others_hold_it(case: Case) -> bool:
    return (_others_share(case) or 0) > 0.5 or (_pool_is_small(case) and not _fraction_is_low(case))


def _has_old_gpu(case: Case) -> bool:
    return any(older(gpu.capability, "7.5") for gpu in case.local_gpus)


def _may_be_windows(case: Case) -> bool:
    return (case.on_windows or not _log(case).knows_system) and not _log(case).cuda_ran


def _is_rosetta(case: Case) -> bool:
    return case.host.system == "Darwin" and (case.host.apple_silicon or not case.shows_absence)


def _is_for_another_backend(case: Case) -> bool:
    return case.backend != "tensorflow" or bool(_values(case, "keras-3-frames"))


# Each of these is a cause only in one kind of place, and there it is the likeliest.
_OF_A_PLACE: dict[str, Test] = {
    "container-without-gpu": lambda case: case.host.container in ("docker", "kubernetes"),
    "container-lost-gpu": lambda case: case.host.container,
    "apptainer-without-nv": lambda case: case.host.container == "apptainer",
    "slurm-job-without-gpu": lambda case: case.host.slurm,
    "jetson-needs-own-build": lambda case: case.host.jetson,
    "macos-rosetta": _is_rosetta,
    "r-library-clash": from_r,
}
_ONLY_ON_LINUX = (
    "device-files-missing", "driver-not-loaded", "libcuda-missing", "library-shadowed",
    "wheel-missing", "kernel-module-wrong",
)  # fmt: skip
_NEEDS: dict[str, Test] = {
    **_OF_A_PLACE,
    **dict.fromkeys(_ONLY_ON_LINUX, lambda case: case.on_linux),
    **dict.fromkeys(CPU_ONLY, lambda case: not (case.build or _log(case).cuda_ran)),
    "windows-no-cuda": lambda case: _may_be_windows(case) and case.backend != "torch",
    "macos-rosetta": lambda case: _is_rosetta(case)
    or not (case.shows_absence or _log(case).knows_system),
    "cpu-no-avx": lambda case: not _is_rosetta(case),
    "system-library-too-old": lambda case: not from_r(case),
    "keras3-takes-all-memory": from_r,
    "python-request-ignored": from_r,
    "keras-backend-other": lambda case: _is_for_another_backend(case) or case.shows_absence
    or _values(case, "keras-locked") == ("backend",),
    "wheel-not-found": lambda case: case.on_linux
    and (case.version is None or shorten(case.version) in MISSES_ITS_WHEELS),
    "memory-fraction-too-low": lambda case: case.backend == "jax" and (_fraction(case) or 0) < 0.9,
    "memory-overcommitted": lambda case: case.backend != "torch",
    "gpu-memory-full": lambda case: (share := _others_share(case)) is None or share > 0.25,
}  # fmt: skip
_FAVOURS: dict[str, Test] = {
    **_OF_A_PLACE,
    "windows-no-cuda": lambda case: case.on_windows,
    "memory-fraction-too-low": _fraction_is_low,
    "gpu-memory-full": _others_hold_it,
    "no-gpu": lambda case: _values(case, "said-no-gpu"),
    "kernel-module-wrong": lambda case: _values(case, "said-blackwell"),
    "keras3-takes-all-memory": lambda case: _fraction(case) is None and _values(case, "keras3"),
    "gpu-too-new": lambda case: any(not older(g.capability or "0", "10") for g in case.local_gpus),
    "gpu-too-old": _has_old_gpu,
    "cudnn-too-new-for-gpu": _has_old_gpu,
    "driver-too-old": lambda case: older(case.driver_version, "525"),
}


def is_possible(case: Case, cause: Cause, message: Message) -> bool:
    if not _NEEDS.get(cause.id, lambda _: True)(case):
        return False
    if message.kind in ("old-jaxlib", "new-jaxlib", "plugin-version") and not case.shows_absence:
        return case.lib_version in (None, *message.values)  # else it has been changed since
    if case.shows_absence or cause.settle is None:
        return True
    if message.kind == "no-device":  # nvidia-smi and the kernel say more
        fuller = ("smi-no-devices", *(refusal.kind for refusal in REFUSALS))
        if any(other.kind in fuller for other in _log(case).messages):
            return False
    if cause.id == "kernel-module-wrong":
        is_right = _values(case, "said-blackwell") and _values(case, "said-open")
        return not (is_right or case.host.wsl)
    if cause.id == "plugin-mismatch":  # a whole list's versions were judged, and matched
        return not (case.installed.complete and case.lib_version)
    if cause.id in ("tensorflow-missing", "torch-missing", "jax-missing"):
        return case.installed.get(cause.id.removesuffix("-missing")) is None
    if cause.id == "wheel-missing":
        label = (*message.values, message.kind.removeprefix("no-"))[0].lower()
        wheel = next((c.wheel for c in releases.COMPONENTS if label in c.wheel), "none")
        return not any(package.name.startswith(wheel) for package in case.installed.packages)
    if cause.id in ("driver-not-loaded", "device-files-missing") and message.kind == "no-device":
        return not case.local_gpus
    return True


def is_favoured(case: Case, cause: Cause) -> bool:
    return bool(_FAVOURS.get(cause.id, lambda _: False)(case))
