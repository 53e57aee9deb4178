"""The answer as rows of text, with code in the user's language."""

from __future__ import annotations

import math
import os
from collections.abc import Iterator

from jaxcheck.model.variables import FRACTION, NEW_FRACTION
from jaxcheck.render.rows import Row

from .footprint import Footprint
from .remedies import Remedy
from .result import Answer
from .room import MIB, Room

BAR_WIDTH, MOST_OVER, LONGEST_NAME = 50, 20, 30
_MARKS = {True: "ok", False: "error", None: "warning"}
_LIMITS = {
    "fraction": "JAX's share of the {name}",
    "card": "what the {name} can give this session now",
    "share": "the backend's share of the {name}",
    "ram": "the RAM that is available now",
    "cgroup": "the RAM that this container or job may still take",
}


def amount(size: int) -> str:
    if size >= 1000 * MIB:
        return f"{size / (1 << 30):,.{2 if size < 10 << 30 else 1}f} GiB"
    return f"{size / MIB:.0f} MiB" if size >= MIB else f"{math.ceil(size / 1024)} KiB"


def too_close(footprint: Footprint, room: Room) -> str:
    if not footprint.compiled:
        return "The batch alone would nearly fill the memory."
    if footprint.total > room.limit:
        over, error = amount(footprint.total - room.limit), amount(footprint.less)
        return f"It is too close to call: it is {over} over, but could need {error} less."
    margin = room.margin(footprint)
    risk = f"what the figure leaves out could take {amount(margin)}"
    if room.pool and room.growing_from is None and 2 * room.doubt > margin:
        risk = "the free memory is in pieces, while the step needs most of its share in one"
    left = amount(room.limit - footprint.total)
    return f"It is too close to call: {left} would be left, but {risk}."


def rows(answer: Answer, in_r: bool) -> list[Row]:
    reason = [_prose(answer.reason)] if answer.reason else []
    blocks = (
        [Row(_verdict(answer), 2, 2, _MARKS[answer.fits]), *reason],
        list(_figures(answer)),
        list(_advice(answer, in_r)),
        [Row(note, 2, 2, "note") for note in answer.notes],
    )
    return [row for block in blocks if block for row in (Row(), *block)][1:]


def _prose(text: str) -> Row:
    return Row(text, 2, 2)


def _verdict(answer: Answer) -> str:
    name = (
        answer.model if len(answer.model) <= LONGEST_NAME else answer.model[:LONGEST_NAME] + "..."
    )
    where = f" on the {answer.device.upper()}" if answer.device else ""
    where += f" at batch size {answer.batch_size}."
    if answer.fits is None:
        return f'Could not tell whether "{name}" fits{where}'
    return f'"{name}" {"fits" if answer.fits else "does not fit"}{where}'


def _figures(answer: Answer) -> Iterator[Row]:
    room, needed = answer.room, answer.needed
    if needed is None:
        return
    parts = [
        (sign, label, size)
        for sign, label, size in (
            ("#", "weights", answer.weights),
            ("=", "optimizer state", answer.optimizer),
            ("+", "working memory", answer.working),
        )
        if size is not None
    ]
    if room:
        bar = _bar([(sign, size) for sign, _, size in parts], room.limit)
        yield Row(bar.replace(".", "?") if answer.lower_bound else bar, 2)
    keys = [f"{sign} {label} {amount(size)}" for sign, label, size in parts]
    yield Row(
        "   ".join(keys + (["? working memory unknown"] if answer.working is None else [])), 2, 2
    )
    bound = "at least {}: this is only a lower bound" if answer.lower_bound else "{}"
    yield Row(f"Needed  {bound.format(amount(needed))}", 2, 10)
    if room:
        yield Row(f"Limit   {amount(room.limit)}: {_source(room)}", 2, 10)


def _source(room: Room) -> str:
    less = f", less {amount(room.others)} that other arrays hold" if _crowded(room) else ""
    return _LIMITS[room.set_by].format(name=room.name) + less


def _crowded(room: Room) -> bool:
    return room.others > max(room.limit // 50, MIB)


def _bar(parts: list[tuple[str, int]], limit: int) -> str:
    """The brackets are the limit, and what does not fit sticks out."""
    needed = sum(size for _, size in parts)
    scale = min(BAR_WIDTH / max(limit, 1), (BAR_WIDTH + MOST_OVER) / max(needed, 1))
    cells = "".join(sign * max(round(size * scale), size > 0) for sign, size in parts)
    inside = max(round(limit * scale), 1)
    inside = min(inside, len(cells) - 1) if needed > limit else max(inside, len(cells))
    return f"[{cells[:inside]:.<{inside}}]{cells[inside:]}"


def _advice(answer: Answer, in_r: bool) -> Iterator[Row]:
    largest = answer.largest_batch
    if largest == 0:
        yield _prose("No batch size fits. Use a smaller model, or a device with more memory.")
    elif largest:
        more = " Larger ones may fit too." if answer.larger_may_fit else ""
        yield _prose(f"The largest batch size found to fit is {largest}.{more}")
    for remedy in answer.remedies:
        text, code = _remedy(remedy, in_r)
        yield Row(f"{text} (needs {amount(remedy.needed)}):", 2, 2)
        yield from (Row(line, 6) for line in code)
    if not answer.fits and answer.room and _crowded(answer.room):
        how = "rm() them, or restart R" if in_r else "`del` them, or restart Python"
        yield _prose(f"To free other models and tensors, {how}.")


def _remedy(remedy: Remedy, in_r: bool) -> tuple[str, list[str]]:
    if remedy.kind == "accumulation":
        suffix, gap = ("L", " = ") if in_r else ("", "=")
        return "Fix: accumulate the gradients of smaller batches", [
            f"gradient_accumulation_steps{gap}{remedy.steps}{suffix}  # in the optimizer",
            f"batch_size{gap}{remedy.batch_size}  # in fit(), or where a dataset is batched",
        ]
    if remedy.kind == "mixed-precision":
        call = "config_set_dtype_policy" if in_r else "keras.config.set_dtype_policy"
        text = "Fix: use mixed precision, then create the model again"
        return text, [f'{call}("mixed_float16")']
    name = NEW_FRACTION if NEW_FRACTION in os.environ else FRACTION  # JAX rejects the two together
    value = f'"{remedy.fraction:.2f}"'
    if in_r:
        return "Fix: restart R, and give JAX more of the GPU", [
            'library(keras3); use_backend("jax")  # first: it may overwrite the fraction',
            f"Sys.setenv({name} = {value})",
        ]
    code = f'os.environ["{name}"] = {value}  # before any import'
    return "Fix: restart Python, and give JAX more of the GPU", [code]
