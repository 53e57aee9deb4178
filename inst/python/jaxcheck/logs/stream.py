"""Read a log of any size in bounded memory, and take off what pasting has added to it."""

from __future__ import annotations

import codecs
import re
from collections import Counter
from collections.abc import Iterator
from typing import IO

from jaxcheck.model.errors import UsageError
from jaxcheck.system.files import encoding_of

CHUNK = 1 << 20
KEPT_WHOLE = 1 << 19  # characters at each end of a long log
KEPT_FROM_MIDDLE = 1 << 19
LONGEST_LINE = 1 << 14

# In the middle of a long log, only the surroundings of these are read.
_SIGNS = (
    "rror",
    "nable to",
    "ailed",
    "NVIDIA",
    "Device(",
    "XLA_",
    "JAX_",
    "CUDA",
    "CuDNN",
    "jaxlib",
    "not found",
    "fault",
    "ptxas",
    "emory",
    "oom",
)
_AROUND = 300
_HITS_PER_CHUNK = 100
_REPEATS_KEPT = 100
_DIGITS = str.maketrans("", "", "0123456789")

_ESCAPES = re.compile(
    r"(?:\x1b|\\x1b|\\033|\^\[|␛|\ufffd)\[[0-9;?]{0,30}[A-Za-z]|\x1b\][^\x07\x1b]{0,500}(?:\x07|"
    r"\x1b\\)"
)
_PREFIX = re.compile(
    r"""(?:[ \t]{0,8}(?:
        \#> | \#\#(?=\s) | >(?!=)                                   # knitr, reprex, quoting
      | \#\d{1,4}(?:\ \d{1,6}\.\d{1,3})?(?=\s|$)                    # BuildKit
      | \d{1,5}\.\d{1,3}(?=\ (?!\S*\ ?(?:[GMK]i?B)))                # its error summary
      | \[?\d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?\]?:?
      | \[\d\d:\d\d:\d\d(?:\.\d{1,9})?\] | \d\d:\d\d:\d\d(?=\s)
      | [A-Z][a-z]{2}\ [\ \d]\d\ \d\d:\d\d:\d\d\ \S{1,64}\ \S{1,64}:  # syslog
      | [\w.-]{1,40}[-_]\d{1,3}\ {1,20}\|                           # Compose
      | \d{1,7}:(?=\s) | \[rank\d{1,5}\]:                           # srun --label, LD_DEBUG
    )\ ?){1,6}""",
    re.VERBOSE,
)


def text_chunks(file: IO[bytes], name: str) -> Iterator[str]:
    data = file.read(CHUNK)
    decoder = codecs.getincrementaldecoder(encoding_of(data))("replace")
    text = decoder.decode(data).removeprefix("\ufeff")
    sample = text[:8192]
    odd = len(re.findall(r"[\x00-\x06\x0e-\x1a\x1c-\x1f\ue000-\uf8ff]|\ufffd(?!\[)", sample))
    if odd > max(len(sample) // 20, 4) or data.startswith(
        (b"\x1f\x8b", b"PK\x03\x04", b"\x7fELF", b"%PDF")
    ):
        raise UsageError(f"{name} is not text. If it is compressed, unpack it first.")
    while data:
        yield text
        data = file.read(CHUNK)
        text = decoder.decode(data)


def excerpt(chunks: Iterator[str]) -> str:
    """All of a short log. Of a long one, both ends and the telling parts of its middle."""
    head, pending = "", ""
    middle: dict[str, str] = {}
    for chunk in chunks:
        room = KEPT_WHOLE - len(head)
        head, pending = head + chunk[:room], pending + chunk[room:]
        if len(pending) > 2 * KEPT_WHOLE:
            _keep_signs(pending[: -KEPT_WHOLE + _AROUND], middle)
            pending = pending[-KEPT_WHOLE:]
            middle.setdefault("", "")  # marks that something was left out
    return head + "".join(f"\n{part}\n" for part in middle.values()) + pending


def _keep_signs(text: str, kept: dict[str, str]) -> None:
    """A line that repeats with other numbers is kept once."""
    for sign in _SIGNS:
        position = text.find(sign)
        for _ in range(_HITS_PER_CHUNK):
            if position < 0 or len(kept) * 2 * _AROUND > KEPT_FROM_MIDDLE:
                break
            start = max(
                text.rfind("\n", max(position - _AROUND, 0), position) + 1, position - _AROUND
            )
            line = text[start : position + _AROUND].partition("\n")[0]
            kept.setdefault(line.translate(_DIGITS), text[start : position + _AROUND])
            position = text.find(sign, start + len(line) + 1)


def _without_most_repeats(lines: list[str]) -> Iterator[str]:
    """Of those that differ only in their numbers, as in a training log, the first and last."""
    shapes = [line.translate(_DIGITS) for line in lines]
    total, seen = Counter(shapes), Counter[str]()
    for line, shape in zip(lines, shapes):
        seen[shape] += 1
        if not _REPEATS_KEPT < seen[shape] <= total[shape] - _REPEATS_KEPT:
            yield line


def clean_lines(text: str) -> list[str]:
    lines = []
    pasted = re.split(r"\r\n|[\r\n]", _ESCAPES.sub("", text).replace("\xa0", " "))
    if any("Device(" in line and not line.startswith(">") for line in pasted):
        # The reporter has a result of their own, so a quoted one is someone else's.
        pasted = [line for line in pasted if not (line.startswith(">") and "Device(" in line)]
    for line in _without_most_repeats(pasted):
        prefix = _PREFIX.match(line)
        line = line[prefix.end() :] if prefix else line
        lines += [line[at : at + LONGEST_LINE] for at in range(0, len(line), LONGEST_LINE)]
    return [line for line in lines if not line.isspace()]
