"""Was this container given the GPU, and will its image start on the target?"""

from __future__ import annotations

import re

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.cuda.images import admits
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.snapshot import Container
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Slots
from jaxcheck.records.messages import Guess, Proof, Said, Vague
from jaxcheck.records.wording import Detail, setting

from .obstacles import NotGiven, Obstacle

_HOW_TO_START = {
    "podman": "Start it with `podman run --device nvidia.com/gpu=all`.",
    "kubernetes": "Ask for `nvidia.com/gpu: 1` in the pod's resource limits.",
}


def _runtime(case: Case) -> Container | None:
    """None also where the host's own driver is down, which no container's options would cure."""
    driver = case.driver
    not_loaded = driver.smi and driver.smi.status == releases.SMI_NOT_LOADED
    return None if not_loaded and not driver.module_version else case.host.container


def _is_like_docker(case: Case) -> bool:
    return _runtime(case) not in (None, "apptainer")


class ApptainerWithoutNv(NotGiven, id="apptainer-without-nv"):
    title = "Apptainer was started without --nv"
    meaning = """Apptainer brings the host's driver libraries into a container only when it is given
    --nv."""
    advice = "Start it with `apptainer exec --nv IMAGE ...`."

    def obstructs(self, case: Case) -> Found:
        libcuda = case.library("cuda")
        # --nv puts it in a folder that the image's own LD_LIBRARY_PATH may have displaced.
        brought = libcuda and any(".singularity.d" in path for path in libcuda.nearby)
        if _runtime(case) == "apptainer" and case.lacks_libcuda and not brought:
            yield self.found(f"The driver's {releases.DRIVER_LIBRARY} is not in the container.")

    def allows(self, case: Case, said: Said) -> object:
        return case.host.container == "apptainer"


class ContainerWithoutGpu(NotGiven, id="container-without-gpu"):
    title = "This container was started without a GPU"
    meaning = "A container gets no GPU unless it is started with one. No image build has one."
    advice = "Start it with `docker run --gpus all`. The host needs the NVIDIA Container Toolkit."

    image_has_no_gpu = Proof(
        r"The NVIDIA Driver was not detected", "WARNING: The NVIDIA Driver was not detected."
    )

    def obstructs(self, case: Case) -> Found:
        evidence = ["There is no /dev/nvidia* in the container."]
        visible = case.variable("NVIDIA_VISIBLE_DEVICES")
        if visible and visible.value in ("", "none", "void"):
            evidence.append(f"{setting(visible)} asks for no GPU.")
        if _is_like_docker(case) and not case.driver.device_files:
            yield self.found(*evidence)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield Fix(_HOW_TO_START.get(case.host.container or "", self.advice))
        yield Fix('If this is an image build, expect "gpu-later" instead.')

    def allows(self, case: Case, said: Said) -> object:
        return case.host.container in ("docker", "kubernetes") or not said.is_guess


class ContainerWithoutCompute(Obstacle, id="container-without-compute"):
    title = "This container may see the GPU, but not compute on it"
    meaning = """The container has the GPU's device files but not libcuda.
    NVIDIA_DRIVER_CAPABILITIES replaces the default list, so a value without compute gives
    nvidia-smi and no CUDA."""
    advice = "Start it with `--gpus all -e NVIDIA_DRIVER_CAPABILITIES=compute,utility`."

    def obstructs(self, case: Case) -> Found:
        evidence = [f"The GPU is there, but not the driver's {releases.DRIVER_LIBRARY}."]
        if capabilities := case.variable("NVIDIA_DRIVER_CAPABILITIES"):
            evidence.append(f"{setting(capabilities)} replaces the default, which has `compute`.")
        if _is_like_docker(case) and case.lacks_libcuda and not case.host.wsl:
            yield self.found(*evidence)


class ContainerLostGpu(NotGiven, id="container-lost-gpu"):
    title = "This container has lost its access to the GPU"
    meaning = """A running container can lose its right to the GPU's device files when the host
    reloads systemd, as package updates do. nvidia-smi then says "Failed to initialize NVML: Unknown
    Error"."""
    advice = "Restart the container, from the host."
    also_from = {}

    torch_no_nvml = Guess(
        r"Can't initialize NVML", "UserWarning: Can't initialize NVML", by="torch", vague=Vague.HINT
    )
    smi_unknown = Guess(
        r"Failed to initialize NVML: Unknown Error",
        "Failed to initialize NVML: Unknown Error",
        fails="cannot reach the driver",
    )

    def obstructs(self, case: Case) -> Found:
        """Source: NVIDIA/nvidia-container-toolkit#1227. The files stay, and are refused."""
        seen = [line for line in case.smi_says if "NVML: Unknown Error" in line]
        if case.host.root and "/dev/nvidiactl" in case.driver.forbidden_files:
            seen.append("Even root may not open /dev/nvidiactl.")
        why = "That happens when the host runs `systemctl daemon-reload`, as during an update."
        if _is_like_docker(case) and seen:
            yield self.found(seen[0], why)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        yield Fix("Restart the pod." if case.host.container == "kubernetes" else self.advice)
        yield Fix(
            "If it never worked, or to keep this from happening, name the devices as you start it: "
            "`--device /dev/nvidia0 --device /dev/nvidiactl --device /dev/nvidia-uvm`."
        )

    def allows(self, case: Case, said: Said) -> object:
        return case.host.container


class ImageNeedsNewerDriver(Cause, id="image-needs-newer-driver", at=At.DRIVER):
    title = "This image asks for {needs:a newer driver than the host's}"
    meaning = """NVIDIA's base images set NVIDIA_REQUIRE_CUDA, and Docker's GPU support refuses to
    start them on an older driver, even one of the same CUDA major that would run the Python
    packages."""
    advice = """Start from a base image with no CUDA, or an older one: pip's packages bring their
    own. Or add `ENV NVIDIA_DISABLE_REQUIRE=1` to the Dockerfile."""

    image_needs = Proof(
        r"unsatisfied condition: cuda>=(\d\d\.\d{1,2})",
        "unsatisfied condition: cuda>=12.6, please update your driver to a newer version, or",
        needs="CUDA {0}, which the host's driver does not run",
        cuda="{0}",
    )
    image_brand = Proof(
        r"requirement error: unsatisfied condition: (?!cuda>=)",
        "requirement error: unsatisfied condition: brand = tesla",
    )

    def test_for_gpu(self, case: Case) -> Found:
        requirement = case.value("NVIDIA_REQUIRE_CUDA")
        cuda = re.search(r"(?:^| )cuda>=([\d.]+)(?: |$)", requirement)
        disabled = case.value("NVIDIA_DISABLE_REQUIRE").lower() in ("1", "t", "true")
        target = next((driver for driver in case.drivers if driver.is_target), None)
        if not cuda or disabled or not (case.later or target) or case.host.container == "apptainer":
            return
        admitted = admits(requirement, target, case.target_gpus) if target else None
        branch = releases.first_driver_for(cuda[1])
        if admitted or (target is None and (branch is None or cuda[1].endswith(".0"))):
            return
        needs = f"driver {branch} or later" if branch else f"a driver for CUDA {cuda[1]} or later"
        severity = Severity.ERROR if admitted is False else Severity.WARNING
        yield self.found(
            f"Its base image sets NVIDIA_REQUIRE_CUDA to cuda>={cuda[1]}. With an older driver, "
            f"`docker run --gpus` {'refuses' if admitted is False else 'may refuse'} to start it.",
            Detail('The message is "requirement error: unsatisfied condition".'),
            severity=severity if target else Severity.NOTE,
            about=About(target=True),
            needs=f"{needs}, and the target has {target.version}" if target else needs,
            cuda=cuda[1],
        )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        branch = releases.first_driver_for(slots["cuda"]) if "cuda" in slots else None
        summary = (
            f"Upgrade the host to driver {branch} or later."
            if branch
            else "Upgrade the host's driver."
        )
        return Fix(self.advice), driver_fix(case, summary, str(branch) if branch else None)


class ContainerToolkitMissing(Cause, id="container-toolkit-missing", at=At.REMARK):
    title = "Docker containers here cannot use the GPU"
    meaning = """Docker can hand a GPU to a container only through the NVIDIA Container Toolkit,
    which is not installed. Programs outside containers do not need it."""
    advice = """For `docker run --gpus`, install nvidia-container-toolkit, run `sudo nvidia-ctk
    runtime configure --runtime=docker`, and restart Docker."""
    needs_root = True
    stage = Stage.DRIVER

    old_toolkit = Guess(
        r"Error 500: named symbol not found",
        "Error 500: named symbol not found",
        title="The NVIDIA Container Toolkit, or Docker Desktop, is too old for the host's driver",
    )
    no_toolkit = Proof(
        r"could not select device driver.{0,60}?gpu|unresolvable CDI devices|"
        r"[Uu]nknown (?:or invalid )?runtime (?:name:|specified) nvidia|"
        r"no known GPU vendor found",
        'could not select device driver "" with capabilities: [[gpu]].',
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return [Fix("Update Docker Desktop, or the toolkit.")] if "title" in slots else ()

    def test(self, case: Case) -> Found:
        host = case.host
        on_bare_host = case.on_linux and not host.container and not host.wsl
        lacks_toolkit = "docker" in host.tools and "nvidia-ctk" not in host.tools
        if on_bare_host and case.local_gpus and lacks_toolkit:
            yield self.found(
                "Docker is installed without the NVIDIA Container Toolkit. Outside containers "
                "this does not matter.",
                severity=Severity.NOTE,
            )
