"""Is there a card, and a running driver that takes it and that this user may reach?"""

from __future__ import annotations

import os

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import MODULES, driver_fix, driver_limits
from jaxcheck.cuda.gpus import Generation, generation_of
from jaxcheck.model.fix import Fix
from jaxcheck.model.versions import older
from jaxcheck.records.cause import About, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_KERNEL_LOG, SEE_SMI, Check
from jaxcheck.records.messages import Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import root_fix, search_too, shell_fix
from jaxcheck.records.wording import capitalised, listed

from .obstacles import Obstacle


def _is_mismatched(case: Case) -> bool:
    smi = case.driver.smi
    return bool(smi and (smi.status == releases.SMI_MISMATCH or "version mismatch" in smi.message))


def _running_module(case: Case) -> str | None:
    return None if _is_mismatched(case) else case.driver.module_version


def _without_module(case: Case) -> list[str] | None:
    """What is known of the card, if no kernel module has it."""
    driver = case.driver
    if case.host.wsl or driver.module_version or driver.device_files or case.local_gpus:
        return None
    cards = [f"There is an NVIDIA card at PCI address {listed(driver.cards)}."]
    others = (name for name in driver.card_drivers if name != "nvidia")
    taken = [f"The kernel has given it to {name}, which cannot run CUDA." for name in others]
    return cards + taken if driver.cards else taken


class NoGpu(Obstacle, id="no-gpu"):
    title = "A GPU is expected, and this machine has no NVIDIA one"
    meaning = "You asked for a GPU, and there is no sign of an NVIDIA card."
    advice = 'Use a machine with an NVIDIA GPU, or expect "cpu" or "gpu-later".'
    check = SEE_SMI
    also_from = {"no-kernel-driver": 2, "no-visible": 2}

    said_no_gpu = Mention(
        r"(?:machine|host|node|server|laptop) (with(?:out a?| no)|has no) GPU|"
        r"CPU-only (?:machine|host|node|server)",
        "System: a host with no GPU, jax 0.4.30",
    )

    def can_tell(self, case: Case) -> bool:
        return case.shows_absence

    def obstructs(self, case: Case) -> Found:
        unlisted = "The system lists no NVIDIA card, and neither does any driver."
        return () if case.has_card else [self.found(unlisted, *case.smi_says)]

    def is_likely(self, case: Case) -> object:
        return self.said_no_gpu.said_in(case)


class DriverUnfitForGpu(Obstacle, id="driver-unfit-for-gpu"):
    title = "The {driver:driver} is {unfit:unfit} for {gpu:this GPU}"
    meaning = """A driver ignores GPUs that came after it, and those that NVIDIA has dropped. RTX 50
    and other Blackwell GPUs need 570 or later. The 580 series is the last for Maxwell, Pascal and
    Volta (GTX 900, GTX 10, V100), and 470 the last for Kepler (K80)."""
    advice = """Install a driver that supports the GPU, and reboot. For an old GPU, keep updates
    from replacing it."""
    check = SEE_KERNEL_LOG
    also_from = {"smi-no-devices": 3}

    needs_legacy = Proof(
        r"supported through the NVIDIA (\d{3})\.xx Legacy drivers",
        "NVRM: supported through the NVIDIA 470.xx Legacy drivers. Please",
        unfit="too new",
        last="{0}",
    )

    def obstructs(self, case: Case) -> Found:
        libcuda = case.library("cuda")
        file = libcuda and (libcuda.own or libcuda.loaded)
        # Unless their module is running, the libraries show which driver is installed.
        version = _running_module(case) or (file.version if file else None)
        if case.newest_card and not case.local_gpus:
            yield from self._misfit(case, "this GPU", case.newest_card, version, self.hides)

    def test_for_gpu(self, case: Case) -> Found:
        yield from super().test_for_gpu(case)
        version = case.options.target_driver
        named = {generation_of(g.capability): g.name for g in case.target_gpus or case.judged_gpus}
        for kind, name in named.items() if case.wants_cuda and not case.gpus_are_obsolete else ():
            # Only the oldest of several drivers is known, and it may be for another of the GPUs.
            if kind and (len(named) == 1 or kind.is_dropped_by(version)):
                for found in self._misfit(case, f"the {name}", kind, version, ()):
                    slots = {**found.slots, "driver": "target driver"}
                    yield found._replace(about=About(target=True), slots=slots)

    def _misfit(
        self, case: Case, gpu: str, kind: Generation, version: str | None, hides: tuple[str, ...]
    ) -> Found:
        age, needs = "too old", f"needs driver {kind.first_driver} or later"
        if kind.is_dropped_by(version):
            age, needs = "too new", f"has no driver after the {kind.last_driver} series"
        elif not older(version, kind.first_driver):
            return
        evidence = f"{capitalised(gpu)} ({kind.name}) {needs}. Driver {version} ignores it."
        if case.major <= releases.CURRENT_FROM:  # which any fitting driver runs
            hides += ("driver-too-old",)
        yield self.found(evidence, hides=hides, unfit=age, gpu=gpu)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        last = f" Its last is the {slots['last']} series." if "last" in slots else ""
        yield driver_fix(case, f"Install a driver that supports it, then reboot.{last}")


class KernelModuleWrong(Obstacle, id="kernel-module-wrong"):
    title = "This GPU needs the driver's {module:other kernel module}"
    meaning = """The Linux driver comes with one of two kernel modules. RTX 50 and other Blackwell
    GPUs run only with the open one, and GPUs before Turing (GTX 10, V100) only with the proprietary
    one."""
    advice = """Install the driver with the other module, and reboot. On Ubuntu, the open one's
    packages end in -open, as in nvidia-driver-580-open."""
    check = SEE_KERNEL_LOG
    only_on_linux = True
    also_from = {"smi-no-devices": 2}

    needs_open = Proof(
        r"requires use of the NVIDIA open kernel module",
        "NVRM: installed in this system requires use of the NVIDIA open kernel modules.",
        module="open kernel module",
    )
    needs_closed = Proof(
        r"nvidia\.ko because it does not include the required GPU",
        "NVRM: nvidia.ko because it does not include the required GPU",
        module="proprietary kernel module",
    )
    said_blackwell = Mention(
        r"(RTX 50[5-9]0|Blackwell|10de:2[9b-f][0-9a-f]{2})",
        "RTX 5080 with CUDA capability sm_120 is not compatible with the current PyTorch",
    )
    said_open = Mention(
        r"NVIDIA UNIX (Open) Kernel Module", "NVRM version: NVIDIA UNIX Open Kernel Module"
    )

    def obstructs(self, case: Case) -> Found:
        card, is_open = case.newest_card, case.driver.open_module
        if not (card and _running_module(case)) or case.local_gpus or is_open is None:
            return
        if card.open_module not in (None, is_open):
            loaded = f"The {MODULES[is_open]} is loaded, which cannot start this GPU ({card.name})."
            yield self.found(loaded, *case.smi_says, module=MODULES[not is_open])

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        summary = "Install the driver's other kernel module, then reboot."
        yield driver_fix(case, summary if case.generations else self.advice)

    def allows(self, case: Case, said: Said) -> object:
        is_right = self.said_blackwell.said_in(case) and self.said_open.said_in(case)
        return not (said.is_guess and (is_right or case.host.wsl))

    def is_likely(self, case: Case) -> object:
        return self.said_blackwell.said_in(case)


class DriverVersionMismatch(Obstacle, id="driver-version-mismatch"):
    title = "The driver's parts have different versions"
    meaning = """The driver's libraries were upgraded while its old kernel module kept running.
    Automatic updates do this."""
    advice = "Reboot, to load the matching module."
    needs_root = True
    check = SEE_SMI
    also_from = {"no-compat": 2, "other-dso": 2}

    smi_mismatch = Mention(
        r"[Dd]river/library version mismatch|does not match DSO version|"
        r"NVRM: API mismatch",
        "does not match DSO version 580.65.6 -- cannot find working devices in this",
    )
    not_matching = Guess(
        r"cudaErrorSystemDriverMismatch|CUDA_ERROR_SYSTEM_DRIVER_MISMATCH|"
        r"unsupported display driver / cuda",
        "unsupported display driver / cuda driver combination",
    )

    def can_tell(self, case: Case) -> bool:
        return super().can_tell(case) or not case.shows_absence

    def obstructs(self, case: Case) -> Found:
        module, library = case.driver.module_version, case.version_loaded("cuda")
        evidence = ["The driver was upgraded, and its old kernel module is still running."]
        if module and library:
            evidence.append(f"The module is {module}, and the libraries are {library}.")
        if _is_mismatched(case):
            yield self.found(*evidence, *case.smi_says)


class DriverMissing(Obstacle, id="driver-missing"):
    title = "The NVIDIA driver is not installed"
    meaning = """There is an NVIDIA card, but no NVIDIA driver. pip installs CUDA's libraries, never
    the driver."""
    advice = """Install your distribution's NVIDIA driver, then reboot. On Ubuntu: `sudo
    ubuntu-drivers install`. No CUDA toolkit is needed."""
    check = SEE_SMI
    also_from = {"no-libcuda": 2}

    no_kernel_driver = Guess(
        r"kernel driver does not appear to be running|"
        r"Found no NVIDIA driver|Could not find any nv files",
        "RuntimeError: Found no NVIDIA driver on your system.",
        vague=Vague.PART,
    )
    host_lacks_driver = Guess(
        r"load library failed: libnvidia-ml\.so|"
        r"libnvidia-ml\.so\.1: cannot open",
        "load library failed: libnvidia-ml.so.1: cannot open shared object file",
    )
    no_smi = Guess(
        r"nvidia-smi: (?:command )?not found|command not found: nvidia-smi",
        "bash: nvidia-smi: command not found",
        vague=Vague.HINT,
        check=Check("lspci | grep -i nvidia"),
    )

    def obstructs(self, case: Case) -> Found:
        evidence = _without_module(case)
        if evidence is not None and case.driver.smi is None and case.lacks_libcuda:
            yield self.found(*evidence)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield driver_fix(case, self.advice if case.on_linux else "Install NVIDIA's driver.")


class DriverNotLoaded(Obstacle, id="driver-not-loaded"):
    title = "The driver's kernel module is not loaded"
    meaning = """The driver is installed, but its kernel module is not running. That follows a
    kernel update, or Secure Boot refusing an unsigned module."""
    advice = """Run `sudo modprobe nvidia`, or reboot. If that fails, reinstall the driver for this
    kernel. Secure Boot refuses a module that is not signed."""
    check = SEE_SMI
    only_on_linux = True
    also_from = {"no-device": 2, "no-kernel-driver": 3}

    smi_not_loaded = Mention(
        r"couldn't communicate with the NVIDIA driver|"
        r"nvml error: driver not loaded|could not insert 'nvidia'|Module nvidia not found",
        "couldn't communicate with the NVIDIA driver.",
    )

    def can_tell(self, case: Case) -> bool:
        said = case.driver.smi and case.driver.smi.status == releases.SMI_NOT_LOADED
        return super().can_tell(case) or bool(said and not case.shows_absence)

    def obstructs(self, case: Case) -> Found:
        if (evidence := _without_module(case)) is not None:
            yield self.found(*evidence, *case.smi_says)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield root_fix("Load the module, or reboot.", "sudo modprobe nvidia")
        again = "If that fails, reinstall the driver for this kernel."
        yield Fix(" ".join((again, "Secure Boot refuses unsigned modules.", *driver_limits(case))))

    def allows(self, case: Case, said: Said) -> object:
        return not case.local_gpus


class LibcudaMissing(Obstacle, id="libcuda-missing"):
    title = "The driver's CUDA library is missing"
    meaning = """The loader cannot find libcuda.so.1, the part of the driver that CUDA programs
    call. Some distributions package it apart from the rest."""
    advice = "Install the driver's compute libraries (libcuda1, or libnvidia-compute on Ubuntu)."
    needs_root = True
    check = SEE_SMI
    only_on_linux = True
    also_from = {"host-lacks-driver": 2}

    no_libcuda = Guess(
        r"cuInit.{0,120}?(?:\(303\)|error 303)|libcuda\.so(?:\.1)?: cannot open|"
        r"unable to find libcuda\.so DSO|cuGetErrorName failed|'nvcuda\.dll'; dlerror",
        "was unable to find libcuda.so DSO loaded into this program.",
    )

    def obstructs(self, case: Case) -> Found:
        libcuda = case.library("cuda")
        if libcuda is None or libcuda.loaded:
            return
        said = f"{libcuda.soname} cannot be found. It comes with the driver, never with pip."
        if folder := os.path.dirname(next(iter(libcuda.nearby), "")):
            unsearched = f"There is one in {folder}, but that folder is not searched."
            yield self.found(said, unsearched, search_too(case, folder))
        else:
            yield self.found(said)


class DeviceFilesMissing(Obstacle, id="device-files-missing"):
    title = "The GPU's device files are missing"
    meaning = """CUDA reaches the GPU through /dev/nvidiactl and /dev/nvidia0, or /dev/dxg. None of
    them exists."""
    advice = "Run nvidia-modprobe or nvidia-smi once. In a sandbox, allow the device files."
    check = Check("ls /dev/nvidia* /dev/dxg")
    only_on_linux = True
    also_from = {"on-cpu": 2, "gpu-requested": 2, "no-smi": 2}

    def obstructs(self, case: Case) -> Found:
        if not case.driver.device_files:
            yield self.found("Without /dev/nvidiactl or /dev/nvidia0, CUDA is skipped.")

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield shell_fix("Create them. In a sandbox, allow them instead.", "nvidia-modprobe -u -c=0")
        yield root_fix("If that is refused, run `nvidia-modprobe -u -c=0` as root.")


class DeviceFilesForbidden(Obstacle, id="device-files-forbidden"):
    title = "You have no permission to use the GPU"
    meaning = "The GPU's device files exist, but this user may not open them."
    advice = "Join the group that owns them, often video."

    smi_forbidden = Proof(
        r"Failed to initialize NVML: Insufficient Permissions",
        "Failed to initialize NVML: Insufficient Permissions",
    )

    def obstructs(self, case: Case) -> Found:
        forbidden = set(case.driver.forbidden_files)
        cards = {path for path in case.driver.device_files if path[-1].isdigit()}
        if (forbidden - cards or (cards and cards <= forbidden)) and not case.host.slurm:
            yield self.found(f"This user may not open {listed(case.driver.forbidden_files)}.")

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.host.root:
            return [Fix("A sandbox forbids it, even to root. In a service, see its DevicePolicy.")]
        add = f"Add {case.host.user or 'this user'} to the group that owns /dev/nvidia*."
        return [root_fix(f"{add} That counts from the next login.")]
