"""Can JAX read its memory settings, and does what it will reserve fit? Nothing is allocated."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.causes.memory import RanOut, set_share
from jaxcheck.cuda.gpus import shares_system_memory
from jaxcheck.cuda.memory import CONTEXT_MIB, SMALL_GPU_MIB, Budget, bar, budgets, holders
from jaxcheck.cuda.running_out import Limit
from jaxcheck.frameworks.jax.causes import OfJax
from jaxcheck.frameworks.jax.reservation import (
    as_number,
    fraction_in_force,
    fraction_variables,
    preallocates,
)
from jaxcheck.frameworks.jax.tables import (
    ALLOCATORS,
    DEFAULT_FRACTION,
    NEWEST_KNOWN,
    PREALLOCATE_OFF,
)
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Setter, Severity
from jaxcheck.model.steps import FIRST_WORK, Step
from jaxcheck.model.variables import ALLOCATOR, FRACTION, NEW_FRACTION, PREALLOCATE, tidied
from jaxcheck.model.versions import older
from jaxcheck.records.cause import At, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_SMI, see_r_package, see_variables
from jaxcheck.records.messages import Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import change_variable, corrected, set_by_code, variable_fix
from jaxcheck.records.wording import Detail, blamed, listed, setting, who_set

_PLUGIN_STOPS = "so its CUDA plugin does not start"
_FORECASTS = ("memory-overcommitted", "keras3-takes-all-memory")
_SEE_FRACTION = see_variables(FRACTION, NEW_FRACTION)


class MemoryFractionConflict(OfJax, id="memory-fraction-conflict", at=At.GPU_SETTINGS):
    title = "Two variables set JAX's memory fraction"
    meaning = """XLA_CLIENT_MEM_FRACTION and XLA_PYTHON_CLIENT_MEM_FRACTION are both set. JAX's
    plugin refuses that, and JAX then says falsely that no CUDA jaxlib is installed. keras3 1.5 sets
    the second one by itself."""
    advice = """Keep one. With keras3, unset XLA_CLIENT_MEM_FRACTION, since keras3 sets the other
    again."""
    breaks = (Step.BACKEND,)
    hides = _FORECASTS

    both_fractions = Proof(
        r"XLA_CLIENT_MEM_FRACTION is specified together",
        "XLA_CLIENT_MEM_FRACTION is specified together with XLA_PYTHON_CLIENT_MEM_FRACTION.",
    )

    def test_for_gpu(self, case: Case) -> Found:
        if len(fraction_variables(case)) < 2 or not case.gpu_build:
            return
        fixes = change_variable(case, FRACTION, None, f"Unset {FRACTION}, the older name.")
        if set_by_code(case, FRACTION) and not set_by_code(case, NEW_FRACTION):
            summary = f"Unset {NEW_FRACTION}, since the other one is set again at every start."
            fixes = (*change_variable(case, NEW_FRACTION, None, summary), *fixes)
        refuses = f"JAX refuses the pair, even with equal values, {_PLUGIN_STOPS}."
        both = (*blamed(case, FRACTION), *blamed(case, NEW_FRACTION))
        yield self.found(refuses, *both, *fixes, device=case.fallback)


class MemoryFractionInvalid(OfJax, id="memory-fraction-invalid", at=At.GPU_SETTINGS):
    title = "{name:XLA_PYTHON_CLIENT_MEM_FRACTION, or its newer twin,} is not a valid fraction"
    meaning = """The memory fraction must be a positive number as Python writes it, such as 0.5. A
    decimal comma or a percent sign stops JAX's CUDA plugin. With nan, inf or a negative number, JAX
    starts and takes nearly all of the GPU's memory."""
    advice = "Write it with a decimal point."
    check = _SEE_FRACTION

    bad_fraction = Proof(
        r"(?:generate_pjrt_gpu_plugin_options|"
        r"xla_cuda\d\d\.initialize\(\)).{0,1500}?could not convert string to float: '([^']{0,20})'",
        "jax_plugins.xla_cuda13.initialize()\nValueError: could not convert string to float: '0,5'",
    )
    in_options = Guess(
        r"in generate_pjrt_gpu_plugin_options",
        "in generate_pjrt_gpu_plugin_options",
        vague=Vague.PLACE,
        name="A memory setting of JAX",
    )

    def test_for_gpu(self, case: Case) -> Found:
        for variable in fraction_variables(case) if case.gpu_build else ():
            number = as_number(variable.value)
            if number is not None and 0 < number < math.inf:
                continue
            digits = re.search(r"\d*[.,]\d+|\d+", variable.value)
            meant = as_number(digits[0].replace(",", ".")) if digits else None
            meant = meant / 100 if meant and meant > 1 else meant
            value = f"{meant:g}" if meant and meant <= 1 else None
            # Seen with 0.6.1 and 0.12.1: nan, inf and a negative number all start on the GPU.
            why, breaks = "makes JAX take nearly all of the GPU's memory.", tuple[Step, ...]()
            if number is None:
                why, breaks = f"is not a number to JAX, {_PLUGIN_STOPS}.", (Step.BACKEND,)
            elif number == 0:
                why, breaks = "leaves JAX no memory.", FIRST_WORK
            summary = "Write it with a decimal point, between 0 and 1." if value else "Unset it."
            yield self.found(
                *corrected(case, variable.name, why, value, summary),
                severity=None if breaks else Severity.WARNING,
                breaks=breaks,
                device=case.fallback if number is None else None,
                name=variable.name,
            )


class AllocatorInvalid(OfJax, id="allocator-invalid", at=At.GPU_SETTINGS):
    title = "XLA_PYTHON_CLIENT_ALLOCATOR names no allocator{doubt:}"
    meaning = """XLA_PYTHON_CLIENT_ALLOCATOR takes a few fixed names. Any other value stops JAX's
    CUDA plugin."""
    advice = "Unset it, or use default, platform, bfc or cuda_async."
    breaks = (Step.BACKEND,)
    hint = "ALLOCATOR"

    bad_allocator = Proof(
        r"XLA_PYTHON_CLIENT_ALLOCATOR env var must be",
        'ValueError: XLA_PYTHON_CLIENT_ALLOCATOR env var must be "default", "platform"',
    )

    def test_for_gpu(self, case: Case) -> Found:
        variable = case.variable(ALLOCATOR)
        known = [name for name, first in ALLOCATORS.items() if not older(case.lib_version, first)]
        if variable is None or not case.gpu_build or variable.value.lower() in known:
            return
        meant = tidied(variable.value) if tidied(variable.value) in known else None
        maybe_new = older(NEWEST_KNOWN, case.lib_version) and not meant
        yield self.found(
            f"{setting(variable)}. JAX takes {listed(known, 9, 'or')}; with anything else its "
            "CUDA plugin does not start.",
            *who_set(case, ALLOCATOR),
            *change_variable(case, ALLOCATOR, meant, "Use a valid name, or none."),
            severity=Severity.NOTE if maybe_new else None,
            device=case.fallback,
            doubt=" that jaxcheck knows" if maybe_new else None,
        )


class PreallocateStillOn(OfJax, id="preallocate-still-on", at=At.UNHEEDED):
    title = "JAX will still reserve GPU memory up front"
    meaning = """JAX turns preallocation off only for the exact values false, False and 0. R writes
    FALSE in capitals, which leaves it on."""
    advice = 'Set it to the string "false".'
    severity = Severity.WARNING
    hides = _FORECASTS

    def test_for_gpu(self, case: Case) -> Found:
        value = case.value(PREALLOCATE)
        means_off = tidied(value) in ("false", "f", "0", "no", "n", "off", "none")
        if case.gpu_build and means_off and value not in PREALLOCATE_OFF:
            effect = f"leaves it on. Only {listed(PREALLOCATE_OFF, last='or')} turns it off."
            yield self.found(*corrected(case, PREALLOCATE, effect, "false", 'Write it as "false".'))


def _arithmetic(case: Case, budget: Budget, fraction: float) -> Iterator[str]:
    gpu, total, free, reserved = budget
    short = f"which leaves cuDNN and cuBLAS only {free - reserved} MiB"
    spare, key = " That leaves too little for NVIDIA's libraries.", "# in use, = JAX"
    if reserved > free:
        short, spare, key = f"{reserved - free} MiB too few", "", f"{key}, ! does not fit"
    counters = case.locks.memory if case.locks and case.on_gpu_now else ()
    if taken := [row.held_mib for row in counters if row.backend == case.backend and row.held_mib]:
        yield f"JAX asked for {reserved} MiB of the {free} that were free, and got {taken[0]}."
    else:
        which = f"GPU {gpu.index}" if case.gpus[1:] else "the GPU"
        yield f"JAX will ask for {reserved} MiB, and {which} has {free} MiB free.{spare}"
    share = f"{fraction:.2f} x {total} = {reserved} MiB"
    yield Detail(f"GPU {gpu.index} ({gpu.name}): JAX will reserve {share}.")
    if kept := gpu.reserved_mib:
        yield Detail(f"The driver keeps {kept} of the card's {gpu.total_mib} MiB for itself.")
    yield Detail(f"Free: {total} - {total - free} in use = {free} MiB, {short}.")
    yield Detail(f"{bar(budget)} ({key})")
    yield from holders(case, gpu)


class _Reservation(OfJax, at=At.RESERVATION):
    severity = Severity.WARNING

    def tight(self, case: Case, by_keras3: bool) -> list[Budget]:
        variable = fraction_in_force(case)[1]
        setters = {origin.kind for origin in variable.origins} if variable else set()
        tight = [b for b in budgets(case) if not b.fits and b.free >= CONTEXT_MIB]
        return tight if (Setter.KERAS3 in setters) == by_keras3 else []

    def overdrawn(self, case: Case, tight: list[Budget]) -> Iterator[str | Fix]:
        fraction, variable = fraction_in_force(case)
        yield from (line for budget in tight[:4] for line in _arithmetic(case, budget, fraction))
        yield from blamed(case, variable.name) if variable else ()
        if any(budget.reserved > budget.free for budget in tight):
            retries = "then retries with less. The work still runs on the GPU."
            yield f"JAX may log CUDA_ERROR_OUT_OF_MEMORY, {retries}"
        room = min((budget.free - 2 * budget.spare) / budget.total for budget in tight)
        lower, fixes = min(DEFAULT_FRACTION, int(room * 20) / 20), list(self.remedy(case, {}))
        if variable and variable.name != "XLA_FLAGS" and lower > 0:
            less = change_variable(
                case, variable.name, f"{lower:g}", "Lower the share that JAX takes."
            )
            # Code that sets the fraction would set it again, and leaves the other variable alone.
            fixes = [*fixes, *less] if set_by_code(case, variable.name) else [*less, *fixes]
        yield from fixes

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.knows_backend and case.framework.on_demand:
            summary = f"Let {case.label} take memory as it needs it."
            yield variable_fix(case, *case.framework.on_demand, summary)


class Keras3TakesAllMemory(_Reservation, id="keras3-takes-all-memory"):
    title = "keras3 tells JAX to reserve all of the GPU's memory"
    meaning = """When keras3 1.5.0 or 1.5.1 selects JAX, it overwrites
    XLA_PYTHON_CLIENT_MEM_FRACTION with 1.00. No GPU has all of its memory free, so the first array
    can log CUDA_ERROR_OUT_OF_MEMORY. JAX then retries with less, and the work runs on the GPU.
    While nothing else uses the GPU, this is only a note."""
    advice = """Set XLA_PYTHON_CLIENT_PREALLOCATE to false before the first Keras call; keras3
    leaves that one alone. A lower fraction holds only if it is set after keras3 has selected JAX.
    Do not set XLA_CLIENT_MEM_FRACTION, which loses the GPU."""
    check = see_r_package("keras3")
    also_from = {"pool-refused": 2}

    keras3 = Mention(r"(keras3)", "keras 3.0.5", by="")

    def test_for_gpu(self, case: Case) -> Found:
        tight = self.tight(case, by_keras3=True)
        # Nobody asked for it, and on an idle GPU JAX's second try leaves cuDNN and cuBLAS room.
        idle = all(b.total - b.free < CONTEXT_MIB and b.total > SMALL_GPU_MIB for b in tight)
        trap = Detail(f"Do not set {NEW_FRACTION}: beside {FRACTION}, it loses the GPU.")
        if tight:
            yield self.found(
                *self.overdrawn(case, tight), trap, severity=Severity.NOTE if idle else None
            )

    def allows(self, case: Case, said: Said) -> object:
        return case.from_r

    def is_likely(self, case: Case) -> object:
        return set_share(case) is None and self.keras3.said_in(case)


class MemoryOvercommitted(_Reservation, RanOut, id="memory-overcommitted"):
    title = "{framework} {asks:asked} for more GPU memory than can be spared"
    meaning = """JAX reserves a fraction of the GPU's total memory, 0.75 by default, whatever is
    free. It retries with less if that fails, but can leave too little for cuDNN and cuBLAS."""
    advice = """Before it starts, set XLA_PYTHON_CLIENT_PREALLOCATE=false for JAX, or
    TF_FORCE_GPU_ALLOW_GROWTH=true for TensorFlow."""
    limit = Limit.RESERVATION
    akin = "gpu-memory-full"
    check = SEE_SMI._replace(reading="It is, if your own process holds nearly all of the memory.")
    also_from = {"cudnn-not-ready": 2, "no-dnn": 2, "cusolver": 2, "no-fft": 2}

    pool_refused = Guess(
        r"[Ff]ailed to allocate (?:device memory of "
        r")?([\d.]{1,8}[GM]i?B?).{0,120}?CUDA_ERROR_OUT_OF_MEMORY",
        "Failed to allocate device memory of 24.00GiB (25769803776 bytes): RESOURCE_EXHAUSTED: : "
        "CUDA_ERROR_OUT_OF_MEMORY:",
        severity=Severity.WARNING,
        check=_SEE_FRACTION,
        names_framework=False,
        remark="That error alone is harmless: JAX retries with less, and the work still runs on "
        "the GPU.",
    )
    no_room_for_graph = Guess(
        r"ran out of memory trying to instantiate CUDA graph",
        "CUDA driver ran out of memory trying to instantiate CUDA graph",
        by="",
    )
    no_cublas = Guess(
        r"(?:[Ff]ailed to create|initialize) cublas|cuBlas has not been init|"
        r"CUBLAS_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED)|without BLAS support|No BLAS support|"
        r"Blas x?GEMM launch failed|Failed to initialize BLAS support",
        "without BLAS support",
        by="",
        vague=Vague.STATUS,
    )
    no_cudnn_handle = Guess(
        r"[Cc]ould not create cudnn handle|Failed to get convolution alg|"
        r"CUDNN_STATUS_(?:INTERNAL_ERROR|ALLOC_FAILED)",
        "could not create cudnn handle: CUDNN_STATUS_INTERNAL_ERROR",
        by="",
        vague=Vague.STATUS,
        library="cuDNN",
    )
    cudnn_run = Guess(
        r"CUDNN_STATUS_EXECUTION_FAILED|Failed to determine best cudnn conv|"
        r"was unable to find an engine to execute|Unable to find a valid cuDNN algorithm",
        "Profiling failure on cuDNN engine 4: UNKNOWN: CUDNN_STATUS_EXECUTION_FAILED",
        by="",
        vague=Vague.STATUS,
    )
    no_handle = Guess(
        r"cuSolver (?:has not been init|allocation failed)|cuBlas allocation f|"
        r"CUSOLVER_STATUS_(?:NOT_INITIALIZED|ALLOC_FAILED|INTERNAL_ERROR)|CUFFT_ALLOC_FAILED|"
        r"Failed to create cuSolverDN",
        "cuSolver has not been initialized",
        by="",
        vague=Vague.STATUS,
    )

    def test_for_gpu(self, case: Case) -> Found:
        if tight := self.tight(case, by_keras3=False):
            yield self.found(*self.overdrawn(case, tight), asks="will ask")

    def allows(self, case: Case, said: Said) -> object:
        return case.framework.on_demand


class MemorySharedWithSystem(_Reservation, id="memory-shared-with-system"):
    title = "This GPU shares the system's memory"
    meaning = """This GPU has no memory of its own, so what JAX reserves is probably taken from the
    system's RAM."""
    advice = "Set XLA_PYTHON_CLIENT_PREALLOCATE=false."

    def test_for_gpu(self, case: Case) -> Found:
        (fraction, variable), ram = fraction_in_force(case), case.host.memory_mib
        shared = [gpu for gpu in case.gpus if shares_system_memory(gpu.name)]
        amount = f"{fraction:.0%} ({round(fraction * ram)} MiB)" if ram else f"{fraction:.0%}"
        if shared and case.gpu_build and preallocates(case):
            yield self.found(
                f"On the {shared[0].name}, JAX's {amount} probably comes out of RAM. Running short "
                "can hang the machine.",
                *(who_set(case, variable.name) if variable else ()),
                severity=None if fraction > 0.9 else Severity.NOTE,
            )
