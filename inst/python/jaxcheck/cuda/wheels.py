"""NVIDIA's packages on PyPI, and who pins them."""

from __future__ import annotations

from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.requirements import Requirement, parse
from jaxcheck.model.versions import older
from jaxcheck.records.remedies import build_for_all, package_fix
from jaxcheck.records.wording import listed

from .case import Case
from .gpus import LAST_CUDNN_BEFORE_TURING, TURING
from .releases import Component


def wheel_requirements(case: Case) -> tuple[Requirement, ...]:
    return case.gpu_build.wheels if case.gpu_build else ()


def uses_wheels(case: Case) -> bool:
    """False where CUDA comes from the system, as with `jax[cuda12-local]`."""
    return any(case.installed.get(need.name) for need in wheel_requirements(case))


def wheel_for(case: Case, component: Component) -> str:
    """With the bounds that the framework sets."""
    name = case.wheel(component.wheel)
    return name + next((n.specifier for n in wheel_requirements(case) if n.name == name), "")


def holders_of(case: Case, wheel: str) -> list[str]:
    """Sentences naming the packages that pin a wheel, directly or through cuda-toolkit."""

    def pins(name: str) -> list[tuple[str, str, Requirement]]:
        return [
            (package.name, package.version, need)
            for package in case.installed.packages
            if not package.name.startswith(case.backend)
            for need in filter(None, map(parse, package.requires))
            if need.name == name and any(op in ("==", "<", "<=", "~=") for op, _ in need.bounds)
        ]

    version = case.installed.version(wheel) or ""
    lines = []
    for name, own_version, need in pins(wheel):
        if need.allows(version):
            through = [f"{n} {v}" for n, v, _ in pins(name)] if name == "cuda-toolkit" else []
            holder = (
                f"{listed(through)}, through cuda-toolkit," if through else f"{name} {own_version}"
            )
            lines.append(f"{holder} holds it at {need.specifier}.")
    return list(dict.fromkeys(lines))


def upgrade_wheels(case: Case, *requirements: str) -> tuple[Fix, ...]:
    held = any(
        holders_of(case, requirement.partition(">")[0].partition("<")[0])
        for requirement in requirements
    )
    fix = package_fix(case, "Upgrade what is too old.", Action(Do.INSTALL, values=requirements))
    return (fix, build_for_all(case)) if held else (fix,)


def conda_bounds(case: Case, major: int) -> tuple[str, ...]:
    """Upper bounds only: conda-forge builds each framework for CUDAs of its own choosing."""
    cudnn = f"cudnn<={LAST_CUDNN_BEFORE_TURING}.99"
    return (f"cuda-version<{major + 1}", *([cudnn] if before_turing(case) else []))


def before_turing(case: Case) -> bool:
    return any(older(gpu.capability, TURING) for gpu in case.judged_gpus)
