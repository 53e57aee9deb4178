"""Releases with a known fault."""

from __future__ import annotations

import re
from typing import NamedTuple

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import installed_major
from jaxcheck.cuda.releases import CURRENT_FROM
from jaxcheck.frameworks.jax.framework import JAX
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.steps import FROM_IMPORT
from jaxcheck.model.versions import release
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES
from jaxcheck.records.messages import Guess, Proof, Said
from jaxcheck.records.remedies import install


class BadRelease(NamedTuple):
    package: str
    version: str  # matches as a prefix
    effect: str
    instead: str
    source: str
    hint: str | None = None  # with one, it is a fault only where a failure has these words
    system: str | None = None


BAD_RELEASES = (
    *(
        BadRelease("jax", version, "was withdrawn by its authors", f">{version}", "PyPI")
        for version in ("0.2.23", "0.3.18", "0.4.0", "0.4.15", "0.4.32")
    ),
    BadRelease(
        "nvidia-cuda-nvcc-cu12",
        "12.6.77",
        "compiles some operations wrongly, giving wrong numbers",
        ">=12.6.85",
        "jax-ml/jax#25091",
    ),
    BadRelease(
        "torch",
        "2.4.0",
        "for Windows needs libomp140.x86_64.dll, which it does not bring",
        ">=2.4.1",
        "users' reports",
        hint="fbgemm",
        system="Windows",
    ),
    BadRelease(
        "keras",
        "3.0.5",
        "imports torch by mistake, in its numpy backend",
        ">=3.1",
        "its source",
        hint="No module named 'torch'",
    ),
)


class KnownBadRelease(Cause, id="known-bad-release", at=At.DEPENDENCIES):
    title = "{release} {effect}"
    meaning = "This release was withdrawn, or has a known fault."
    advice = "Upgrade that package, with the extra for your CUDA if it is jax."
    check = SEE_PACKAGES

    nvcc_namespace = Proof(
        r"cuda_nvcc\.__file__.{0,1500}?NoneType",
        "cuda_nvcc_path = pathlib.Path(cuda_nvcc.__file__).parent\nTypeError: expected str, "
        "bytes or os.PathLike object, not NoneType",
        by="jax",
        release="jax 0.4.35",
        effect="crashes on import beside this nvidia-cuda-nvcc package",
        instead="==0.4.36",
    )
    early_query = Guess(
        r"gpuDeviceGetAttribute\(.{0,120}?CUDA_ERROR_NOT_INITIALIZED",
        "gpuDeviceGetAttribute( &major, GPU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) "
        "failed: CUDA_ERROR_NOT_INITIALIZED",
        by="jax",
        release="jax 0.4.26",
        effect="asks about the GPU too early",
        instead=">0.4.26",
    )
    torch_no_omp = Guess(
        r"fbgemm\.dll\" or one of its dependencies",
        '"C:\\Users\\user\\project\\venv\\lib\\site-packages\\torch\\lib\\fbgemm.dll" or one '
        "of its dependencies.",
        by="torch",
        release="torch 2.4.0",
        effect="for Windows needs libomp140.x86_64.dll, which it does not bring",
        instead=">=2.4.1",
    )

    def test(self, case: Case) -> Found:
        is_jax = case.backend == JAX.name
        if is_jax and release(case.version) == (0, 4, 35) and case.installed.nvcc_is_namespace:
            why = "That package has no __init__.py, and jax 0.4.35 alone trips over it."
            found = self.found(why, breaks=FROM_IMPORT, device=Device.NONE)
            yield found._replace(slots=self.nvcc_namespace.slots)
        said = f"{case.output}\n{case.log.failure.line if case.log.failure else ''}"
        for bad in BAD_RELEASES:
            version, of_cuda = case.installed.version(bad.package), bad.package.startswith("nvidia")
            matches = release(version)[: len(release(bad.version))] == release(bad.version)
            is_used = bad.package == case.backend or (of_cuda and is_jax and case.gpu_build)
            is_due = re.search(bad.hint, said) if bad.hint else is_used
            if matches and is_due and bad.system in (None, case.host.system):
                yield self.found(
                    f"{bad.package} {version} is installed. Source: {bad.source}.",
                    severity=None if bad.hint else Severity.WARNING,
                    breaks=FROM_IMPORT if bad.hint else (),
                    hint=bad.hint,
                    hides=("wheel-too-old",) if of_cuda else (),
                    release=f"{bad.package} {bad.version}",
                    effect=bad.effect,
                    instead=bad.instead,
                )

    def allows(self, case: Case, said: Said) -> object:
        name, version = said.known.slots["release"].split()
        return release(case.installed.version(name)) in ((), release(version))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        name, major = slots["release"].split()[0], installed_major(case)
        extra = f"[cuda{max(major, CURRENT_FROM)}]" if major and name == JAX.name else ""
        if major or case.shows_absence or case.lib_version or name != JAX.name:
            yield install(case, "Move to a later release.", name + extra + slots["instead"])
