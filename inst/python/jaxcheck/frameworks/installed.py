"""The installed packages that bear on a diagnosis."""

from __future__ import annotations

import os
import re

from jaxcheck.cuda.releases import component_of
from jaxcheck.model.backends import DISTRIBUTIONS, backend_in
from jaxcheck.model.requirements import parse, requirements_of
from jaxcheck.model.snapshot import Installation, Interpreter, Package, Snapshot
from jaxcheck.system.files import read_text
from jaxcheck.system.packages import Listed, add_conda, integrity_of, listed_on, read_package

from .built import read_builds
from .jax.builds import plugin_packages
from .jax.tables import OTHER_VENDORS

_JAX = re.compile(r"jax|jaxlib|jax-(cuda\d+|rocm\d*)-(plugin|pjrt)|jax-metal")
_FROM_NVIDIA = re.compile(r"nvidia-.*|cuda-toolkit")
_RELEVANT = re.compile(
    rf"{_JAX.pattern}|{_FROM_NVIDIA.pattern}|keras|numpy|scipy|ml-dtypes|opt-einsum|pip"
    rf"|{'|'.join(vendor.packages for vendor in OTHER_VENDORS)}|{DISTRIBUTIONS['tensorflow']}"
    r"|tensorflow-(text|metal)|tf-keras|protobuf|keras-hub|torch(vision|audio|-xla)?|triton"
)
_CONDA_RELEVANT = re.compile(r"jaxlib|cudnn|cuda-version|cudatoolkit|libcublas")


def collect_packages(python: Interpreter, snapshot: Snapshot) -> Installation:
    backend, session = snapshot.backend, snapshot.session
    required = {
        need.name for need in map(parse, session.own_requirements if session else ()) if need
    }
    listed = listed_on(python.search_path)
    packages = {
        name: _read(listed[name], backend)
        for name in listed
        if _RELEVANT.fullmatch(name) or name in required
    }
    add_conda(packages, python.prefix, _CONDA_RELEVANT)
    if _a_wheel_is_held_back(Installation(tuple(packages.values())), python):
        # Only now is it worth opening every package's metadata, to learn who holds it.
        others = (_read(listed[name], backend) for name in listed if name not in packages)
        packages.update({p.name: p for p in others if p.requires})
    version_file = os.path.join(os.path.dirname(python.modules.get("jax", "/")), "version.py")
    minimum = re.search(r"""_minimum_jaxlib_version\s*=\s*['"]([\d.]+)""", read_text(version_file))
    nvcc = [os.path.join(folder, "nvidia", "cuda_nvcc") for folder in python.search_path]
    return Installation(
        packages=tuple(packages[name] for name in sorted(packages)),
        minimum_jaxlib=minimum[1] if minimum else None,
        nvcc_is_namespace=any(map(os.path.isdir, nvcc))
        and not any(os.path.exists(os.path.join(folder, "__init__.py")) for folder in nvcc),
        builds=read_builds(python, snapshot.host),
    )


def _is_needed(package: str, path: str) -> bool:
    """Slim images delete headers, archives and unused libraries, and nothing misses them."""
    name = os.path.basename(path)
    if package.startswith("nvidia-"):
        is_library = ".so" in name and (
            component_of(name) or re.match("libnccl|libnvshmem_h", name)
        )
        return name in ("ptxas", "libdevice.10.bc") or bool(is_library)
    if not _JAX.fullmatch(package):  # these have thousands of files, and use few at start-up
        return bool(
            re.fullmatch(r"(tensorflow|torch)/(__init__\.py|(lib/)?lib\w+\.so[.\d]*)", path)
        )
    return name.endswith((".py", ".so", ".pyd")) and "test" not in path and ".." not in path


def _a_wheel_is_held_back(installation: Installation, python: Interpreter) -> bool:
    for plugin in plugin_packages(installation):
        for requirement in requirements_of(plugin, python, "Linux", "with-cuda"):
            version = installation.version(requirement.name)
            if version and not requirement.allows(version):
                return True
    return False


def _read(entry: Listed, backend: str) -> Package:
    package = read_package(entry)
    owner = "jax" if _JAX.fullmatch(entry.name) else backend_in(entry.name)
    if owner != "jax":
        of_tensorflow = owner == "tensorflow" or entry.name in ("tensorflow-text", "tf-keras")
        wanted = _RELEVANT if of_tensorflow else _FROM_NVIDIA
        needs = ((line, parse(line)) for line in package.requires)
        kept = (line for line, need in needs if need and wanted.fullmatch(need.name))
        package = package._replace(requires=tuple(kept))
    if owner == backend or entry.name.startswith("nvidia-"):
        damaged, overwritten = integrity_of(entry, _is_needed)
        package = package._replace(damaged=damaged, overwritten=overwritten)
    return package
