"""XLA compiles for the GPU with ptxas and libdevice. Will it find good ones?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_wheel
from jaxcheck.cuda.gpus import FIRST_CUDA
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import CURRENT_FROM, FIRST_SOUND_PTXAS, known_major
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Route, Severity
from jaxcheck.model.snapshot import Compiler, Gpu, LibraryFile
from jaxcheck.model.steps import FROM_BACKEND, RUNNING, Step
from jaxcheck.model.versions import older, release, shorten
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Hypothesis, Slots
from jaxcheck.records.checks import Check
from jaxcheck.records.messages import VERSION, Proof
from jaxcheck.records.remedies import change_variable, package_fix, put_first
from jaxcheck.records.wording import Detail, blamed, versioned, who_set


class _Compiler(Cause, at=At.LIBRARIES):
    advice = "Install NVIDIA's compiler into the environment."

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.build and case.build.kind == Packaging.CONDA:
            return [package_fix(case, self.advice, Action(Do.CONDA, values=("cuda-nvcc",)))]
        is_affected = case.major == release(FIRST_SOUND_PTXAS)[0] and case.build
        floor = f">={FIRST_SOUND_PTXAS}" if is_affected else ""
        return [install_wheel(case, self.advice, "nvidia-cuda-nvcc", floor)]


def _misfit(gpu: Gpu, ptxas: str | None) -> str | None:
    first, major = FIRST_CUDA.get(gpu.capability or ""), release(ptxas)[:1]
    if older(ptxas, first):
        return f"The {gpu.name} needs ptxas {first} or later."
    if major > (CURRENT_FROM,) and older(gpu.capability, known_major(*major).oldest_capability):
        return f"CUDA {major[0]} cannot compile for the {gpu.name}."
    return None


class PtxasUnfit(_Compiler, id="ptxas-unfit"):
    title = "XLA will compile with {ptxas:a ptxas that is too old or faulty}, which does not fit"
    meaning = """XLA compiles for the GPU with NVIDIA's ptxas. It looks under CUDA_ROOT, in the
    environment, on PATH and in /usr/local/cuda. The one that it finds does not fit this framework
    or this GPU."""
    breaks = RUNNING
    hint = "ptx"
    check = Check("ptxas --version")
    also_from = {"ptxas-too-old": 2}

    old_ptxas = Proof(
        rf"Invoking ptxas with version {VERSION}",
        "Invoking ptxas with version 12.1.66, which corresponds to a CUDA version <=12.6.2.",
        severity=Severity.WARNING,
        ptxas="ptxas {0}",
    )
    ptx_version = Proof(
        r"Unsupported \.version \d|has a bug that we think can affect XLA",
        "fatal   : Unsupported .version 9.9; current version is '8.8'",
    )

    def test_for_gpu(self, case: Case) -> Found:
        compiler, build = case.snapshot.compiler, case.gpu_build
        if not (compiler and compiler.ptxas and build) or build.major < CURRENT_FROM:
            return
        version, in_wheels = compiler.ptxas.version, (Packaging.PLUGIN, Packaging.WHEELS)
        is_own = compiler.through == Route.ENVIRONMENT and build.kind in in_wheels
        if is_own and release(version)[0] in (build.major, *build.majors):
            return  # the wheel's version is judged with the other wheels
        misfits = {gpu: why for gpu in case.judged_gpus if (why := _misfit(gpu, version))}
        severity, why = None, " ".join(misfits.values())
        if not why and older(version, str(build.major)):
            why = f"{case.label} here is built for CUDA {build.major}."
        elif not why and older(version, build.oldest_ptxas):
            severity, wrong = Severity.WARNING, "older ones compile some operations wrongly."
            why = f"{case.label} asks for {FIRST_SOUND_PTXAS} or later; {wrong}"
        if why:
            yield self.found(
                *self._route(case, compiler, compiler.ptxas, why),
                severity=severity,
                about=About(target=any(gpu.is_target for gpu in misfits)),
                ptxas=f"ptxas {shorten(version)}",
            )

    def _route(
        self, case: Case, compiler: Compiler, ptxas: LibraryFile, why: str
    ) -> Iterator[str | Fix]:
        name = compiler.through if case.variable(compiler.through) else None
        entry = compiler.entry if name == Route.PATH else None
        hidden = compiler.own if name and compiler.own != ptxas else None
        yield f"Used: {versioned(ptxas)}" + (f", through {name}" if name else "")
        yield from [Detail(f"Hidden: {versioned(hidden)}, the environment's own")] if hidden else ()
        yield why
        yield from who_set(case, name, entry) if name else ()
        if hidden and case.variable("CUDA_ROOT"):
            if name != Route.CUDA_ROOT:
                yield from blamed(case, "CUDA_ROOT", "holds no ptxas, so XLA looked further.")
            summary = f"Unset it, so that {case.label} uses its own compiler."
            yield from change_variable(case, "CUDA_ROOT", None, summary)
        elif hidden and entry:
            yield from put_first(case, "PATH", [os.path.dirname(hidden.path)])


class _Absent(_Compiler):
    """Only a warning: recent XLA can compile through nvJitLink, and carries its own libdevice."""

    severity = Severity.WARNING
    hint = "ptx|libdevice"

    def absent(self, case: Case, part: str, places: str) -> Hypothesis:
        evidence = [f"XLA compiles for the GPU with {part}, and there is none in {places}."]
        if late := case.build and case.build.compiles_late:
            evidence.append(
                "On a GPU, Keras's fit() turns XLA on, so it fails although a matmul works."
            )
        if case.variable("CUDA_ROOT"):
            evidence += blamed(case, "CUDA_ROOT", "does not hold it either.")
        return self.found(*evidence, breaks=(Step.KERAS,) if late else FROM_BACKEND)


class PtxasMissing(_Absent, id="ptxas-missing"):
    title = "NVIDIA's ptxas cannot be found"
    meaning = """XLA compiles for the GPU with NVIDIA's ptxas, and there is none. CUDA runtime
    images leave it out."""

    no_ptxas = Proof(
        r"Couldn't (?:invoke|find a suitable version of) ptxas|No PTX compilation provider|"
        r"Failed to launch ptxas",
        "Couldn't invoke ptxas --version",
    )

    def test_for_gpu(self, case: Case) -> Found:
        compiler = case.snapshot.compiler
        if case.gpu_build and compiler and not compiler.ptxas:
            yield self.absent(case, "ptxas", "the environment, PATH or /usr/local/cuda")


class LibdeviceMissing(_Absent, id="libdevice-missing"):
    title = "NVIDIA's libdevice cannot be found"
    meaning = """XLA takes mathematical functions from NVIDIA's libdevice, and there is none where
    it looks."""

    no_libdevice = Proof(
        r"libdevice not found|Can't find libdevice",
        "Can't find libdevice directory ${CUDA_DIR}/nvvm/libdevice.",
    )

    def test_for_gpu(self, case: Case) -> Found:
        compiler = case.snapshot.compiler
        if case.gpu_build and compiler and compiler.ptxas and not compiler.libdevice:
            yield self.absent(case, "libdevice", "the environment or /usr/local/cuda")
