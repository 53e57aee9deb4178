"""Is there memory to start in, and if it has run out, at which limit?"""

from __future__ import annotations

import functools
import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory import CONTEXT_MIB, budgets, holders, mib_in
from jaxcheck.cuda.running_out import Limit, limit_hit
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Outcome, Severity
from jaxcheck.model.steps import RUNNING
from jaxcheck.model.variables import FRACTION, NEW_FRACTION, VISIBLE_DEVICES
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_SMI, Check, see_variables
from jaxcheck.records.messages import Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import variable_fix

_SIZE = r"[\d.]{1,16}(?:[KMGT]iB|bytes|B)?"
_LOW_SHARE, _SMALL_POOL_MIB = 0.5, 600


class RanOut(Cause):
    """Its test is that the session's last error came of `limit`."""

    limit: Limit

    def test(self, case: Case) -> Found:
        shortage, hit = case.session and case.session.shortage, limit_hit(case)
        if shortage and hit and hit.limit == self.limit:
            forecasts = {"memory-overcommitted", "keras3-takes-all-memory"} - {self.id}
            yield self.found(
                *hit.parts,
                # It is past, and a script may have caught it and gone on.
                severity=Severity.WARNING if shortage.is_last else Severity.NOTE,
                hides=() if self.limit == Limit.HOST else tuple(forecasts),
                title=hit.title,
            )


def _mib(case: Case, known: Mention) -> float | None:
    message = known.said_in(case)
    return mib_in("".join(message.values)) if message else None


def _card_mib(case: Case) -> float | None:
    return next((gpu.total_mib for gpu in case.local_gpus), None)


def set_share(case: Case) -> float | None:
    value = case.value(FRACTION) or case.value(NEW_FRACTION)
    return float(value) if re.fullmatch(r"\d?\.\d{1,6}|\d", value) else None


class GpuMemoryFull(RanOut, id="gpu-memory-full", at=At.MEMORY):
    title = "{whose:The GPU's} memory is full"
    meaning = """Other processes hold so much of the GPU's memory that the work does not fit beside
    them. CUDA needs a few hundred MiB just to start."""
    advice = "End the process that holds the memory, if it is yours, or wait for it."
    limit = Limit.OTHERS
    hides = ("memory-overcommitted", "keras3-takes-all-memory")
    check = SEE_SMI._replace(reading="It is, if other processes hold much of the memory.")
    also_from = {
        "out-of-memory": 3,
        "allocator-full": 3,
        "no-room-for-graph": 2,
        "no-cublas": 2,
        "no-cudnn-handle": 2,
        "no-handle": 2,
    }

    pool_size = Mention(
        r"(?:Limit: (?=\d.{1,20}?InUse)|/device:GPU:\d with (?=\d{1,6}MB))"
        r"([\d.]{1,16})([KMG]i?B)?",
        "/device:GPU:0 with 13942 MB memory",
    )
    torch_figures = Mention(
        rf"total capaci?ty of ({_SIZE}) of which ({_SIZE}) is free"
        rf".{{0,400}}?Of the allocated memory ({_SIZE}) is",
        "GPU 0 has a total capacity of 14.74 GiB of which 378.12 MiB is free.\nProcess has 14.37 "
        "GiB memory in use. Of the allocated memory 12.77 GiB is allocated",
    )
    torch_old_figures = Mention(
        rf"; ({_SIZE}) total capacity; ({_SIZE}) already allocated; ({_SIZE}) free",
        "0; 11.17 GiB total capacity; 505.96 MiB already allocated; 12.50 MiB free; 530.00 MiB",
    )
    no_context = Proof(
        r"(?:Failed to create stream executor|no supported devices found|"
        r"StreamExecutor for CUDA|cuDevicePrimaryCtxRetain).{0,200}?CUDA_ERROR_OUT_OF_MEMORY|"
        r"cudaSetDevice\(\) on GPU:\d failed\. Status: out of memory|"
        r"implicit initialization on GPU:\d failed\. Status: out of memory",
        "Failed to create stream executor for device CUDA:0: : CUDA_ERROR_OUT_OF_MEMORY: out of",
    )
    no_room_to_start = Guess(
        r"CUDA error: out of memory|cudaErrorMemoryAllocation|"
        r"cuda runtime error \(2\) : out of memory",
        "RuntimeError: CUDA error: out of memory",
    )

    def test_for_gpu(self, case: Case) -> Found:
        everything = budgets(case)
        hint = "OUT_OF_MEMORY|RESOURCE_EXHAUSTED|CUDA (error: )?out of memory"
        failed = case.failure and case.failure.outcome != Outcome.WRONG
        ran_out = failed and re.search(hint, case.output, re.IGNORECASE)
        full = [b for b in everything if b.free < (4 * CONTEXT_MIB if ran_out else CONTEXT_MIB)]
        roomy = ",".join(budget.gpu.uuid for budget in everything if budget not in full)
        parts: list[str | Fix] = []
        for gpu, total, free, _ in full[:4]:
            has = f"GPU {gpu.index} ({gpu.name}) has {free} of {total} MiB free"
            parts += [f"{has}, too little to start.", *holders(case, gpu)]
        if roomy and case.host.slurm != "job":
            parts.append(
                variable_fix(case, VISIBLE_DEVICES, roomy, "Use only the GPUs that have room.")
            )
        found = functools.partial(self.found, *parts, Fix(self.advice), breaks=RUNNING, hint=hint)
        if full and len(full) < len(everything):
            yield found(severity=Severity.WARNING, hides=(), whose=f"GPU {full[0].gpu.index}'s")
        elif full:
            yield found(device=Device.NONE)

    def _others_share(self, case: Case) -> float | None:
        """Where PyTorch's message gives the figures."""
        for known, order in ((self.torch_figures, (0, 1, 2)), (self.torch_old_figures, (0, 2, 1))):
            if message := known.said_in(case):
                total, free, own = (mib_in(message.values[index]) or 0 for index in order)
                return (total - free - own) / total if total else None
        return None

    def allows(self, case: Case, said: Said) -> object:
        return (share := self._others_share(case)) is None or share > 0.25

    def is_likely(self, case: Case) -> object:
        pool = _mib(case, self.pool_size)
        is_small = pool is not None and pool < max(_SMALL_POOL_MIB, (_card_mib(case) or 0) / 4)
        crowded = (self._others_share(case) or 0) > 0.5
        return crowded or (is_small and not MemoryFractionTooLow().is_likely(case))


class WorkTooLarge(RanOut, id="work-too-large", at=At.MEMORY):
    title = "The work is too large for this GPU's memory"
    meaning = """The weights, the optimizer's state and one batch's intermediate results must all
    fit in the GPU's memory at once."""
    advice = """Halve the batch size until it fits; check_model() finds the largest. If a
    batch of one does not fit, use mixed precision, smaller inputs or a smaller model."""
    limit = Limit.CARD
    check = SEE_SMI._replace(reading="It is, unless other processes hold much of the memory.")
    also_from = {"no-room-to-start": 2}

    out_of_memory = Guess(
        rf"(?:Out of memory while trying to allocate|Failed to allocate request for) ({_SIZE})",
        "Out of memory while trying to allocate 4770354232 bytes.",
    )
    allocator_full = Guess(
        rf"GPU_\d_bfc\) ran out of memory trying to allocate {_SIZE}(?: \(rounded|\. Current alloc)"
        r"|OOM when allocating (?!.{0,200}?by allocator (?:cpu|mklcpu))|Dst tensor is not init"
        r"|CUDA out of memory\.|would exceed allowed memory|MPS backend out of memory",
        "OOM when allocating tensor with shape[5760,4,4,2048]",
    )
    rematerialised = Guess(
        r"Can't reduce memory use below",
        "Can't reduce memory use below",
        vague=Vague.ASIDE,
        severity=Severity.WARNING,
    )


class MemoryFractionTooLow(RanOut, id="memory-fraction-too-low", at=At.MEMORY):
    title = "{framework} ran out of its share of the GPU's memory"
    meaning = """JAX never uses more of the GPU than XLA_PYTHON_CLIENT_MEM_FRACTION allows, 0.75 by
    default. TensorFlow and PyTorch have such a limit only where code sets one."""
    advice = "Before JAX starts, set XLA_PYTHON_CLIENT_MEM_FRACTION=0.9."
    limit = Limit.SHARE
    check = see_variables(FRACTION)
    also_from = {"out-of-memory": 2, "allocator-full": 2}

    def allows(self, case: Case, said: Said) -> object:
        return re.match(case.framework.variables, FRACTION) and (set_share(case) or 0) < 0.9

    def is_likely(self, case: Case) -> object:
        asked, card = _mib(case, WorkTooLarge.out_of_memory), _card_mib(case)
        return 0 < (set_share(case) or 0) <= _LOW_SHARE and not (asked and card and asked > card)


class HostMemoryFull(RanOut, id="host-memory-full", at=At.MEMORY):
    title = "This {who:session} ran out of ordinary memory (RAM)"
    meaning = """The process wanted more ordinary memory than the system, Slurm or the container
    allows."""
    advice = """Load less data at once. Under Slurm ask for more, as with `--mem=32G`; in Docker,
    raise `--memory`."""
    limit = Limit.HOST
    check = Check("free -h", "systeminfo")

    no_ram = Proof(
        r"oom[_-]kill event|task \d{1,5}: Out Of Memory|Exceeded job memory limit|"
        r"OOMKilled|Out of memory: Killed process|DefaultCPUAllocator: (?:can't|not enough)|"
        r"OOM when allocating.{0,200}?by allocator (?:cpu|mklcpu)|cannot allocate vector of size|"
        r"_ArrayMemoryError|Out of memory allocating \d{1,20} bytes",
        "oom_kill event in StepId=10609057.batch.",
    )
    no_shm = Guess(
        r"while creating shared memory segment|insufficient shared memory",
        "This might be caused by insufficient shared memory (shm).",
        check=Check("df -h /dev/shm"),
        title="/dev/shm is too small",
        cure="In Docker, pass --shm-size=8g.",
    )
    killed = Guess(
        r"exceeds 10% of (?:free )?system memory.{0,400}?Killed|"
        r"killed by signal: Killed|line \d{1,5}: \d{1,8} Killed|exit(?:ed with)? code 137|"
        r"std::bad_alloc|Killed(?:`|$)",
        "RuntimeError: DataLoader worker (pid 108439) is killed by signal: Killed.",
        vague=Vague.STATUS,
    )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        more = ""
        if case.host.slurm == "job":
            more = " Or ask Slurm for more, as with --mem=32G."
        elif case.host.container == "docker":
            more = " If the container has a --memory limit, raise that."
        yield Fix(slots.get("cure", f"Load less data at once, or use a smaller batch.{more}"))


class OutOfMemory(RanOut, id="out-of-memory", at=At.MEMORY):
    title = "This session ran out of GPU memory, and jaxcheck cannot tell why"
    meaning = """The session's last error was for want of GPU memory, and the figures of now do not
    show which limit it hit. Another process may have ended since."""
    advice = """Try again. If it fails again, run `diagnose()` straight away, or halve the batch
    size."""
    limit = Limit.UNKNOWN
