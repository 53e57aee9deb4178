"""Does the driver start, and does it hand this process a GPU that it may use?"""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.cuda.visibility import hides_any_gpu, visible_gpus
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Device, Setter, Severity
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.steps import FIRST_WORK, Step
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_KERNEL_LOG, SEE_SMI, Check, see_variables
from jaxcheck.records.messages import LAST_RESORT, Guess, Mention, Proof, Vague
from jaxcheck.records.remedies import corrected, root_fix, shell_fix
from jaxcheck.records.wording import blamed, counted, listed, quoted


class _Visibility(Cause):
    is_setting = True
    check = see_variables(VISIBLE_DEVICES)

    def blame(self, case: Case, why: str, value: str | None) -> tuple[str | Fix, ...]:
        """A GPU that a scheduler or a container hides is someone else's: offer no way round."""
        variable = case.variable(VISIBLE_DEVICES)
        origins = {origin.kind for origin in variable.origins} if variable else set()
        if case.host.slurm == "job" and origins - {Setter.OTHER_FILE, Setter.WHAT_IF}:
            advice = "Do not set it yourself: leave the value that Slurm gives the job."
        elif case.host.slurm == "job":
            advice = "Ask Slurm for a GPU."
        elif case.host.container and not origins:
            advice = "Change it where the container is defined, if that GPU is yours to use."
        else:
            summary = (
                "Unset it, to see every GPU." if value is None else "List only GPUs that exist."
            )
            return corrected(case, VISIBLE_DEVICES, why, value, summary)
        return *blamed(case, VISIBLE_DEVICES, why), Fix(advice)


def _count(gpus: Sequence[Gpu]) -> str:
    return f"This machine has {counted(len(gpus), 'GPU')}, numbered from 0."


class VisibleDevicesNone(_Visibility, id="visible-devices-none", at=At.DRIVER):
    title = "CUDA_VISIBLE_DEVICES hides every GPU"
    meaning = """CUDA_VISIBLE_DEVICES limits which GPUs a process sees. An empty value, -1, a word
    such as all, a number that no GPU has, or a repeated number hides them all. nvidia-smi ignores
    the variable, so it still lists them."""
    advice = """Unset it, unless a scheduler or a container set it: then those GPUs are someone
    else's."""
    breaks = (Step.BACKEND,)
    hides = ("cuinit-failed", "visible-devices-cut")
    loses_gpu = True
    also_from = {"on-tf-cpu": 3, "on-torch-cpu": 3, "in-cuda-init": 2, "no-jaxlib": LAST_RESORT}

    untranslated = Guess(
        r"exception could not be translated",
        "exception could not be translated!",
        by="jax",
        vague=Vague.PART,
    )
    tf_hidden = Proof(
        r"CUDA_VISIBLE_DEVICES is set to (?:an empty string|-1) - this hides",
        "CUDA_VISIBLE_DEVICES is set to an empty string - this hides all GPUs from CUDA",
        by="tensorflow",
        shows=Device.CPU,
    )
    torch_no_gpu = Guess(
        r"No CUDA GPUs are available",
        "RuntimeError: No CUDA GPUs are available",
        by="torch",
        vague=Vague.END,
    )
    no_device = Guess(
        r"CUDA_ERROR_NO_DEVICE|cudaErrorNoDevice|no CUDA-capable device is det",
        "CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
        unless=("smi-no-devices", "needs-open", "needs-closed", "needs-legacy"),
    )
    no_visible = Guess(
        r"No visible GPU devices",
        "jaxlib._jax.XlaRuntimeError: FAILED_PRECONDITION: No visible GPU devices.",
        vague=Vague.PART,
    )

    def test_for_gpu(self, case: Case) -> Found:
        value, local = case.value(VISIBLE_DEVICES), () if case.later else case.local_gpus
        is_set = case.wants_cuda and case.variable(VISIBLE_DEVICES)
        if not (is_set and (hides_any_gpu(value) or (local and not case.gpus))):
            return
        why = f"names no GPU. {_count(local) if local else 'It takes numbers or UUIDs.'}"
        if not value:
            why = "is empty, which hides every GPU. Unset, it would show them all."
        elif visible_gpus(value, local).repeated:
            why = "lists a GPU twice, which hides them all."
        yield self.found(*self.blame(case, why, None), device=case.device_without_driver)


class VisibleDevicesCut(_Visibility, id="visible-devices-cut", at=At.DOUBT):
    title = "{who:CUDA_VISIBLE_DEVICES lists} a GPU that does not exist"
    meaning = """The driver reads CUDA_VISIBLE_DEVICES up to the first entry that names no GPU, and
    ignores the rest."""
    advice = "List only GPUs that exist."
    severity = Severity.WARNING

    no_such_gpu = Guess(
        r"invalid device ordinal|Invalid device id",
        "AssertionError: Invalid device id",
        vague=Vague.STATUS,
        who="The code asks for",
    )

    def test_for_gpu(self, case: Case) -> Found:
        value, local = case.value(VISIBLE_DEVICES), () if case.later else case.local_gpus
        gpus, last, _ = visible_gpus(value, local)
        if case.wants_cuda and gpus and last and last != "-1":
            entries = value.split(",")
            why = f"ends at {quoted(last)}; the driver ignores the rest. {_count(local)}"
            yield self.found(*self.blame(case, why, ",".join(entries[: entries.index(last)])))


def _default_gpu(case: Case) -> Sequence[Gpu]:
    return case.gpus[:1] if case.wants_cuda and not case.later else ()


class ComputeModeBlocks(Cause, id="compute-mode-blocks", at=At.DRIVER):
    title = "The GPU's compute mode {keeps:keeps} this process out"
    meaning = "The GPU is in prohibited mode, or in exclusive mode with another process on it."
    advice = "Wait for that process, or have the administrator set the default mode."
    breaks = FIRST_WORK
    device = Device.NONE
    hides = ("cuinit-failed", "memory-overcommitted", "gpu-memory-full", "mig-without-instance")
    hint = "UNAVAILABLE"

    busy = Guess(
        r"CUDA_ERROR_DEVICE_UNAVAILABLE|is/are busy or unavailable",
        "CUDA-capable device(s) is/are busy or unavailable",
    )

    def test_for_gpu(self, case: Case) -> Found:
        for gpu in _default_gpu(case):
            users = (user for user in gpu.users if not case.locks or user.pid != case.locks.pid)
            others = [f"{user.name} (pid {user.pid})".strip() for user in users]
            # An MPS server holds the GPU so that others may share it.
            shared = any("mps-server" in user.name for user in gpu.users)
            mode = (gpu.compute_mode or "").lower()
            state = f"GPU {gpu.index} ({gpu.name}) is in {gpu.compute_mode} mode"
            command = f"sudo nvidia-smi -i {gpu.index} -c DEFAULT"
            reset = root_fix("Set the GPU to the default mode.", command)
            if mode == "prohibited":
                yield self.found(f"{state}.", reset)
            elif mode.startswith("exclusive") and others and not shared:
                # In a container nvidia-smi gives the host's numbers, so that may be this process.
                maybe_own = case.host.container and case.locks and len(others) == 1
                yield self.found(
                    f"{state}, and {listed(others)} has it.",
                    Fix("Wait until that process ends."),
                    reset,
                    severity=Severity.NOTE if maybe_own else None,
                    keeps="may keep" if maybe_own else None,
                )


class MigWithoutInstance(Cause, id="mig-without-instance", at=At.DRIVER):
    title = "The GPU is in MIG mode, with no instance to use"
    meaning = "A GPU in MIG mode can be used only through its instances, and it has none."
    advice = "Create an instance, or turn MIG off."
    breaks = (Step.BACKEND,)
    hides = ("cuinit-failed",)

    def test_for_gpu(self, case: Case) -> Found:
        for gpu in _default_gpu(case):
            state = f"GPU {gpu.index} ({gpu.name}) is set to be split into instances"
            fix = root_fix(self.advice, f"sudo nvidia-smi -i {gpu.index} -mig 0")
            if gpu.mig and not gpu.mig_instances and "MIG-" not in case.value(VISIBLE_DEVICES):
                yield self.found(
                    f"{state}, and none is listed.", fix, device=case.device_without_driver
                )


def _for_no_devices(case: Case) -> tuple[Fix, ...]:
    """The module runs and has given up on the card, which a reboot seldom changes."""
    smi, init = case.driver.smi, case.driver.init
    gave_up = smi and smi.status == releases.SMI_NO_DEVICES and (init is None or init.code == 100)
    if not (gave_up and case.on_linux) or case.host.wsl:
        return ()
    why = root_fix("See why the driver could not start the card.", SEE_KERNEL_LOG.command)
    firmware = root_fix(
        "Switch the machine off and on. If that does not help, turn on Above 4G Decoding and "
        "Resizable BAR in its firmware (BIOS), and check the card's power cables."
    )
    return why._replace(when=When.CHECK), firmware


class CuinitFailed(Cause, id="cuinit-failed", at=At.DRIVER):
    title = "The NVIDIA driver does not start"
    meaning = """cuInit is the first call that any CUDA program makes, and the driver returned an
    error. The fault is below the framework."""
    advice = """Reboot, which cures most of them. After a suspend, `sudo rmmod nvidia_uvm; sudo
    modprobe nvidia_uvm` is enough. On a server with NVSwitch, run `sudo systemctl start
    nvidia-fabricmanager`."""
    breaks = (Step.BACKEND,)
    hides = ("nvidia-smi-failed",)
    loses_gpu = True
    check = SEE_SMI
    also_from = {
        "no-gpu-found": 2,
        "untranslated": 2,
        "torch-no-gpu": 2,
        "torch-no-nvml": 2,
        "no-visible": 3,
        "not-initialised": 2,
        "no-jaxlib": LAST_RESORT,
    }

    cuda_failed = Guess(
        r"CUDA backend failed to initialize",
        "CUDA backend failed to initialize: jaxlib/cuda/versions_helpers.cc:90: operation",
        by="jax",
        shows=Device.CPU,
        vague=Vague.STEP,
    )
    plugin_raised = Guess(
        r"Jax plugin configuration error",
        "Jax plugin configuration error: Exception when calling",
        by="jax",
        vague=Vague.STEP,
    )
    torch_no_init = Guess(
        r"CUDA initialization: (?:CUDA unknown error|Unexpected error from|"
        r"CUDA driver initialization failed)|CUDA unknown error - this may be due",
        "CUDA initialization: CUDA unknown error - this may be due to an incorrectly set up",
        by="torch",
        shows=Device.CPU,
        vague=Vague.PART,
    )
    in_cuda_init = Guess(
        r"torch\._C\._cuda_init\(\)", "torch._C._cuda_init()", by="torch", vague=Vague.END
    )
    cuinit = Mention(
        r"cuInit(?:\(0\))?.{0,80}?(?:CUDA_ERROR_([A-Z_]{1,40})|(?:UNKNOWN ERROR \(|"
        r"Unknown CUDA error )(\d{1,3}))",
        "cuInit: CUDA_ERROR_NO_DEVICE: no CUDA-capable device is detected",
    )
    no_cupti = Guess(
        r"Unable to load cuPTI",
        "Unable to load cuPTI. Is it installed?",
        vague=Vague.PART,
        library="CUPTI",
    )
    no_fabric = Guess(
        r"Error 802: system not yet initialized|cudaErrorSystemNotReady",
        "Error 802: system not yet initialized",
        check=Check("systemctl status nvidia-fabricmanager"),
        code="802",
    )

    def test_for_gpu(self, case: Case) -> Found:
        init = case.driver.init
        if not (case.wants_cuda and init and init.code) or case.later:
            return
        returns = f"cuInit, the first call of any CUDA program, returns {init.code}"
        parts: list[str | Fix] = [f"{returns}."]
        if fixes := _for_no_devices(case):
            parts += [*case.smi_says, *fixes]
        elif known := releases.INIT_ERRORS.get(init.code):
            parts = [f"{returns} (CUDA_ERROR_{known.name}).", f"Most likely {known.likely_cause}."]
        elif init.code < 0:
            parts = [f"The driver's library could not be called: {init.message}"]
        yield self.found(*parts, device=case.device_without_driver, code=init.code)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        code = int(slots.get("code", 0))
        known = releases.INIT_ERRORS.get(code)
        if known and code not in releases.CURED_BY_UPGRADING:
            return [(root_fix if known.needs_root else shell_fix)(known.advice, known.command)]
        reboot = "Reboot. If that does not help, reinstall the NVIDIA driver."
        return [driver_fix(case, known.advice if known else reboot)]


class NvidiaSmiFailed(Cause, id="nvidia-smi-failed", at=At.DOUBT):
    title = "nvidia-smi {fails:lists no GPU}"
    meaning = """There is a card, but nvidia-smi fails or lists no GPU, for a reason that jaxcheck
    does not know."""
    advice = """`sudo dmesg | grep NVRM` shows what the driver says. Try a reboot. "No devices were
    found" can also come of the firmware's settings: turn on Above 4G Decoding and Resizable BAR.
    Under WSL2 it crashes with some drivers, so update the one in Windows."""
    severity = Severity.WARNING
    breaks = (Step.BACKEND,)
    hint = "cuInit|No visible GPU"
    is_doubt = True
    check = SEE_SMI
    also_from = {"smi-unknown": 2}

    smi_no_devices = Guess(
        r"No devices were found|RmInitAdapter failed",
        "NVRM: GPU 0000:01:00.0: RmInitAdapter failed!",
        check=SEE_KERNEL_LOG,
    )
    smi_crashed = Proof(
        r"(?:nvidia-smi|====\|) Segmentation fault|"
        r"segmentation fault (?:\(core dumped\))? nvidia-smi",
        "$ nvidia-smi\nSegmentation fault",
        severity=Severity.WARNING,
        fails="crashes, though CUDA may work",
    )
    smi_failed = Proof(
        r"Failed to initialize NVML: (?!Driver/library|Unknown E|Insufficient P)|"
        r"Unable to determine the device handle for GPU",
        "Failed to initialize NVML: GPU access blocked by the operating system",
        fails="cannot reach the driver",
    )

    def test_for_gpu(self, case: Case) -> Found:
        init, smi = case.driver.init, case.driver.smi
        is_due = case.wants_cuda and case.has_card and not (case.later or (init and init.uuids))
        if not (is_due and smi) or smi.gpus:
            return
        fixes = _for_no_devices(case) or (
            shell_fix("Run it yourself.", "nvidia-smi")._replace(when=When.CHECK),
            root_fix("Reboot, which cures most of nvidia-smi's errors."),
        )
        if case.smi_fails_blind:
            full = Fix("Run a full diagnosis, without quick mode: CUDA may work all the same.")
            update = driver_fix(case, "Update NVIDIA's driver in Windows.")
            fixes = (full, update) if case.options.quick else (update,)
        ending = f"It {'crashed' if (smi.status or 0) < 0 else 'ended'} with status {smi.status}"
        yield self.found(
            f"{ending}: {quoted(smi.message)}" if smi.message else f"{ending}.", *fixes
        )


class CudaAfterFork(Cause, id="cuda-after-fork", at=At.FAILURE):
    title = "A forked process cannot use the CUDA that its parent started"
    meaning = "A process that was forked after its parent had started CUDA cannot use the GPU."
    advice = """Start workers afresh: in Python with `multiprocessing.set_start_method("spawn")`, in
    R with `parallel::makeCluster()` in place of `mclapply()`."""

    forked = Proof(
        r"Cannot re-initialize CUDA in forked subprocess",
        "Cannot re-initialize CUDA in forked subprocess.",
    )
    not_initialised = Guess(
        r"CUDA error: initialization error|CUDA_ERROR_NOT_INITIALIZED",
        "CUDA_ERROR_NOT_INITIALIZED (Set TF_CPP_MIN_LOG_LEVEL=0 and rerun for more info.)",
        vague=Vague.STATUS,
    )
