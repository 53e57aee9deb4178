"""Which CUDA an installation of PyTorch was built for."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.snapshot import Installation, Snapshot
from jaxcheck.model.variables import TORCH_DEVICE
from jaxcheck.model.versions import at_least, older, release

from . import tables


def device_for_keras(case: Case) -> str:
    """What KERAS_TORCH_DEVICE asks for, where there is a Keras to read it."""
    return case.value(TORCH_DEVICE) if case.options.keras and case.installed.get("keras") else ""


def named_gpu(case: Case) -> int | None:
    match = re.fullmatch(r"cuda:([0-9]{1,9})", device_for_keras(case))
    return int(match[1]) if match else None


def cuda_asked_for(need: Requirement) -> int | None:
    for offer in tables.OFFERS:
        candidates = (offer.first or "0", "99", need.floor or "0")
        if not offer.first or any(need.allows(v) and at_least(v, offer.first) for v in candidates):
            return offer.cuda
    return None


def needs_of(snapshot: Snapshot) -> Needs | None:
    installation = snapshot.installation or Installation()
    build, package = installation.build("torch"), installation.get("torch")
    if build is None or package is None or not release(build.cuda):
        return None
    major, of_conda = release(build.cuda)[0], package.installer == "conda"
    needs = requirements_of(package, snapshot.python, "Linux")
    wheels = tuple(need for need in needs if need.name.startswith("nvidia-"))
    pinned = (need.floor for need in wheels if need.name.startswith("nvidia-cudnn") and need.floor)
    # Other builds carry the libraries in their own folder, or link them in.
    libraries = tables.LIBRARIES if wheels else ()
    by_path = at_least(package.version, tables.PRELOADS_WHEELS_FROM)
    return Needs(
        major,
        Packaging.CONDA if of_conda else Packaging.WHEELS,
        package,
        next(pinned, "8.0" if older(package.version, tables.FIRST_WITH_CUDNN_9) else "9.0"),
        wheels=wheels,
        requesters=(tables.REQUESTER,),
        opens=(*libraries, "nvJitLink") if wheels and by_path else libraries,
        checks=libraries,
        opens_wheels_by_path=by_path,
        raises_on_old_driver=False,
        links_libraries=True,
        compiles=False,
        architectures=build.architectures,
        ptx=build.ptx,
    )
