"""Does the framework have packages for this system, and can they use a GPU?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.releases import MAJORS
from jaxcheck.frameworks.keras.choice import select_backend, uses_keras
from jaxcheck.model.backends import CPU_ONLY, MISSING
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, Step
from jaxcheck.model.versions import older, release
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import shell_fix
from jaxcheck.records.wording import Key

NOTHING_TO_INSTALL = (*MISSING, *CPU_ONLY)
_NO_USE_FOR_A_DRIVER = (*CPU_ONLY, "no-gpu", "jax-platforms-cpu", "session-locked-on-cpu")


@rule(Stage.PYTHON, for_gpu=True)
def system_has_cuda(case: Case) -> Iterator[Hypothesis]:
    if not (case.wants_cuda and case.system_bars_gpu):
        return
    if case.on_windows:
        yield propose(
            "windows-no-cuda",
            f"{case.label} cannot use a GPU on Windows itself",
            f"{case.label}'s Windows packages run on the CPU only. Its CUDA packages are for "
            "Linux.",
            *_ways_to_the_gpu(case),
            device=Device.CPU,
            hides=_NO_USE_FOR_A_DRIVER,
        )
    else:
        yield propose(
            "macos-no-cuda",
            f"{case.label} cannot use CUDA on macOS",
            f"There is no CUDA for macOS, so {case.label} runs on the CPU.",
            Fix("Use the CPU here, or a Linux machine with an NVIDIA GPU."),
            device=Device.CPU,
            hides=_NO_USE_FOR_A_DRIVER,
        )


def _ways_to_the_gpu(case: Case) -> tuple[str | Fix, ...]:
    """WSL2 is a long detour, so it is offered only if there may be a GPU to reach."""
    elsewhere = Fix("Use the CPU here, or another machine for the GPU.")
    if case.shows_absence and not (case.has_card or case.later):
        return Key("No NVIDIA driver lists a GPU here, so WSL2 would not help."), elsewhere
    oldest = min(
        (MAJORS[m].oldest_capability for m in (o.cuda for o in case.framework.offers if o.cuda)),
        key=release,
    )
    gpus = case.target_gpus if case.later else case.local_gpus
    if gpus and all(older(gpu.capability, oldest) for gpu in gpus):
        too_old = f"The {gpus[0].name} is too old for those too, so WSL2 would not help."
        return Key(too_old), elsewhere
    install = f"Install WSL2, then install R and {case.label} inside it. Keep the Windows driver."
    return (
        shell_fix(install, "wsl --install"),
        Fix("PyTorch does use the GPU on Windows itself, and Keras can run on it."),
    )


@rule(Stage.PYTHON)
def wheels_can_run(case: Case) -> Iterator[Hypothesis]:
    host, python = case.host, case.python
    if python is None or python.failure:
        return
    binaries = case.framework.binaries
    compiled = case.installed.get(binaries) if binaries else case.package
    from_pypi = compiled is None or compiled.installer != "conda"
    needs_avx = case.backend != "torch"  # which picks its instructions as it runs
    if host.apple_silicon and python.machine == "x86_64" and needs_avx:
        yield propose(
            "macos-rosetta",
            "This is an Intel Python on an Apple silicon Mac",
            f"It runs through Rosetta, where {case.label}'s packages do not work.",
            Fix("Install the arm64 builds of R and Python, and make the environment again."),
            breaks=FROM_IMPORT,
            device=Device.NONE,
            hides=NOTHING_TO_INSTALL,
        )
    elif host.avx is False and python.machine == "x86_64" and from_pypi and needs_avx:
        yield propose(
            "cpu-no-avx",
            f"This processor lacks AVX, which {case.label}'s packages need",
            "/proc/cpuinfo lists no avx flag. Virtual machines often hide it.",
            Fix(
                'In a virtual machine, set the CPU type to "host". Otherwise build it from source.'
            ),
            breaks=FROM_IMPORT,
            device=Device.NONE,
        )
    elif python.libc == "musl" and (case.wants_cuda or compiled is None):
        yield propose(
            "musl-no-wheels",
            f"{case.label} has no packages for musl systems, such as Alpine",
            f"{case.label}'s and NVIDIA's packages need the GNU C library.",
            Fix("Use a system or image with glibc, such as Debian or Ubuntu."),
            breaks=(Step.IMPORT, *FROM_BACKEND),
            device=Device.CPU if compiled else Device.NONE,
            hides=NOTHING_TO_INSTALL,
        )


@rule(Stage.PACKAGES)
def apple_gpu_is_used(case: Case) -> Iterator[Hypothesis]:
    on_the_cpu = case.backend != "torch" and case.vendor is None and case.options.expect != "cpu"
    if case.host.apple_silicon and on_the_cpu and uses_keras(case):
        yield propose(
            "apple-gpu-unused",
            "Keras can use this Mac's GPU, through PyTorch",
            f"{case.label}'s plugin for Apple's GPUs is no longer maintained. PyTorch's is, and "
            "Keras takes it by itself, whatever keras3 says of `gpu = TRUE`.",
            *select_backend(case, "torch"),
            severity=Severity.NOTE,
        )


@rule(Stage.PACKAGES)
def vendor_is_named(case: Case) -> Iterator[Hypothesis]:
    if case.vendor and case.shows_absence:
        yield propose(
            "other-vendor",
            f"This {case.label} is for {case.vendor.name}'s hardware; causes are known only for "
            "NVIDIA's",
            "Only a full check can tell where it runs. Drivers and libraries were not checked.",
            Fix(
                f"If {case.label} misses the device, follow {case.vendor.name}'s own instructions."
            ),
            severity=Severity.NOTE,
        )
