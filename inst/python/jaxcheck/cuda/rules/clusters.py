"""Has Slurm given this process a GPU?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.visibility import hides_any_gpu
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.variables import VISIBLE_DEVICES
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.remedies import shell_fix
from jaxcheck.records.wording import setting

_NO_GPU = "This Slurm job was given no GPU"
_ASK = shell_fix(
    "Start a job with a GPU; in a job script, add `#SBATCH --gres=gpu:1`. Your cluster may want a "
    "partition too.",
    "srun --gres=gpu:1 --pty bash",
)


def _job_lacks_gpu(case: Case) -> bool:
    granted = any(case.value(f"SLURM_{name}") for name in ("JOB_GPUS", "STEP_GPUS", "GPUS_ON_NODE"))
    return case.host.slurm == "job" and not granted


def out_of_reach(case: Case) -> Hypothesis | None:
    """For a GPU that is wanted, and that the driver did not hand over."""
    if case.host.slurm in ("login", "allocation") and not case.has_card:
        why, ask = "Slurm is installed, this is not a job, and", _ASK
        if case.host.slurm == "allocation":
            why = "After salloc, only what srun starts runs on the job's nodes, and"
            ask = shell_fix("Go to your node.", "srun --pty bash")
        return propose(
            "slurm-login-node",
            "This looks like a login node, with no GPU",
            f"{why} this machine has no NVIDIA GPU.",
            ask,
            Fix('To check the installation from here, expect "gpu-later".'),
        )
    visible, smi = case.variable(VISIBLE_DEVICES), case.driver.smi
    hidden = visible and hides_any_gpu(visible.value) and not visible.origins
    unlisted = smi and smi.status == releases.SMI_NO_DEVICES
    if _job_lacks_gpu(case) and (hidden or unlisted or not case.has_card):
        evidence = ["Slurm lists no GPU for this job.", *map(setting, filter(None, [visible]))]
        evidence += case.smi_says
        return propose(
            "slurm-job-without-gpu", _NO_GPU, *evidence, _ASK, hides=("visible-devices-none",)
        )
    return None


@rule(Stage.DRIVER)
def job_asked_for_a_gpu(case: Case) -> Iterator[Hypothesis]:
    """Where nothing fails: the framework takes the CPU, or a GPU that is meant for other jobs.

    On a node with no GPU, nothing says that one is expected.
    """
    host, meant = case.host, case.options.expect in ("auto", "gpu") and case.is_meant_for_cuda
    if not (meant and _job_lacks_gpu(case)) or host.slurm_has_gpus is False:
        return
    if not case.wants_gpu:
        effect = f"{case.label} here is built for one, and will run on the CPU without a word."
        otherwise = [Fix('If the CPU is what you want, expect "cpu".')]
    elif case.gpus and host.slurm_has_gpus:
        effect = "It can still see the node's GPUs, which Slurm may give to other jobs."
        otherwise = []
    else:
        return
    evidence = "Slurm lists no GPU for this job.", effect
    yield propose(
        "slurm-job-without-gpu",
        _NO_GPU,
        *evidence,
        _ASK,
        *otherwise,
        severity=Severity.ERROR if case.wants_gpu else Severity.WARNING,
        about=About(choice=True),
    )
