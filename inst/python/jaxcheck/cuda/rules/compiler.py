"""XLA compiles for the GPU with ptxas and libdevice. Will it find good ones?"""

from __future__ import annotations

import os
from collections.abc import Iterator

from jaxcheck.cuda import gpus
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import FIRST_SOUND_PTXAS
from jaxcheck.cuda.signatures import OF_COMPILER, OF_PTXAS
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Route, Severity, Stage
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.steps import FROM_BACKEND, RUNNING, Step
from jaxcheck.model.versions import older, release, shorten
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, install, package_fix, put_first
from jaxcheck.records.wording import Detail, setting, versioned, who_set


def _install_compiler(case: Case) -> Fix:
    build, summary = case.build, "Install NVIDIA's compiler into the environment."
    if build and build.kind == Packaging.CONDA:
        return package_fix(case, summary, Action(Do.CONDA, values=("cuda-nvcc",)))
    floor = f">={FIRST_SOUND_PTXAS}" if case.major == 12 else ""
    return install(case, summary, case.wheel("nvidia-cuda-nvcc") + floor)


@rule(Stage.LIBRARIES, for_gpu=True)
def compiler_is_present(case: Case) -> Iterator[Hypothesis]:
    compiler = case.snapshot.compiler
    if compiler is None or case.gpu_build is None:
        return
    # Recent XLA can compile through nvJitLink instead, and carries its own libdevice.
    if compiler.ptxas and compiler.libdevice:
        return
    name, path = ("libdevice", "") if compiler.ptxas else ("ptxas", ", PATH")
    finding_id, places = f"{name}-missing", f"the environment{path} or /usr/local/cuda"
    evidence = [f"XLA compiles for the GPU with {name}, and there is none in {places}."]
    if case.backend == "tensorflow":
        evidence.append(
            "On a GPU, Keras's fit() turns XLA on, so it fails although a matmul works."
        )
    fixes: tuple[Fix, ...] = (_install_compiler(case),)
    if root := case.variable("CUDA_ROOT"):
        evidence += [f"{setting(root)} does not hold it either.", *who_set(case, root.name)]
    yield propose(
        finding_id,
        f"NVIDIA's {name} cannot be found",
        *evidence,
        *fixes,
        severity=Severity.WARNING,
        # TensorFlow compiles nothing before that.
        breaks=(Step.KERAS,) if case.backend == "tensorflow" else FROM_BACKEND,
        hint=OF_COMPILER,
    )


def _misfit(gpu: Gpu, ptxas: str | None) -> str | None:
    first = gpus.FIRST_CUDA.get(gpu.capability or "")
    if older(ptxas, first):
        return f"The {gpu.name} needs ptxas {first} or later."
    if older(gpu.capability, "7.5") and not older(ptxas, "13"):
        return f"CUDA 13 cannot compile for the {gpu.name}."
    return None


@rule(Stage.LIBRARIES, for_gpu=True)
def compiler_is_recent(case: Case) -> Iterator[Hypothesis]:
    compiler, build = case.snapshot.compiler, case.gpu_build
    ptxas = compiler.ptxas if compiler else None
    if compiler is None or ptxas is None or build is None or build.major < 12:
        return
    if (
        compiler.through == Route.ENVIRONMENT
        and build.kind in (Packaging.PLUGIN, Packaging.WHEELS)
        and release(ptxas.version)[0] in build.majors
    ):
        return  # the wheel's version is judged with the other wheels
    misfits = {gpu: why for gpu in case.judged_gpus if (why := _misfit(gpu, ptxas.version))}
    if misfits:
        severity, why = Severity.ERROR, " ".join(misfits.values())
    elif older(ptxas.version, str(build.major)):
        severity, why = Severity.ERROR, f"{case.label} here is built for CUDA {build.major}."
    elif older(ptxas.version, build.oldest_ptxas):
        severity, why = (
            Severity.WARNING,
            f"{case.label} asks for {FIRST_SOUND_PTXAS} or later; older ones compile some "
            "operations "
            "wrongly.",
        )
    else:
        return
    name = compiler.through if case.variable(compiler.through) else None
    entry = compiler.entry if name == "PATH" else None
    evidence = [f"Used: {versioned(ptxas)}" + (f", through {name}" if name else ""), why]
    evidence += who_set(case, name, entry) if name else ()
    fixes: tuple[Fix, ...] = (_install_compiler(case),)
    if compiler.own and compiler.own != ptxas and name:
        evidence.insert(1, Detail(f"Hidden: {versioned(compiler.own)}, the environment's own"))
        if root := case.variable("CUDA_ROOT"):
            if name != root.name:
                evidence.append(f"{setting(root)} holds no ptxas, so XLA looked further.")
                evidence += who_set(case, root.name)
            summary = f"Unset it, so that {case.label} uses its own compiler."
            fixes = change_variable(case, root.name, None, summary)
        elif entry:
            fixes = put_first(case, name, [os.path.dirname(compiler.own.path)])
    title = f"XLA will compile with ptxas {shorten(ptxas.version)}, which does not fit"
    yield propose(
        "ptxas-unfit",
        title,
        *evidence,
        *fixes,
        severity=severity,
        breaks=RUNNING,
        hint=OF_PTXAS,
        about=About(target=any(gpu.is_target for gpu in misfits)),
    )
