"""Has Slurm given this process a GPU?"""

from __future__ import annotations

import functools

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.visibility import hides_any_gpu
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import Check
from jaxcheck.records.messages import Guess, Said
from jaxcheck.records.remedies import shell_fix
from jaxcheck.records.wording import setting

from .obstacles import NotGiven, Obstacle

_ASK = shell_fix(
    "Start a job with a GPU; in a job script, add `#SBATCH --gres=gpu:1`. Your cluster may want a "
    "partition too.",
    "srun --gres=gpu:1 --pty bash",
)
_NONE_LISTED = "Slurm lists no GPU for this job."


def _job_lacks_gpu(case: Case) -> bool:
    granted = any(case.value(f"SLURM_{name}") for name in ("JOB_GPUS", "STEP_GPUS", "GPUS_ON_NODE"))
    return case.host.slurm == "job" and not granted


class SlurmLoginNode(Obstacle, id="slurm-login-node"):
    title = "This looks like a login node, with no GPU"
    meaning = "A GPU was expected, but this is a cluster's login node, which has none."
    advice = 'Run inside a job that asks for a GPU. On the login node, expect "gpu-later".'

    def obstructs(self, case: Case) -> Found:
        why, ask = "Slurm is installed, this is not a job, and", _ASK
        if case.host.slurm == "allocation":
            why = "After salloc, only what srun starts runs on the job's nodes, and"
            ask = shell_fix("Go to your node.", "srun --pty bash")
        if case.host.slurm in ("login", "allocation") and not case.has_card:
            later = Fix('To check the installation from here, expect "gpu-later".')
            yield self.found(f"{why} this machine has no NVIDIA GPU.", ask, later)


class SlurmJobWithoutGpu(NotGiven, id="slurm-job-without-gpu"):
    title = "This Slurm job was given no GPU"
    meaning = """Slurm gives a job only the GPUs that it asked for, and this job asked for none. The
    node's GPUs belong to other jobs."""
    advice = "Submit the job with --gpus=1 or --gres=gpu:1."
    check = Check("scontrol show job $SLURM_JOB_ID")

    node_has_no_driver = Guess(
        r"couldn't communicate with the NVIDIA driver",
        "$ srun nvidia-smi\nNVIDIA-SMI has failed because it couldn't communicate with the NVIDIA "
        "driver.",
    )

    def obstructs(self, case: Case) -> Found:
        visible, smi = case.variable(VISIBLE_DEVICES), case.driver.smi
        hidden = visible and hides_any_gpu(visible.value) and not visible.origins
        unlisted = smi and smi.status == releases.SMI_NO_DEVICES
        if _job_lacks_gpu(case) and (hidden or unlisted or not case.has_card):
            evidence = (_NONE_LISTED, *map(setting, filter(None, [visible])), *case.smi_says)
            yield self.found(*evidence, hides=(*self.hides, "visible-devices-none"))

    def test(self, case: Case) -> Found:
        """Where nothing fails: the framework takes the CPU, or a GPU that is meant for others."""
        meant = case.options.expect in ("auto", "gpu") and case.is_meant_for_cuda
        if not (meant and _job_lacks_gpu(case)) or case.host.slurm_has_gpus is False:
            return
        found = functools.partial(self.found, breaks=(), hides=(), about=About(choice=True))
        if not case.wants_gpu:
            effect = f"{case.label} here is built for one, and will run on the CPU without a word."
            otherwise = Fix('If the CPU is what you want, expect "cpu".')
            yield found(_NONE_LISTED, effect, _ASK, otherwise, severity=Severity.WARNING)
        elif case.gpus and case.host.slurm_has_gpus:
            effect = "It can still see the node's GPUs, which Slurm may give to other jobs."
            yield found(_NONE_LISTED, effect)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return (_ASK,)

    def allows(self, case: Case, said: Said) -> object:
        return case.host.slurm


class SlurmTaskGpuRenumbered(Cause, id="slurm-task-gpu-renumbered", at=At.DRIVER):
    title = "Each Slurm task asks for the GPU of its rank, and has none of that number"
    meaning = """With --gpus-per-task or --gpu-bind, each task sees only its own GPU, as number 0.
    jax.distributed.initialize() and torch.cuda.set_device(local_rank) expect to see all of the
    node's. More tasks than GPUs on a node fail in the same way."""
    advice = """Ask with --gpus-per-node, and one task for each GPU. Or keep the request, and take
    device 0 in every task: in JAX, local_device_ids=[0]."""
    only_on_linux = True
    check = Check("srun bash -c 'echo $SLURM_LOCALID $CUDA_VISIBLE_DEVICES; nvidia-smi -L'")
    also_from = {"no-such-gpu": 0}

    def allows(self, case: Case, said: Said) -> object:
        return case.host.slurm

    def is_likely(self, case: Case) -> object:
        return True
