"""Finding known messages in a text."""

from __future__ import annotations

import bisect
import functools
import itertools
import re
from collections.abc import Iterable, Sequence

from jaxcheck.model.script import Message

from .messages import Mention

LONGEST_QUOTE = 300
_NOT_OBSERVED = re.compile(
    r"""(?i)expect|should|insteadof|devices\((backend=)?["']cpu|colleague|friend|someone|usedto"""
    r"|previously|(they|he)(get|got|see|saw)|(docs|tutorial|readme|guide|thebook)(show|say|ha|get|pr)"
)
_PLAIN_QUOTES = str.maketrans("‘’“”", "''\"\"")


class Flattened:
    """Text with no white space, which remembers the line that each character came from."""

    def __init__(self, lines: Sequence[str]) -> None:
        self.lines = lines
        squeezed = ["".join(line.split()) for line in lines]
        self.starts = [0, *itertools.accumulate(map(len, squeezed))]
        self.text = "".join(squeezed).translate(_PLAIN_QUOTES)

    def quote(self, match: re.Match[str]) -> str:
        """The lines on which a match ends, cut down to the part around it."""
        first = bisect.bisect_right(self.starts, max(match.start(), match.end() - 60)) - 1
        last = bisect.bisect_left(self.starts, match.end())
        text = " ".join(" ".join(self.lines[first:last]).split())
        end = match.end() - self.starts[first]
        solid = (index for index, char in enumerate(text) if char != " ")
        stop = next(itertools.islice(solid, end, None), len(text))
        start = max(stop + 60 - LONGEST_QUOTE, 0) if len(text) > LONGEST_QUOTE else 0
        return ("..." if start > 0 else "") + text[start : start + LONGEST_QUOTE]


def _observed(text: str, matches: Iterable[re.Match[str]]) -> list[re.Match[str]]:
    """Device lines that were printed, rather than ones that were hoped for or asked for."""

    def lead_in(match: re.Match[str]) -> str:
        return re.split(r"\(id=\d", text[max(match.start() - 50, 0) : match.start()])[-1]

    return [match for match in matches if not _NOT_OBSERVED.search(lead_in(match))]


@functools.cache
def required_words(pattern: str) -> tuple[str, ...]:
    """A match holds one of these. To look for them is many times faster than to match."""
    plain, count = re.sub(r"\\.|\[(?:\\.|[^\]])*\]", ".", pattern), 1
    while count:
        plain, count = re.subn(r"\([^()]*\)", ".", plain)
    plain = re.sub(r".(\?|\{[\d,]*\}\??)", ".", plain)
    return tuple(max(branch.split("."), key=len) for branch in plain.split("|"))


def find_messages(lines: Sequence[str], table: Iterable[Mention]) -> tuple[Message, ...]:
    """The first of each kind, in the order of the text; of the device lines, the last."""
    flat = Flattened(lines)
    found = []
    for known in table:
        pattern = known.pattern.replace(" ?", "").replace(" ", "")
        if not any(words in flat.text for words in required_words(pattern)):
            continue
        matches = re.finditer(pattern, flat.text)
        wanted = (
            _observed(flat.text, matches)[-1:]
            if known.lists_devices
            else itertools.islice(matches, 1)
        )
        for match in wanted:
            values = tuple(group or "" for group in match.groups())
            found.append((match.start(), Message(known.kind, flat.quote(match), values)))
    return tuple(message for _, message in sorted(found, key=lambda pair: pair[0]))
