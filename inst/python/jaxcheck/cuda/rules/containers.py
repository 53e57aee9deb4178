"""Was this container given the GPU, and will its image start on the target?"""

from __future__ import annotations

import operator
import re
from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case, JudgedDriver
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.versions import at_least, compare
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.without_root import root_fix
from jaxcheck.records.wording import Detail, setting

REQUIRE = "NVIDIA_REQUIRE_CUDA"
_HOW_TO_START = {
    "podman": "Start it with `podman run --device nvidia.com/gpu=all`.",
    "kubernetes": "Ask for `nvidia.com/gpu: 1` in the pod's resource limits.",
}
_COMPARISONS = {
    ">=": operator.ge, "<=": operator.le, "!=": operator.ne,
    ">": operator.gt, "<": operator.lt, "=": operator.eq,
}  # fmt: skip


def out_of_reach(case: Case) -> Hypothesis | None:
    """For a GPU that is wanted, and that the driver did not hand over."""
    kind, driver = case.host.container, case.driver
    not_loaded = driver.smi and driver.smi.status == releases.SMI_NOT_LOADED
    if kind is None or (not_loaded and not driver.module_version):
        return None
    if kind == "apptainer":
        libcuda = case.library("cuda")
        # --nv puts it in a folder that the image's own LD_LIBRARY_PATH may have displaced.
        if not libcuda or libcuda.loaded or any(".singularity.d" in p for p in libcuda.nearby):
            return None
        evidence = f"The driver's {releases.DRIVER_LIBRARY} is not in the container."
        fix = Fix("Start it with `apptainer exec --nv IMAGE ...`.")
        return propose("apptainer-without-nv", "Apptainer was started without --nv", evidence, fix)
    if not driver.device_files:
        return _without_gpu(case, kind)
    if case.lacks_libcuda and not case.host.wsl:
        return _without_compute(case)
    return _lost_gpu(case, kind)


def _without_gpu(case: Case, kind: str) -> Hypothesis:
    docker = "Start it with `docker run --gpus all`. The host needs the NVIDIA Container Toolkit."
    evidence = ["There is no /dev/nvidia* in the container."]
    visible = case.variable("NVIDIA_VISIBLE_DEVICES")
    if visible and visible.value in ("", "none", "void"):
        evidence.append(f"{setting(visible)} asks for no GPU.")
    return propose(
        "container-without-gpu",
        "This container was started without a GPU",
        *evidence,
        Fix(_HOW_TO_START.get(kind, docker)),
        Fix('If this is an image build, expect "gpu-later" instead.'),
    )


def _without_compute(case: Case) -> Hypothesis:
    evidence = [f"The GPU is there, but not the driver's {releases.DRIVER_LIBRARY}."]
    if capabilities := case.variable("NVIDIA_DRIVER_CAPABILITIES"):
        evidence.append(f"{setting(capabilities)} replaces the default, which has `compute`.")
    return propose(
        "container-without-compute",
        "This container may see the GPU, but not compute on it",
        *evidence,
        Fix("Start it with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility`."),
    )


def _lost_gpu(case: Case, kind: str) -> Hypothesis | None:
    """Source: NVIDIA/nvidia-container-toolkit#1227. The files stay, and the kernel refuses them."""
    smi = case.driver.smi
    if smi and "NVML: Unknown Error" in smi.message:
        seen = case.smi_says[0]
    elif case.host.root and "/dev/nvidiactl" in case.driver.forbidden_files:
        seen = "Even root may not open /dev/nvidiactl."
    else:
        return None
    return propose(
        "container-lost-gpu",
        "This container has lost its access to the GPU",
        seen,
        "That happens when the host runs `systemctl daemon-reload`, as during an update.",
        Fix(
            "Restart the pod." if kind == "kubernetes" else "Restart the container, from the host."
        ),
        Fix(
            "If it never worked, or to keep this from happening, name the devices as you start it: "
            "`--device /dev/nvidia0 --device /dev/nvidiactl --device /dev/nvidia-uvm`."
        ),
    )


def _is_met(constraint: str, driver: JudgedDriver, is_geforce: bool | None) -> bool | None:
    match = re.fullmatch(r"(cuda|driver|brand)(>=|<=|!=|>|<|=)([\w.]+)", constraint)
    if match is None:
        return None
    what, sign, wanted = match.groups()
    if what == "brand":
        # NVIDIA's images list every professional brand, so which of them it is does not matter.
        return None if is_geforce is None else is_geforce == wanted.startswith(("geforce", "titan"))
    if (what, sign) == ("cuda", ">=") and (first := releases.first_driver_for(wanted)):
        return at_least(driver.version, str(first))  # even one that is newer than the table
    have = driver.cuda if what == "cuda" else driver.version
    order = compare(have, wanted) if have else None
    return None if order is None else bool(_COMPARISONS[sign](order, 0))


def _admits(requirement: str, driver: JudgedDriver, is_geforce: bool | None) -> bool | None:
    """Spaces part alternatives, and commas what must all hold. None: that depends on unknowns."""
    answers = [
        {_is_met(constraint, driver, is_geforce) for constraint in alternative.split(",")}
        for alternative in requirement.split()
    ]
    return {True} in answers or (None if any(False not in one for one in answers) else False)


def _is_geforce(case: Case) -> bool | None:
    names = [gpu.name.upper() for gpu in case.target_gpus]
    if any(re.search(r"GEFORCE|GTX|TITAN|MX|RTX ?[2-5]0[5-9]0", name) for name in names):
        return True
    return False if names and "TARGET GPU" not in names else None


@rule(Stage.DRIVER, for_gpu=True)
def image_starts_on_the_target(case: Case) -> Iterator[Hypothesis]:
    requirement = case.value(REQUIRE)
    cuda = re.search(r"(?:^| )cuda>=([\d.]+)(?: |$)", requirement)
    disabled = case.value("NVIDIA_DISABLE_REQUIRE").lower() in ("1", "t", "true")
    target = next((driver for driver in case.drivers if driver.is_target), None)
    if not cuda or disabled or not (case.later or target) or case.host.container == "apptainer":
        return
    admitted = _admits(requirement, target, _is_geforce(case)) if target else None
    branch = releases.first_driver_for(cuda[1])
    if admitted or (target is None and (branch is None or cuda[1].endswith(".0"))):
        return
    needs = f"driver {branch}" if branch else f"a driver for CUDA {cuda[1]}"
    title = f"This image asks for {needs} or later"
    yield propose(
        "image-needs-newer-driver",
        f"{title}, and the target has {target.version}" if target else title,
        f"Its base image sets {REQUIRE} to cuda>={cuda[1]}. With an older driver, "
        f"`docker run --gpus` {'refuses' if admitted is False else 'may refuse'} to start it.",
        Detail('The message is "requirement error: unsatisfied condition".'),
        Fix(
            "Start from a base image with no CUDA, or an older one: pip's packages bring their "
            "own. Or add `ENV NVIDIA_DISABLE_REQUIRE=1` to the Dockerfile."
        ),
        driver_fix(case, f"Upgrade the host to {needs} or later.", str(branch) if branch else None),
        severity=Severity.NOTE
        if target is None
        else Severity.ERROR
        if admitted is False
        else Severity.WARNING,
        about=About(target=True),
    )


@rule(Stage.DRIVER)
def docker_can_pass_gpus(case: Case) -> Iterator[Hypothesis]:
    host = case.host
    on_bare_host = case.on_linux and not host.container and not host.wsl
    lacks_toolkit = "docker" in host.tools and "nvidia-ctk" not in host.tools
    if on_bare_host and case.local_gpus and lacks_toolkit:
        yield propose(
            "container-toolkit-missing",
            "Docker containers here cannot use the GPU",
            "Docker is installed without the NVIDIA Container Toolkit. Outside containers "
            "this does not matter.",
            root_fix("For `docker run --gpus`, install nvidia-container-toolkit."),
            severity=Severity.NOTE,
        )
