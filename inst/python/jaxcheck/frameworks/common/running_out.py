"""This session has run out of memory: which limit did it hit?"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.memory import CONTEXT_MIB, holders, spare_on
from jaxcheck.cuda.usage import LARGEST_CONTEXT_MIB, Usage, figures, limit_of, sharers, usages
from jaxcheck.frameworks.jax.reservation import fraction_in_force, preallocates
from jaxcheck.frameworks.jax.rules.memory import on_demand
from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.snapshot import Shortage
from jaxcheck.model.variables import FRACTION
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable
from jaxcheck.records.wording import Detail, Key, listed, setting, who_set

MOST = 0.9  # of a card: a framework that may take this much is limited by the card alone
NOTABLE = 0.1  # of a card: a desktop takes less
HIGHEST_FRACTION = 0.95
_LOST = Key("If that was in fit(), the model has lost its weights: create or load it again.")
_FORECASTS = {"memory-overcommitted", "keras3-takes-all-memory"}
_UNKNOWN = Usage(None, None, None, None, None)
_SETS_THE_LIMIT = {
    "tensorflow": "the memory_limit that your code gives set_logical_device_configuration()",
    "torch": "the fraction that your code gives set_per_process_memory_fraction()",
}


class Cause(NamedTuple):
    id: str
    title: str
    parts: tuple[str | Fix, ...]


@rule(Stage.MEMORY)
def last_error(case: Case) -> Iterator[Hypothesis]:
    shortage = case.session.shortage if case.session else None
    if shortage is None:
        return
    if shortage.place == "host":
        cause, counted = _host(case), ""
    elif case.on_gpu_now and shortage.backend == case.backend:
        known = usages(case)
        usage = known.get(shortage.device or 0) or next(iter(known.values()), _UNKNOWN)
        cause, counted = _on_gpu(case, shortage, usage), figures(case, usage)
    else:
        return
    on_jax = case.locks is not None and case.locks.keras_backend == "jax"
    whose = "This session's last error" if shortage.is_last else "An earlier error"
    yield propose(
        cause.id,
        cause.title,
        *cause.parts,
        *[_LOST] * (on_jax and shortage.line.startswith("Out of memory")),
        *[f"{case.label} counts {counted}."] * bool(counted),
        f"{whose}: {shortage.line}",
        Detail("If you have made it work since, there is nothing to do."),
        # It is past, and a script may have caught it and gone on.
        severity=Severity.WARNING if shortage.is_last else Severity.NOTE,
        hides=tuple(_FORECASTS - {cause.id}) if shortage.place != "host" else (),
    )


def _host(case: Case) -> Cause:
    total = f" This machine has {case.host.memory_mib} MiB." * bool(case.host.memory_mib)
    more = ""
    if case.host.slurm == "job":
        more = " Or ask Slurm for more, as with --mem=32G."
    elif case.host.container == "docker":
        more = " If the container has a --memory limit, raise that."
    return Cause(
        "host-memory-full",
        "This session ran out of ordinary memory (RAM)",
        (
            f"The limit that it hit is not a GPU's.{total}",
            Fix(f"Load less data at once, or use a smaller batch.{more}"),
        ),
    )


def _smaller_batch(case: Case) -> Fix:
    finds = " jaxcheck::check_model(model, batch_size) finds the largest that fits."
    return Fix("Use a smaller batch." + finds * (case.backend == "jax"))


def _chosen_limit(case: Case, shortage: Shortage, usage: Usage, total: int) -> int:
    """What a setting allows. Without one, that is the whole card."""
    counters = usage.counters
    limit = shortage.allowed_mib or (counters and counters.limit_mib) or total
    # From 0.12.1 JAX's pool grows past its default share, but one array must lie in one piece.
    share = round((case.framework.memory_share(case) or 1) * total)
    return min(limit, max(share, usage.pool or 0))


def _on_gpu(case: Case, shortage: Shortage, usage: Usage) -> Cause:
    counters, total, room, others = usage.counters, usage.total, usage.room, usage.others or 0
    asked = shortage.asked_mib or 0
    # What the failed work held has been freed since, so its need lies between these two, or above.
    least = asked + (counters.in_use_mib if counters else 0)
    at_peak = asked + (counters.peak_mib if counters else usage.pool or 0)
    wanted = f"{case.label} asked for {f'{asked} MiB ' * bool(asked)}more"
    if total is None:
        return _unexplained(case, f"{wanted}. nvidia-smi gave no figures for the card.")
    if least > total - CONTEXT_MIB:
        return _card(case, wanted, total)
    chosen = _chosen_limit(case, shortage, usage, total)
    worthwhile = max(chosen + NOTABLE / 2 * total, least)  # for a larger share
    crowded = others > NOTABLE * total
    if crowded and room is not None and (room < chosen or chosen >= MOST * total):
        said = f"{wanted}, and {others} of the card's {total} MiB are taken."
        too_small = f" Its own share, {chosen} MiB, is too small as well." * (least > chosen)
        return _others(case, usage, said + too_small)
    if shortage.place == "driver" and case.backend == "jax" and preallocates(case):
        said = "JAX has reserved its memory, and NVIDIA's libraries need some beside that."
        return Cause(
            "memory-overcommitted", "JAX left too little GPU memory free", (said, on_demand(case))
        )
    reserves = case.framework.memory_share(case) != 0
    if reserves and usage.pool and usage.pool < 0.75 * chosen - LARGEST_CONTEXT_MIB:
        said = f"{case.label} got only {usage.pool} MiB of the card's {total} when it started."
        restart = Fix("Restart R, now that the GPU has room.")
        return Cause(
            "gpu-memory-full", "Probably, another process held the GPU's memory", (said, restart)
        )
    if not reserves and max(at_peak, asked + (usage.pool or 0)) < MOST * min(chosen, room or total):
        return _unexplained(case, f"{wanted}, for which there is room now.")
    higher = _safe_share(room or total - CONTEXT_MIB, total)
    if chosen < MOST * total and higher > worthwhile:
        return _fraction(case, wanted, chosen, higher, total)
    if crowded and _safe_share(total - CONTEXT_MIB, total) > worthwhile:
        return _both(case, usage, _fraction(case, wanted, chosen, higher, total))
    if room is None:
        return _unexplained(case, f"{wanted}. nvidia-smi does not say who holds the memory.")
    return _card(case, wanted, total, min(chosen, limit_of(case, usage) or total))


def _safe_share(room: int, total: int) -> float:
    """In MiB: the largest round fraction that leaves NVIDIA's libraries their room."""
    return total * min(HIGHEST_FRACTION, int((room - spare_on(total)) / total * 20) / 20)


def _unexplained(case: Case, said: str) -> Cause:
    causes = "The work may be too large, your code may set a limit, or others held memory then."
    title = "This session ran out of GPU memory, and jaxcheck cannot tell why"
    return Cause("out-of-memory", title, (said, causes, _smaller_batch(case)))


def _card(case: Case, wanted: str, total: int, limit: int | None = None) -> Cause:
    gets = f", of which {case.label} gets {limit}" * bool(limit and limit < MOST * total)
    said = f"{wanted}. The limit is the card itself: {total} MiB{gets}."
    title = "The work is too large for this GPU's memory"
    return Cause("work-too-large", title, (said, _smaller_batch(case)))


def _others(case: Case, usage: Usage, said: str) -> Cause:
    named = holders(case, usage.gpu) if usage.gpu else []
    title = "Another process holds GPU memory that this session needed"
    fix = "End that process, if it is yours, or wait for it. Then restart R."
    if sharing := [LABELS[name] for name in sharers(case)]:
        named.append(f"{listed(sharing)} is on the GPU in this session too.")
        if not named[1:]:
            title = f"{listed(sharing)} holds GPU memory that {case.label} needed"
            fix = f"Restart R, and keep {listed(sharing)} off the GPU."
    return Cause("gpu-memory-full", title, (said, *named, Fix(fix), _smaller_batch(case)))


def _both(case: Case, usage: Usage, share: Cause) -> Cause:
    """To end the other process would not help by itself, nor would a larger share."""
    blocked = f"The share cannot be raised far enough while others hold {usage.others} MiB."
    named = holders(case, usage.gpu) if usage.gpu else []
    later = Fix("Once the others have ended, run diagnose() again for a larger share.")
    said = [part for part in share.parts if isinstance(part, str)]
    return share._replace(parts=(*said, Key(blocked), *named, _smaller_batch(case), later))


def _fraction(case: Case, wanted: str, limit: int, share: float, total: int) -> Cause:
    said = f"{wanted}. The limit is its share of the card: {limit} of {total} MiB."
    higher = round(share / total, 2)
    enough = "That is enough for this request; the work may go on to ask for more."
    if case.backend in _SETS_THE_LIMIT:
        fixes: tuple[Fix, ...] = (Fix(f"Raise {_SETS_THE_LIMIT[case.backend]}."),)
        who: tuple[str, ...] = ()
    else:
        fraction, variable = fraction_in_force(case)
        who = (f"JAX's default share is {fraction:g}.",)
        if variable:
            who = (setting(variable), *who_set(case, variable.name))
        name = variable.name if variable else FRACTION
        summary = f"Let JAX use {round(higher * total)} MiB. {enough}"
        fixes = change_variable(case, name, f"{higher:g}", summary)
        if case.session and "keras3" in case.session.packages_loaded:
            fixes = (_after_keras3(fixes[0]), *fixes[1:])
        if name == "XLA_FLAGS":
            fixes = (Fix(f"Raise the fraction in XLA_FLAGS to {higher:g}. {enough}"),)
    title = f"{case.label} ran out of its share of the GPU's memory"
    return Cause("memory-fraction-too-low", title, (said, *who, *fixes, _smaller_batch(case)))


def _after_keras3(fix: Fix) -> Fix:
    """keras3 may set the fraction as it selects JAX, which would undo a change made before."""
    if not fix.actions or fix.actions[0].kind == Do.OPENING:
        return fix
    return replace(fix, actions=(Action(Do.OPENING), *fix.actions))
