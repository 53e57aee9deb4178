"""What goes wrong when two frameworks, or two copies of a runtime, share a process."""

from __future__ import annotations

import itertools

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.tensorflow.builds import can_use_gpu, grows, package_of
from jaxcheck.frameworks.tensorflow.framework import TENSORFLOW
from jaxcheck.frameworks.tensorflow.tables import EXPORTS_LLVM, FIRST_CLASHING_TRITON
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Severity
from jaxcheck.model.steps import FROM_IMPORT, WITH_KERAS, Step
from jaxcheck.model.variables import GROWTH
from jaxcheck.model.versions import at_least, shorten
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.messages import Proof
from jaxcheck.records.remedies import change_variable, install


class ImportOrderCrash(Cause, id="import-order-crash", at=At.DEPENDENCIES):
    title = "The process crashes if triton is imported after TensorFlow"
    meaning = """TensorFlow 2.20 and 2.21 expose their copy of LLVM to the whole process. Importing
    triton 3.7 or later after them crashes it, and torch imports triton by itself. Keras's torch
    backend imports triton first, and is safe unless TensorFlow came earlier."""
    advice = "Upgrade TensorFlow to 2.22, or import triton first."
    severity = Severity.NOTE
    breaks = (Step.OPENING, *FROM_IMPORT, *WITH_KERAS)
    hint = "SIGSEGV|caught segfault|registered more than once"

    two_llvms = Proof(
        r"Option '[\w-]{1,60}' registered more than once",
        "CommandLine Error: Option 'print-inst-addrs' registered more than once!",
    )

    def test(self, case: Case) -> Found:
        tensorflow, triton = package_of(case.installed), case.installed.version("triton")
        exports = tensorflow and shorten(tensorflow.version) in EXPORTS_LLVM
        if tensorflow and exports and at_least(triton, FIRST_CLASHING_TRITON):
            yield self.found(
                f"{tensorflow.name} {tensorflow.version} exposes its copy of LLVM, and triton "
                f"{triton} has another. torch imports triton by itself, as when it compiles."
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if tensorflow := package_of(case.installed):
            followers = filter(case.installed.get, ["tensorflow-text"])
            summary = "Move to a TensorFlow that keeps its copy to itself."
            yield install(case, summary, f"{tensorflow.name}>=2.22", *followers)
            yield Fix("Or import triton first, before TensorFlow and Keras.")


class OpenmpLoadedTwice(Cause, id="openmp-loaded-twice", at=At.DEPENDENCIES):
    title = "Two copies of the OpenMP runtime are in one process"
    meaning = """R, conda and some Python packages each bring an OpenMP library, and the second one
    to start ends the process."""
    advice = """Use a virtualenv in place of conda, or run the two parts in separate processes.
    KMP_DUPLICATE_LIB_OK=TRUE lets it go on, at the risk of crashes and wrong results."""

    two_openmps = Proof(
        r"OMP: Error #15: Initializing",
        "OMP: Error #15: Initializing libomp.dylib, but found libomp.dylib already initialized.",
    )


class TensorflowSharesGpu(Cause, id="tensorflow-shares-gpu", at=At.RESERVATION):
    title = "TensorFlow is in the same process, and will reserve the GPU's memory too"
    meaning = """A TensorFlow that can use the GPU is in the process beside another backend, and
    reserves nearly all of the memory that is free."""
    advice = "Set TF_FORCE_GPU_ALLOW_GROWTH=true, or install tensorflow-cpu instead."
    severity = Severity.WARNING

    def test_for_gpu(self, case: Case) -> Found:
        imported = (part.imported for part in (case.rehearsal, case.locks) if part)
        is_beside = TENSORFLOW.name in {*itertools.chain(*imported)} - {case.backend}
        if is_beside and case.gpu_build and case.gpus and can_use_gpu(case) and not grows(case):
            yield self.found(
                f"At its first GPU operation it takes nearly all that is free, unless {GROWTH} is "
                '"true".',
                *change_variable(
                    case, GROWTH, "true", "Let TensorFlow take memory as it needs it."
                ),
            )
