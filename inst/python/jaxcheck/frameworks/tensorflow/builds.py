"""Which CUDA an installation of TensorFlow was built for."""

from __future__ import annotations

import re

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.model.backends import backend_in
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.snapshot import Installation, Package, Snapshot
from jaxcheck.model.variables import GROWTH
from jaxcheck.model.versions import older, release

from . import tables


def distributions(installation: Installation) -> list[Package]:
    return [p for p in installation.packages if backend_in(p.name) == "tensorflow"]


def package_of(installation: Installation) -> Package | None:
    """Several may have been written into the one folder. This is the one whose files are there."""
    build = installation.build("tensorflow")
    for_cpu = build is not None and build.accelerator is None

    def fit(package: Package) -> tuple[bool, bool]:
        return not package.overwritten, ("cpu" in package.name) == for_cpu

    return max(distributions(installation), key=fit, default=None)


def cuda_asked_for(need: Requirement) -> int | None:
    return tables.OFFERS[0].cuda if "and-cuda" in need.extras and "cpu" not in need.name else None


def needs_of(snapshot: Snapshot) -> Needs | None:
    installation = snapshot.installation or Installation()
    build, package = installation.build("tensorflow"), package_of(installation)
    if build is None or package is None or build.accelerator != "cuda":
        return None
    extra = requirements_of(package, snapshot.python, "Linux", "and-cuda")
    wheels = tuple(need for need in extra if need.name.startswith("nvidia-"))
    floors = {re.sub(r"-cu\d+$", "", need.name): need.floor for need in wheels}
    # Slim images delete the header, and from 2.22 nothing else but the metadata names CUDA.
    cuda = build.cuda or floors.get("nvidia-cuda-runtime")
    cudnn = floors.get("nvidia-cudnn") or build.cudnn
    if cuda is None or cudnn is None:
        return None
    major, of_conda = release(cuda)[0], package.installer == "conda"
    old_ptx = older(package.version, tables.PTX_WORKS_FROM)
    return Needs(
        major,
        Packaging.CONDA if of_conda else Packaging.WHEELS,
        package,
        cudnn,
        wheels=() if of_conda else wheels,
        requesters=(tables.REQUESTER,),
        opens=tables.LIBRARIES,
        checks=tables.LIBRARIES,
        slow_to_bind=True,
        compiles_late=True,
        architectures=build.architectures,
        ptx=build.ptx,
        ptx_fails_from=tables.PTX_FAILS_FROM_CAPABILITY if old_ptx else None,
    )


def grows(case: Case) -> bool:
    """Whether it takes memory as needed. R's TRUE does not do, in 2.20 to 2.22 at least."""
    return case.value(GROWTH) == "true"


def can_use_gpu(case: Case) -> bool:
    """For a diagnosis of another framework, which does not trace TensorFlow's libraries."""
    locks = case.session.locks if case.session else None
    if locks and (platform := locks.start_of("tensorflow").platform):
        return platform == "gpu"
    needs = needs_of(case.snapshot)
    wheels = (releases.BY_STEM[stem].wheel for stem in tables.LIBRARIES)
    return needs is not None and all(
        case.installed.get(releases.wheel_name(wheel, needs.major)) for wheel in wheels
    )
