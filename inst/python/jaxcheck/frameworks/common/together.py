"""What goes wrong when two frameworks share an environment or a process."""

from __future__ import annotations

import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.wheels import wheel_requirements
from jaxcheck.frameworks.tensorflow.builds import can_use_gpu, grows, package_of
from jaxcheck.frameworks.tensorflow.tables import EXPORTS_LLVM, FIRST_CLASHING_TRITON
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.steps import FROM_IMPORT, WITH_KERAS, Step
from jaxcheck.model.variables import GROWTH
from jaxcheck.model.versions import at_least, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, install, package_fix
from jaxcheck.records.signatures import Hint


@rule(Stage.PACKAGES, for_gpu=True)
def wheels_keep_their_files(case: Case) -> Iterator[Hypothesis]:
    """NVIDIA gives the CUDA 12 and CUDA 13 builds of a few libraries the same folder and name."""
    pairs = [
        (own, twin)
        for need in wheel_requirements(case)
        if (own := case.installed.get(need.name)) and own.overwritten
        for twin in case.installed.packages
        if twin is not own and re.sub(r"\d+$", "", twin.name) == re.sub(r"\d+$", "", own.name)
    ]
    if not pairs:
        return
    again = Action(Do.REINSTALL, values=tuple(f"{own.name}=={own.version}" for own, _ in pairs))
    yield propose(
        "wheels-overwritten",
        f"Packages for another CUDA have overwritten libraries that {case.label} uses",
        *(f"{twin.name} has replaced {own.overwritten[0]}, of {own.name}." for own, twin in pairs),
        "The two builds share a folder, so whichever was installed last wins.",
        package_fix(
            case, f"Put {case.label}'s back. The other framework then loses its own.", again
        ),
        Fix("To keep both working, give each framework an environment of its own."),
        severity=Severity.WARNING,
        breaks=(*FROM_IMPORT, Step.NEVER_REHEARSED),  # one GPU alone never needs NCCL
        hint=Hint("nccl|nvshmem|cudnn"),
    )


@rule(Stage.PACKAGES)
def llvm_is_loaded_once(case: Case) -> Iterator[Hypothesis]:
    tensorflow, triton = package_of(case.installed), case.installed.version("triton")
    if not tensorflow or shorten(tensorflow.version) not in EXPORTS_LLVM:
        return
    if at_least(triton, FIRST_CLASHING_TRITON):
        companions = ["tensorflow-text"] * bool(case.installed.get("tensorflow-text"))
        yield propose(
            "import-order-crash",
            "The process crashes if triton is imported after TensorFlow",
            f"{tensorflow.name} {tensorflow.version} exposes its copy of LLVM, and triton {triton} "
            "has another. torch imports triton by itself, as when it compiles.",
            install(
                case,
                "Move to a TensorFlow that keeps its copy to itself.",
                f"{tensorflow.name}>=2.22",
                *companions,
            ),
            Fix("Or import triton first, before TensorFlow and Keras."),
            severity=Severity.NOTE,
            breaks=(Step.OPENING, *FROM_IMPORT, *WITH_KERAS),
            hint=Hint("SIGSEGV|caught segfault|registered more than once"),
        )


@rule(Stage.MEMORY, for_gpu=True)
def tensorflow_leaves_room(case: Case) -> Iterator[Hypothesis]:
    rehearsed = case.rehearsal and "tensorflow" in case.rehearsal.imported
    imported = rehearsed or (case.locks and "tensorflow" in case.locks.imported)
    if case.backend == "tensorflow" or not (imported and case.gpu_build and case.gpus):
        return
    if can_use_gpu(case) and not grows(case):
        yield propose(
            "tensorflow-shares-gpu",
            "TensorFlow is in the same process, and will reserve the GPU's memory too",
            f"At its first GPU operation it takes nearly all that is free, unless {GROWTH} is "
            '"true".',
            *change_variable(case, GROWTH, "true", "Let TensorFlow take memory as it needs it."),
            severity=Severity.WARNING,
        )
