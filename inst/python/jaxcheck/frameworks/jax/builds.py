"""Which CUDA an installation of JAX was built for."""

from __future__ import annotations

import re

from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.cuda.releases import CURRENT_FROM, FIRST_SOUND_PTXAS
from jaxcheck.model.requirements import Requirement, parse, requirements_of
from jaxcheck.model.snapshot import Installation, Package, Snapshot
from jaxcheck.model.versions import at_least, older

from .tables import (
    CHECKED,
    CUDA_ROOT_FROM,
    DRIVER_FAILURE_IS_QUIET_FROM,
    FIRST_BLACKWELL_JAX,
    LIBRARY_FLOORS,
    OPENED,
    PRELOADS_WHEELS_FROM,
    REQUESTERS,
    cudnn_floor,
)


def plugin_packages(installation: Installation) -> list[Package]:
    pattern = re.compile(r"jax-cuda\d+-(plugin|pjrt)")
    return [package for package in installation.packages if pattern.fullmatch(package.name)]


def plugin_major(package: Package) -> int:
    return int(re.sub(r"\D", "", package.name))


def cuda_asked_for(need: Requirement) -> int | None:
    matches = (re.fullmatch(r"cuda(\d\d)?(-.*)?", extra) for extra in need.extras)
    return max((int(match[1] or 12) for match in matches if match), default=None)  # jax[cuda] is 12


def needs_of(snapshot: Snapshot) -> Needs | None:
    installation = snapshot.installation
    found = _cuda_build(installation) if installation else None
    if installation is None or found is None:
        return None
    major, kind, package, _ = found
    jaxlib = installation.version("jaxlib")
    wheels = requirements_of(package, snapshot.python, "Linux", "with-cuda")
    checks = at_least(package.version, "0.4.17" if kind == Packaging.MONOLITHIC else "0.6.1")
    return Needs(
        *found,
        floors=LIBRARY_FLOORS if major >= CURRENT_FROM and at_least(jaxlib, "0.4.26") else {},
        wheels=tuple(
            need for need in wheels if kind == Packaging.PLUGIN and need.name.startswith("nvidia-")
        ),
        requesters=tuple(name.format(major) for name in REQUESTERS),
        majors=tuple(sorted(set(map(plugin_major, plugin_packages(installation))))),
        oldest_capability="6.0" if kind == Packaging.CONDA and major == 12 else None,
        blackwell_from=FIRST_BLACKWELL_JAX if older(jaxlib, FIRST_BLACKWELL_JAX) else None,
        oldest_ptxas=None if older(jaxlib, "0.4.36") else FIRST_SOUND_PTXAS,
        opens=OPENED,
        checks=CHECKED if checks else (),
        opens_wheels_by_path=at_least(package.version, PRELOADS_WHEELS_FROM),
        obeys_cuda_root=at_least(package.version, CUDA_ROOT_FROM),
        raises_without_driver=kind != Packaging.MONOLITHIC
        and older(jaxlib, DRIVER_FAILURE_IS_QUIET_FROM),
    )


def _cuda_build(installation: Installation) -> tuple[int, Packaging, Package, str] | None:
    """With two plugins, the newer CUDA: JAX takes its kernels from that one."""
    jaxlib = installation.get("jaxlib")
    plugins = plugin_packages(installation)
    if plugins:
        package = max(plugins, key=lambda p: (plugin_major(p), p.name.endswith("plugin")))
        major = plugin_major(package)
        kind = Packaging.CONDA if package.installer == "conda" else Packaging.PLUGIN
        return major, kind, package, _cudnn_floor(package, major)
    if jaxlib is None:
        return None
    if match := re.search(r"\+cuda(\d\d)\d?(?:\.cudnn(\d)(\d+))?", jaxlib.version):
        major = int(match[1])
        minor = "0" if (match[3] or "0").startswith("0") else match[3]  # cudnn805 is 8.0.5
        cudnn = f"{match[2]}.{minor}" if match[2] else cudnn_floor(jaxlib.version, major)
        return major, Packaging.MONOLITHIC, jaxlib, cudnn
    if match := re.match(r"cuda(\d\d)", jaxlib.conda_build or ""):
        major = int(match[1])
        return major, Packaging.CONDA, jaxlib, cudnn_floor(jaxlib.version, major)
    return None


def _cudnn_floor(plugin: Package, major: int) -> str:
    for requirement in filter(None, map(parse, plugin.requires)):
        if requirement.name.startswith("nvidia-cudnn") and requirement.floor:
            return requirement.floor
    return cudnn_floor(plugin.version, major)
