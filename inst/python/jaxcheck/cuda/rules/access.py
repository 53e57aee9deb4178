"""Can this process reach a GPU through a working driver?

These causes exclude each other, so the checks run in order and the first that objects wins.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import MODULES, driver_fix, driver_limits, unfit_driver
from jaxcheck.model.backends import CPU_ONLY
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Stage
from jaxcheck.model.steps import RUNNING, Step
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import longer_wait, search_too, shell_fix
from jaxcheck.records.without_root import root_fix
from jaxcheck.records.wording import listed

from . import clusters, containers


def _smi_status(case: Case) -> int | None:
    return case.driver.smi.status if case.driver.smi else 0


def _silent_driver(case: Case) -> Hypothesis | None:
    smi, init = case.driver.smi, case.driver.init
    hung = init.code is None if init else smi is not None and smi.status is None
    if not hung:
        return None
    silent = [part.message for part in (smi, init) if part and "did not answer" in part.message]
    fixes = (longer_wait(case), root_fix("If it never answers, the driver is stuck: reboot."))
    title = "The NVIDIA driver does not answer"
    return propose(
        "driver-not-answering",
        title,
        *silent,
        *fixes,
        breaks=(Step.BACKEND,),
        device=Device.UNKNOWN,
        hides=("nvidia-smi-failed", "python-choice-failed"),
    )


def _wsl(case: Case) -> Hypothesis | None:
    libcuda = case.library("cuda")
    if not case.host.wsl or libcuda is None:
        return None
    if libcuda.loaded is None and not libcuda.nearby:
        evidence = [
            f"/usr/lib/wsl/lib has no {releases.DRIVER_LIBRARY}. In WSL it comes from Windows."
        ]
        fix = driver_fix(
            case,
            "Install NVIDIA's driver in Windows, never in Linux. Then run `wsl --update` there.",
        )
        return propose("wsl-no-driver", "WSL has no NVIDIA driver to use", *evidence, fix)
    # A Linux driver's library carries its version in its name. The one from Windows does not.
    if libcuda.loaded and libcuda.loaded.version and "/wsl/" not in libcuda.loaded.path:
        evidence = [f"{libcuda.loaded.path} is loaded instead of the one in /usr/lib/wsl/lib."]
        fix = root_fix(
            "Remove the Linux driver packages (nvidia-driver-*, libnvidia-compute-*, cuda-drivers)."
        )
        return propose("wsl-linux-driver", "A Linux NVIDIA driver hides WSL's own", *evidence, fix)
    return None


def _no_card(case: Case) -> Hypothesis | None:
    if case.has_card:
        return None
    evidence = ["The system lists no NVIDIA card, and neither does any driver.", *case.smi_says]
    fix = Fix('Use a machine with an NVIDIA GPU, or expect "cpu" or "gpu-later".')
    return propose(
        "no-gpu", "A GPU is expected, and this machine has no NVIDIA one", *evidence, fix
    )


def _is_mismatched(case: Case) -> bool:
    smi = case.driver.smi
    return bool(smi and (smi.status == releases.SMI_MISMATCH or "version mismatch" in smi.message))


def _card_is_refused(case: Case) -> Hypothesis | None:
    driver, card, libcuda = case.driver, case.newest_card, case.library("cuda")
    if card is None or case.local_gpus:
        return None
    # Unless their module is running, the libraries show which driver is installed.
    running = None if _is_mismatched(case) else driver.module_version
    file = libcuda and (libcuda.own or libcuda.loaded)
    if unfit := unfit_driver(case, "this GPU", card, running or (file.version if file else None)):
        return unfit
    if not running or driver.open_module is None or card.open_module in (None, driver.open_module):
        return None
    return propose(
        "kernel-module-wrong",
        f"This GPU needs the driver's {MODULES[not driver.open_module]}",
        f"The {MODULES[driver.open_module]} is loaded, which cannot start this GPU ({card.name}).",
        *case.smi_says,
        driver_fix(case, "Install the driver's other kernel module, then reboot."),
    )


def _kernel_module(case: Case) -> Hypothesis | None:
    driver = case.driver
    if _is_mismatched(case):
        module, library = driver.module_version, case.version_loaded("cuda")
        evidence = ["The driver was upgraded, and its old kernel module is still running."]
        if module and library:
            evidence.append(f"The module is {module}, and the libraries are {library}.")
        evidence += case.smi_says
        fix = root_fix("Reboot, to load the matching module.")
        return propose(
            "driver-version-mismatch", "The driver's parts have different versions", *evidence, fix
        )
    if case.host.wsl or driver.module_version or driver.device_files or case.local_gpus:
        return None
    evidence = [f"There is an NVIDIA card at PCI address {listed(driver.cards)}."] * bool(
        driver.cards
    )
    evidence += [
        f"The kernel has given it to {name}, which cannot run CUDA."
        for name in driver.card_drivers
        if name != "nvidia"
    ]
    if driver.smi is None and case.lacks_libcuda:
        fix = driver_fix(
            case,
            "Install your distribution's NVIDIA driver, then reboot. On Ubuntu: `sudo "
            "ubuntu-drivers install`. No CUDA toolkit is needed.",
        )
        return propose("driver-missing", "The NVIDIA driver is not installed", *evidence, fix)
    load = root_fix("Load the module, or reboot.", "sudo modprobe nvidia")
    rebuild = (
        "If that fails, reinstall the driver for this kernel. Secure Boot refuses unsigned modules."
    )
    return propose(
        "driver-not-loaded",
        "The driver's kernel module is not loaded",
        *evidence,
        *case.smi_says,
        load,
        Fix(" ".join((rebuild, *driver_limits(case)))),
    )


def _driver_files(case: Case) -> Hypothesis | None:
    driver, libcuda = case.driver, case.library("cuda")
    if libcuda and libcuda.loaded is None:
        evidence = [
            f"{releases.DRIVER_LIBRARY} cannot be found. It comes with the driver, never with pip."
        ]
        fix = root_fix(
            "Install the driver's compute libraries (libcuda1, or libnvidia-compute on Ubuntu)."
        )
        if libcuda.nearby:
            folder = libcuda.nearby[0].rpartition("/")[0]
            evidence.append(f"There is one in {folder}, but that folder is not searched.")
            fix = search_too(case, folder)
        return propose("libcuda-missing", "The driver's CUDA library is missing", *evidence, fix)
    if not driver.device_files:
        evidence = ["Without /dev/nvidiactl or /dev/nvidia0, CUDA is skipped."]
        fix = shell_fix("Create them. In a sandbox, allow them instead.", "nvidia-modprobe -u -c=0")
        by_root = root_fix("If that is refused, run `nvidia-modprobe -u -c=0` as root.")
        title = "The GPU's device files are missing"
        return propose("device-files-missing", title, *evidence, fix, by_root)
    cards = [path for path in driver.device_files if path[-1].isdigit()]
    shared = any(path not in cards for path in driver.forbidden_files)
    if (shared or (cards and set(cards) <= set(driver.forbidden_files))) and not case.host.slurm:
        evidence = [f"This user may not open {listed(driver.forbidden_files)}."]
        fix = root_fix(
            f"Add {case.host.user or 'this user'} to the group that owns /dev/nvidia*. That counts "
            "from the next login."
        )
        if case.host.root:
            fix = Fix("A sandbox forbids it, even to root. In a service, see its DevicePolicy.")
        return propose(
            "device-files-forbidden", "You have no permission to use the GPU", *evidence, fix
        )
    return None


@rule(Stage.DRIVER, for_gpu=True)
def gpu_is_reachable(case: Case) -> Iterator[Hypothesis]:
    started = case.driver.init and case.driver.init.uuids and case.driver.device_files
    if not case.wants_cuda or case.later or case.snapshot.driver is None or started:
        return
    checks = [
        clusters.out_of_reach,
        containers.out_of_reach,
        _wsl,
        _no_card,
        _card_is_refused,
        _kernel_module,
        _driver_files,
    ]
    if not case.shows_absence:  # only nvidia-smi's own failure can then be known
        failed = _smi_status(case) in (releases.SMI_MISMATCH, releases.SMI_NOT_LOADED)
        checks = [_kernel_module] * failed
    elif case.host.jetson:  # its driver has other files, and may have no nvidia-smi
        return
    elif not case.on_linux:
        checks = [_no_card]
    elif silent := _silent_driver(case):
        yield silent
        return
    if found := next(filter(None, (check(case) for check in checks)), None):
        device = case.device_without_driver if case.driver.device_files else case.fallback
        hides = ("cuinit-failed", "nvidia-smi-failed", *found.hides)
        yield replace(found, breaks=(Step.BACKEND,), device=device, hides=hides)


@rule(Stage.DRIVER, for_gpu=True)
def jetson_has_its_own_build(case: Case) -> Iterator[Hypothesis]:
    """Source: jax-ml/jax#40492, and bitsandbytes-foundation/bitsandbytes#1941."""
    unfit = case.has_cuda_wheels or not case.build
    if case.host.jetson and case.wants_cuda and not case.later and unfit:
        yield propose(
            "jetson-needs-own-build",
            f"A Jetson needs a {case.label} that was built for it",
            "This board has JetPack 6 or older. PyPI's CUDA packages for ARM are made for servers.",
            Fix(
                f"Use a {case.label} built for your JetPack, as in NVIDIA's Jetson containers. "
                'Or stay on the CPU, and expect "cpu".'
            ),
            breaks=RUNNING,
            device=Device.UNKNOWN if case.build else Device.CPU,
            hides=(*CPU_ONLY, "managed-env-cpu-only", "driver-too-old", "gpu-code-missing"),
        )
