"""Does the driver start, and does it hand this process a GPU that it may use?"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from dataclasses import replace

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.cuda.signatures import GPU_IS_BUSY, OF_CUINIT, SEE_KERNEL_LOG
from jaxcheck.cuda.visibility import hides_any_gpu, visible_gpus
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Route, Setter, Severity, Stage
from jaxcheck.model.snapshot import Variable
from jaxcheck.model.steps import FIRST_WORK, Step
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.model.versions import compare, older
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, drop_entry, put_first, shell_fix
from jaxcheck.records.without_root import root_fix
from jaxcheck.records.wording import listed, quoted, setting, versioned, who_set


def _visibility_fixes(case: Case, variable: Variable, value: str | None) -> tuple[Fix, ...]:
    """A GPU that a scheduler or a container hides is someone else's: never offer a way round."""
    if case.host.slurm == "job":
        mine = [o for o in variable.origins if o.kind not in (Setter.OTHER_FILE, Setter.WHAT_IF)]
        return (
            Fix(
                "Do not set it yourself: leave the value that Slurm gives the job."
                if mine
                else "Ask Slurm for a GPU."
            ),
        )
    if case.host.container and not variable.origins:
        return (Fix("Change it where the container is defined, if that GPU is yours to use."),)
    summary = "Unset it, to see every GPU." if value is None else "List only GPUs that exist."
    return change_variable(case, VISIBLE_DEVICES, value, summary)


@rule(Stage.DRIVER, for_gpu=True)
def gpus_are_visible(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(VISIBLE_DEVICES)
    if variable is None or not case.wants_cuda:
        return
    local = () if case.later else case.local_gpus
    visible = visible_gpus(variable.value, local)
    count = f"This machine has {len(local)} GPU{'s' * (len(local) != 1)}, numbered from 0."
    if hides_any_gpu(variable.value) or (local and not case.gpus):
        if not variable.value:
            why = "is empty, which hides every GPU. Unset, it would show them all."
        elif visible.repeated:
            why = "lists a GPU twice, which hides them all."
        else:
            why = "names no GPU." + (f" {count}" if local else " It takes numbers or UUIDs.")
        yield propose(
            "visible-devices-none",
            f"{VISIBLE_DEVICES} hides every GPU",
            f"{setting(variable)} {why}",
            *who_set(case, VISIBLE_DEVICES),
            *_visibility_fixes(case, variable, None),
            breaks=(Step.BACKEND,),
            device=case.device_without_driver,
            hides=("cuinit-failed",),
        )
    elif visible.gpus and visible.stopped_at not in (None, "-1", ""):
        entries = variable.value.split(",")
        yield propose(
            "visible-devices-cut",
            f"{VISIBLE_DEVICES} lists a GPU that does not exist",
            f"{setting(variable)} ends at {quoted(visible.stopped_at or '')}; the driver "
            f"ignores the rest. {count}",
            *who_set(case, VISIBLE_DEVICES),
            *_visibility_fixes(
                case, variable, ",".join(entries[: entries.index(visible.stopped_at or "")])
            ),
            severity=Severity.WARNING,
        )


@rule(Stage.DRIVER, for_gpu=True)
def libcuda_is_the_drivers(case: Case) -> Iterator[Hypothesis]:
    libcuda, init = case.library("cuda"), case.driver.init
    if (
        not case.wants_cuda
        or libcuda is None
        or libcuda.loaded is None
        or (init and init.code == 0)
    ):
        return
    loaded, module = libcuda.loaded, case.driver.module_version
    displaced = libcuda.through in (Route.LD_LIBRARY_PATH, Route.LD_PRELOAD)
    differs = loaded.version and module and compare(loaded.version, module) != 0
    # Forward compatibility lets a newer library run on an older module, on data-centre cards.
    consumer = any(re.search("GeForce|TITAN", gpu.name) for gpu in case.local_gpus)
    if "/stubs/" in loaded.path or (init and init.code == 34):
        finding_id, title = "libcuda-stub", "A stub is loaded in place of the driver"
        why = "A stub is an empty stand-in, meant for compiling. It cannot run anything."
    elif (
        displaced
        and not case.later
        and (
            (differs and (consumer or older(loaded.version, module)))
            or (init and init.code in (803, 804, -1))
        )
        and not (libcuda.own and libcuda.own.version == loaded.version)
    ):
        finding_id, title = "libcuda-shadowed", "Another libcuda hides the driver's own"
        why = f"It must match the kernel module, which is {module or 'another version'}."
    else:
        return
    evidence = [f"Loaded: {versioned(loaded)}" + f", through {libcuda.through}" * displaced, why]
    evidence += [f"The driver's own: {versioned(libcuda.own)}"] if libcuda.own else []
    folder = os.path.dirname(loaded.path)
    fixes: tuple[Fix, ...] = (
        root_fix(f"Take {folder} out of /etc/ld.so.conf.d, and run `ldconfig`."),
    )
    if libcuda.own:
        fixes = (*put_first(case, "LD_LIBRARY_PATH", [os.path.dirname(libcuda.own.path)]), *fixes)
    if displaced:
        evidence += who_set(case, libcuda.through, libcuda.entry)
        entries = (libcuda.entry or "", *libcuda.next_entries)
        first = [os.path.dirname(libcuda.own.path)] if libcuda.own else []
        fixes = drop_entry(case, libcuda.through, *entries, first=first)
    hides = ("cuinit-failed", "driver-too-old", "driver-version-mismatch", "wsl-linux-driver")
    yield propose(
        finding_id,
        title,
        *evidence,
        *fixes,
        breaks=(Step.BACKEND,),
        device=case.device_without_driver,
        hides=hides,
    )


def _for_no_devices(case: Case) -> tuple[Fix, ...]:
    """The module runs and has given up on the card, which a reboot seldom changes."""
    smi = case.driver.smi
    if not (smi and smi.status == releases.SMI_NO_DEVICES and case.on_linux) or case.host.wsl:
        return ()
    why = root_fix("See why the driver could not start the card.", SEE_KERNEL_LOG)
    firmware = root_fix(
        "Switch the machine off and on. If that does not help, turn on Above 4G Decoding and "
        "Resizable BAR in its firmware (BIOS), and check the card's power cables."
    )
    return replace(why, when=When.CHECK), firmware


@rule(Stage.DRIVER, for_gpu=True)
def driver_starts(case: Case) -> Iterator[Hypothesis]:
    init, smi = case.driver.init, case.driver.smi
    if not case.wants_cuda or case.later:
        return
    no_devices = _for_no_devices(case) if init is None or init.code == 100 else ()
    if init and init.code:
        known = releases.INIT_ERRORS.get(init.code)
        evidence = [f"cuInit, the first call of any CUDA program, returns {init.code}."]
        fix = driver_fix(case, "Reboot. If that does not help, reinstall the NVIDIA driver.")
        if no_devices:
            evidence += case.smi_says
        elif known:
            evidence = [
                f"{evidence[0][:-1]} (CUDA_ERROR_{known.name}).",
                f"Most likely {known.likely_cause}.",
            ]
            fix = (root_fix if known.needs_root else shell_fix)(known.advice, known.command)
            if init.code in releases.CURED_BY_UPGRADING:
                fix = driver_fix(case, known.advice)
        elif init.code < 0:
            evidence = [f"The driver's library could not be called: {init.message}"]
        title = "The NVIDIA driver does not start"
        yield propose(
            "cuinit-failed",
            title,
            *evidence,
            *(no_devices or (fix,)),
            breaks=(Step.BACKEND,),
            device=case.device_without_driver,
            hides=("nvidia-smi-failed",),
        )
    if smi and not smi.gpus and not (init and init.uuids) and case.has_card:
        fixes = no_devices or (
            replace(shell_fix("Run it yourself.", "nvidia-smi"), when=When.CHECK),
            root_fix("Reboot, which cures most of nvidia-smi's errors."),
        )
        if case.smi_fails_blind:
            fixes = (
                Fix("Run a full diagnosis, without quick mode: CUDA may work all the same."),
                driver_fix(case, "Update NVIDIA's driver in Windows."),
            )[0 if case.options.quick else 1 :]
        ending = "crashed" if (smi.status or 0) < 0 else "ended"
        yield propose(
            "nvidia-smi-failed",
            "nvidia-smi lists no GPU",
            f"It {ending} with status {smi.status}"
            + (f": {quoted(smi.message)}" if smi.message else "."),
            *fixes,
            severity=Severity.WARNING,
            breaks=(Step.BACKEND,),
            hint=OF_CUINIT,
        )


@rule(Stage.DRIVER, for_gpu=True)
def gpu_accepts_work(case: Case) -> Iterator[Hypothesis]:
    own_pid = case.locks.pid if case.locks else None
    for gpu in case.gpus[:1] if case.wants_cuda and not case.later else ():
        others = [
            f"{user.name} (pid {user.pid})".strip() for user in gpu.users if user.pid != own_pid
        ]
        # An MPS server holds the GPU so that others may share it.
        shared = any("mps-server" in user.name for user in gpu.users)
        # In a container nvidia-smi gives the host's numbers, so that process may be this one.
        maybe_own = case.host.container and case.locks and len(others) == 1
        mode = (gpu.compute_mode or "").lower()
        if mode == "prohibited" or (mode.startswith("exclusive") and others and not shared):
            held = f", and {listed(others)} has it" if mode != "prohibited" else ""
            doubtful = held and maybe_own
            reset = root_fix(
                "Set the GPU to the default mode.",
                f"sudo nvidia-smi -i {gpu.index} -c DEFAULT",
            )
            yield propose(
                "compute-mode-blocks",
                f"The GPU's compute mode {'may keep' if doubtful else 'keeps'} this process out",
                f"GPU {gpu.index} ({gpu.name}) is in {gpu.compute_mode} mode{held}.",
                *((Fix("Wait until that process ends."), reset) if held else (reset,)),
                severity=Severity.NOTE if doubtful else Severity.ERROR,
                breaks=FIRST_WORK,
                hint=GPU_IS_BUSY,
                device=Device.NONE,
                hides=("cuinit-failed", "memory-overcommitted", "gpu-memory-full"),
            )
        elif gpu.mig and not gpu.mig_instances and "MIG-" not in case.value(VISIBLE_DEVICES):
            yield propose(
                "mig-without-instance",
                "The GPU is in MIG mode, with no instance to use",
                f"GPU {gpu.index} ({gpu.name}) is set to be split into instances, and none is "
                "listed.",
                root_fix(
                    "Create an instance, or turn MIG off.",
                    f"sudo nvidia-smi -i {gpu.index} -mig 0",
                ),
                breaks=(Step.BACKEND,),
                device=case.device_without_driver,
                hides=("cuinit-failed",),
            )
