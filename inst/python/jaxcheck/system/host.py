"""The operating system, and what kind of place this is: a container, WSL, a cluster."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Mapping, Sequence

from jaxcheck.model.shells import SHELLS, Shell, shell_of
from jaxcheck.model.snapshot import Container, Host, InSlurm
from jaxcheck.model.subject import Subject, home_in

from .files import programs, read_text

TOOLS = ("conda", "docker", "dot", "lspci", "mamba", "micromamba", "nvidia-ctk", "sbatch", "uv")
_SLURM_FOLDERS = ("/etc/slurm", "/etc/slurm-llnl", "/run/slurm/conf")
_TOOLKIT_PROGRAMS = ("nvidia-container-runtime", "nvidia-container-cli")


def collect_host(subject: Subject) -> Host:
    env = subject.env
    if hasattr(os, "uname"):
        system, name, kernel, build, machine = os.uname()
    else:
        system, kernel, build = "Windows" if sys.platform == "win32" else sys.platform, "", ""
        name = env.get("COMPUTERNAME", "")
        machine = env.get("PROCESSOR_ARCHITECTURE", "")
    path = env.get("PATH", "")
    tools = [tool for tool in TOOLS if programs(tool, path)]
    if "nvidia-ctk" not in tools and any(programs(tool, path) for tool in _TOOLKIT_PROGRAMS):
        tools.append("nvidia-ctk")
    flags = re.search(r"^flags\s*:(.*)", read_text("/proc/cpuinfo", 1 << 14), re.MULTILINE)
    memory = re.match(r"MemTotal:\s*(\d+) kB", read_text("/proc/meminfo", 200))
    return Host(
        system=system,
        machine=machine,
        name=name or None,
        user=env.get("USER") or env.get("LOGNAME") or env.get("USERNAME"),
        home=home_in(env) or None,
        shell=shell_of(system, env.get("SHELL", "")),
        avx="avx" in flags[1].split() if flags else None,
        # Under Rosetta the machine reads x86_64, but the kernel's own name stays true.
        apple_silicon=system == "Darwin" and "ARM64" in build.upper(),
        wsl="microsoft" in kernel.lower() or os.path.exists("/dev/dxg"),
        container=_container(subject),
        slurm=_slurm(env, tools),
        memory_mib=int(memory[1]) // 1024 if memory else None,
        tools=tuple(tools),
        slurm_has_gpus=_slurm_has_gpus(env) if "SLURM_JOB_ID" in env else None,
        jetson=_is_old_jetson(kernel),
        root=hasattr(os, "geteuid") and os.geteuid() == 0,
    )


def _slurm(env: Mapping[str, str], tools: Sequence[str]) -> InSlurm | None:
    if "SLURM_JOB_ID" in env:
        in_salloc = "SLURM_SUBMIT_HOST" in env and "SLURMD_NODENAME" not in env
        return "allocation" if in_salloc else "job"
    return "login" if "sbatch" in tools and _slurm_is_set_up(env) else None


def _slurm_is_set_up(env: Mapping[str, str]) -> bool:
    """The distribution's own package may be there without any cluster."""
    return (
        "SLURM_CONF" in env
        or "SLURM_CONF_SERVER" in env
        or any(os.path.exists(f"{folder}/slurm.conf") for folder in _SLURM_FOLDERS)
        or programs("sbatch", env.get("PATH", ""))[0] not in ("/usr/bin/sbatch", "/bin/sbatch")
    )


def _slurm_has_gpus(env: Mapping[str, str]) -> bool | None:
    settings = read_text(env.get("SLURM_CONF") or "/etc/slurm/slurm.conf")
    if re.search(r"(?im)^\s*GresTypes\s*=[^#\n]*\bgpu\b", settings):
        return True
    return False if settings and not re.search(r"(?im)^\s*include\b", settings) else None


def _is_old_jetson(kernel: str) -> bool:
    """A container has the kernel's name, and perhaps not the file."""
    linux_for_tegra = re.match(r"# R(\d+)", read_text("/etc/nv_tegra_release", 20))
    return (
        int(linux_for_tegra[1]) < 38 if linux_for_tegra else bool(re.match("[3-5].*-tegra", kernel))
    )


def users_shell(subject: Subject) -> Shell:
    return SHELLS[shell_of("Windows" if os.name == "nt" else "", subject.env.get("SHELL", ""))]


def _container(subject: Subject) -> Container | None:
    env = subject.env
    signs: dict[Container, bool] = {
        "apptainer": "APPTAINER_CONTAINER" in env
        or "SINGULARITY_CONTAINER" in env
        or os.path.isdir("/.singularity.d"),
        "kubernetes": "KUBERNETES_SERVICE_HOST" in env,
        "podman": os.path.exists("/run/.containerenv") or env.get("container") == "podman",
        "docker": os.path.exists("/.dockerenv") or env.get("container") == "docker",
    }
    return next((name for name, present in signs.items() if present), None)
