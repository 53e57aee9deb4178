"""Which CUDA an installation of JAX was built for."""

from __future__ import annotations

import re
from typing import NamedTuple

from .knowledge import jax as jax_facts
from .requirements import Requirement, parse
from .snapshot import Installation, Interpreter, Package
from .versions import at_least, release


class CudaBuild(NamedTuple):
    major: int
    kind: str  # plugin, monolithic or conda
    package: Package  # the one that holds the CUDA code
    cudnn: str  # the oldest cuDNN that it accepts

    @property
    def cudnn_major(self) -> int:
        return release(self.cudnn)[0]

    @property
    def checks_libraries(self) -> bool:
        """Whether it tries the CUDA libraries at start-up, rather than at first use."""
        first = "0.4.17" if self.kind == "monolithic" else "0.6.1"
        return at_least(self.package.version, first)


def plugin_packages(installation: Installation) -> list[Package]:
    pattern = re.compile(r"jax-cuda\d+-(plugin|pjrt)")
    return [package for package in installation.packages if pattern.fullmatch(package.name)]


def plugin_major(package: Package) -> int:
    return int(re.sub(r"\D", "", package.name))


def cuda_build(installation: Installation | None) -> CudaBuild | None:
    """With two plugins, the newer CUDA: JAX takes its kernels from that one."""
    if installation is None:
        return None
    jaxlib = installation.get("jaxlib")
    plugins = plugin_packages(installation)
    if plugins:
        package = max(plugins, key=lambda p: (plugin_major(p), p.name.endswith("plugin")))
        major = plugin_major(package)
        kind = "conda" if package.installer == "conda" else "plugin"
        return CudaBuild(major, kind, package, _cudnn_floor(package, major))
    if jaxlib is None:
        return None
    if match := re.search(r"\+cuda(\d\d)\d?(?:\.cudnn(\d)(\d+))?", jaxlib.version):
        major = int(match[1])
        minor = "0" if (match[3] or "0").startswith("0") else match[3]  # cudnn805 is 8.0.5
        cudnn = f"{match[2]}.{minor}" if match[2] else jax_facts.cudnn_floor(jaxlib.version, major)
        return CudaBuild(major, "monolithic", jaxlib, cudnn)
    if match := re.match(r"cuda(\d\d)", jaxlib.conda_build or ""):
        major = int(match[1])
        return CudaBuild(major, "conda", jaxlib, jax_facts.cudnn_floor(jaxlib.version, major))
    return None


def _cudnn_floor(plugin: Package, major: int) -> str:
    for requirement in filter(None, map(parse, plugin.requires)):
        if requirement.name.startswith("nvidia-cudnn") and requirement.floor:
            return requirement.floor
    return jax_facts.cudnn_floor(plugin.version, major)


def requirements_of(
    package: Package, python: Interpreter | None, system: str, extra: str = ""
) -> list[Requirement]:
    """The package's `Requires-Dist` lines that apply here."""
    version = (python.version if python else None) or "3"
    environment = {
        "extra": extra,
        "python_version": ".".join(version.split(".")[:2]),
        "python_full_version": version,
        "platform_system": system,
        "platform_machine": python.machine if python else "",
        "sys_platform": {"Windows": "win32"}.get(system, system.lower()),
    }
    parsed = filter(None, map(parse, package.requires))
    return [requirement for requirement in parsed if requirement.applies(environment)]
