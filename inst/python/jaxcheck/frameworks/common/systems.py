"""Does the framework have packages for this system, and can they use a GPU?"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.framework import System
from jaxcheck.cuda.releases import CURRENT_FROM, MAJORS
from jaxcheck.frameworks.keras.choice import select_backend, uses_keras
from jaxcheck.model.backends import CPU_ONLY, MISSING
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, Step
from jaxcheck.model.versions import older
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES, SEE_PYTHON, Check
from jaxcheck.records.messages import Guess, Mention, Proof, Said
from jaxcheck.records.remedies import shell_fix
from jaxcheck.records.wording import Key

_NOTHING_TO_INSTALL = (*MISSING, *CPU_ONLY)
_NO_USE_FOR_A_DRIVER = (*CPU_ONLY, "no-gpu", "jax-platforms-cpu", "session-locked-on-cpu")
_SEE_PROCESSOR = Check(
    'python -c "import platform; print(platform.machine(), platform.processor())"'
)


class SystemLibraryTooOld(Cause, id="system-library-too-old", at=At.SYSTEM):
    title = "A library of the system is too old: it lacks {symbol}"
    meaning = "A package was built against a newer C or C++ library than the one that was loaded."
    advice = """In a conda environment, run `conda install --override-channels -c conda-forge
    libstdcxx-ng` and put its lib folder first on LD_LIBRARY_PATH. Otherwise use an older release of
    the package, or a newer Linux."""
    also_from = {"old-symbols": 2}
    akin = "r-torch-cannot-load"
    without_python = True

    old_glibc = Proof(
        r"version [`'‘](GLIBC_[\d.]{1,8})['’] not found",
        "libm.so.6: version `GLIBC_2.29' not found",
        symbol="{0}",
    )

    def allows(self, case: Case, said: Said) -> object:
        return said.known is self.old_glibc or case.log.of_r_torch or not case.from_r


class WindowsNoCuda(Cause, id="windows-no-cuda", at=At.SYSTEM):
    title = "{framework} cannot use a GPU on Windows itself"
    meaning = """JAX has no CUDA packages for Windows, and TensorFlow has had none since 2.10. They
    can use the GPU from Linux under WSL2."""
    advice = """Install WSL2, then R, Python and the framework inside it. Or use PyTorch, which has
    them."""
    device = Device.CPU
    hides = _NO_USE_FOR_A_DRIVER
    loses_gpu = of_system = True
    check = SEE_PYTHON
    also_from = {"no-extra": 2}

    no_windows_wheels = Guess(
        r"(?:No matching distribution found for|satisfies the "
        r"requirement) (?:jax-cuda\d\d|nvidia-nccl|jaxlib==[\d.]{1,9}\+cuda)|"
        r"GPU usage not supported on Windows",
        "satisfies the requirement jaxlib==0.4.7+cuda11.cudnn82 (from jax[cuda11-cudnn82])",
    )

    def test_for_gpu(self, case: Case) -> Found:
        # A text may show an old TensorFlow, or someone's own build, at work on the GPU.
        if not (case.wants_cuda and case.system_bars_gpu and case.on_windows) or case.log.cuda_ran:
            return
        why = (
            f"{case.label}'s Windows packages run on the CPU only. Its CUDA packages are for Linux."
        )
        elsewhere = Fix("Use the CPU here, or another machine for the GPU.")
        gpus = case.target_gpus if case.later else case.local_gpus
        oldest = MAJORS[CURRENT_FROM].oldest_capability
        # WSL2 is a long detour, so it is offered only if there may be a GPU to reach.
        if case.shows_absence and not (case.has_card or case.later):
            useless = "No NVIDIA driver lists a GPU here, so WSL2 would not help."
            yield self.found(why, Key(useless), elsewhere)
        elif gpus and all(older(gpu.capability, oldest) for gpu in gpus):
            useless = f"The {gpus[0].name} is too old for those too, so WSL2 would not help."
            yield self.found(why, Key(useless), elsewhere)
        else:
            yield self.found(why)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        summary = (
            f"Install WSL2, then install R and {case.label} inside it. Keep the Windows driver."
        )
        yield shell_fix(summary, "wsl --install")
        yield Fix("PyTorch does use the GPU on Windows itself, and Keras can run on it.")

    def allows(self, case: Case, said: Said) -> object:
        offered = any(o.cuda and System.WINDOWS in o.systems for o in case.framework.offers)
        return (case.on_windows or not case.log.knows_system) and not (case.log.cuda_ran or offered)

    def is_likely(self, case: Case) -> object:
        return case.on_windows


def _needs_avx(case: Case) -> bool:
    python = case.python
    on_x86 = python is not None and not python.failure and python.machine == "x86_64"
    return on_x86 and case.framework.needs_avx


class MacosRosetta(Cause, id="macos-rosetta", at=At.SYSTEM):
    title = "This is an Intel Python on an Apple silicon Mac"
    meaning = """An Intel build of Python is running on Apple silicon, through Rosetta. An Intel
    build of R forces that. The packages of JAX and TensorFlow do not work there."""
    advice = "Install the arm64 builds of R and Python, and then build a new environment."
    builds = True
    breaks = FROM_IMPORT
    device = Device.NONE
    hides = (*_NOTHING_TO_INSTALL, "cpu-no-avx")
    check = _SEE_PROCESSOR
    also_from = {"illegal": 2}

    no_avx = Proof(
        r"built using AVX instructions|"
        r"compiled to use (?:AVX|SSE|FMA)\w{0,5} instructions, but these",
        "built using AVX instructions, which your CPU and/or operating system do not support.",
    )
    other_architecture = Proof(
        r"incompatible architecture \(have '?(?:x86_64|arm64)|"
        r"Your current architecture is (?!\d)\w{1,10}; however|mach-o, but wrong architecture",
        "incompatible architecture (have 'x86_64', need 'arm64')",
    )

    def test(self, case: Case) -> Found:
        if case.host.apple_silicon and _needs_avx(case):
            yield self.found(f"It runs through Rosetta, where {case.label}'s packages do not work.")

    def allows(self, case: Case, said: Said) -> object:
        return self.is_likely(case) or not (case.shows_absence or case.log.knows_system)

    def is_likely(self, case: Case) -> object:
        return case.host.system == "Darwin" and (case.host.apple_silicon or not case.shows_absence)


class MacosNoCuda(Cause, id="macos-no-cuda", at=At.SYSTEM):
    title = "{framework} cannot use CUDA on macOS"
    meaning = "A GPU was expected, but there is no CUDA for macOS."
    advice = "Use the CPU here, or a Linux machine with an NVIDIA GPU."
    device = Device.CPU
    hides = _NO_USE_FOR_A_DRIVER
    of_system = True

    def test_for_gpu(self, case: Case) -> Found:
        if case.wants_cuda and case.system_bars_gpu and not case.on_windows:
            yield self.found(f"There is no CUDA for macOS, so {case.label} runs on the CPU.")


class CpuNoAvx(Cause, id="cpu-no-avx", at=At.SYSTEM):
    title = "This processor lacks AVX, which {framework}'s packages need"
    meaning = """The x86-64 packages of JAX and TensorFlow use AVX instructions. This processor
    lacks them, or a virtual machine hides them."""
    advice = 'In a virtual machine, set the CPU type to "host". Otherwise build it from source.'
    breaks = FROM_IMPORT
    device = Device.NONE
    check = _SEE_PROCESSOR
    also_from = {"no-avx": 2}

    illegal = Guess(
        r"[Ii]llegal (?:hardware )?instruction|caught illegal operation",
        "Illegal instruction (core dumped)",
    )

    def test(self, case: Case) -> Found:
        from_pypi = case.compiled is None or case.compiled.installer != "conda"
        if case.host.avx is False and from_pypi and _needs_avx(case):
            yield self.found("/proc/cpuinfo lists no avx flag. Virtual machines often hide it.")

    def allows(self, case: Case, said: Said) -> object:
        return not MacosRosetta().is_likely(case)


class MuslNoWheels(Cause, id="musl-no-wheels", at=At.SYSTEM):
    title = "{framework} has no packages for musl systems, such as Alpine"
    meaning = """Alpine and some other systems use the musl C library. The frameworks and NVIDIA
    publish packages only for glibc."""
    advice = "Use a system or image with glibc, such as Debian or Ubuntu."
    breaks = (Step.IMPORT, *FROM_BACKEND)
    hides = _NOTHING_TO_INSTALL
    without_python = True

    no_glibc = Proof(
        r"Error loading shared library ld-linux|Error relocating /",
        "Error loading shared library ld-linux-x86-64.so.2: No such file or directory",
    )

    def test(self, case: Case) -> Found:
        if case.python and case.python.libc == "musl" and (case.wants_cuda or not case.compiled):
            why = f"{case.label}'s and NVIDIA's packages need the GNU C library."
            yield self.found(why, device=Device.CPU if case.compiled else Device.NONE)


class WindowsDllMissing(Cause, id="windows-dll-missing", at=At.EARLY_FAILURE):
    title = "Windows cannot load a library that {framework} needs"
    meaning = """Windows does not say which one. Most often it is Microsoft's Visual C++ runtime,
    which the packages need and do not bring, and which is missing or too old."""
    advice = """Install the latest Visual C++ Redistributable (x64), from Microsoft's site or with
    `winget install Microsoft.VCRedist.2015+.x64`. If that is not enough, make the environment
    again."""
    stage = Stage.PACKAGES
    check = SEE_PACKAGES
    also_from = {"torch-no-omp": 2}

    tf_no_runtime = Proof(
        r"Could not find the DLL\(s\) 'msvcp140",
        "Could not find the DLL(s) 'msvcp140.dll or msvcp140_1.dll'",
        by="tensorflow",
        shows=Device.NONE,
    )
    no_dll = Proof(
        r"DLL load failed|Visual C\+\+ Redistributable is not installed|"
        r"\[WinError (?:126|1114)\].{0,200}?Error loading(?!.{0,300}?fbgemm)",
        "[WinError 126] The specified module could not be found. Error loading",
    )


class OtherVendor(Cause, id="other-vendor", at=At.REMARK):
    title = "This {framework} is for {maker}'s hardware; causes are known only for NVIDIA's"
    meaning = """The framework is set up for a device from AMD, Apple, Intel or Google. The test run
    still says where it runs and whether it computes correctly, but jaxcheck knows drivers,
    libraries and causes only for NVIDIA."""
    advice = "If it misses the device, follow its vendor's instructions."
    stage = Stage.DRIVER
    severity = Severity.NOTE

    on_other = Mention(
        r"(?:Rocm|Tpu)Device\(id=\d|\[(?:rocm|METAL)\(id=\d",
        "[TpuDevice(id=0, process_index=0, coords=(0,0,0), core_on_chip=0)]",
        by="jax",
        lists_devices=True,
    )

    def test(self, case: Case) -> Found:
        if case.vendor and case.shows_absence:
            yield self.found(
                "Only a full check can tell where it runs. Drivers and libraries were not checked.",
                maker=case.vendor.name,
            )


class AppleGpuUnused(Cause, id="apple-gpu-unused", at=At.REMARK):
    title = "Keras can use this Mac's GPU, through PyTorch"
    meaning = """On Apple silicon, the GPU plugins of JAX and TensorFlow are no longer maintained.
    PyTorch uses that GPU by itself, through MPS."""
    advice = "Use Keras's torch backend."
    stage = Stage.PACKAGES
    severity = Severity.NOTE

    def test(self, case: Case) -> Found:
        on_gpu = case.framework.uses_apple_gpu or case.vendor
        if (
            case.host.apple_silicon
            and uses_keras(case)
            and not (on_gpu or case.options.expect == "cpu")
        ):
            yield self.found(
                f"{case.label}'s plugin for Apple's GPUs is no longer maintained. PyTorch's is, "
                "and Keras takes it by itself, whatever keras3 says of `gpu = TRUE`.",
                *select_backend(case, "torch"),
            )
