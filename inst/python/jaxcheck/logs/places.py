"""What a text says of where things are: the Python in use, why it is, and what lies elsewhere."""

from __future__ import annotations

import re
from collections.abc import Iterable

from jaxcheck.model.snapshot import Places

_PATH = r"(?:~|/|[A-Z]:)[^\n\"']{0,250}?"
_IN_USE = (
    rf"(?m)^\s*python:\s+({_PATH})\s*$",
    rf"environments searched for '\w{{1,30}}' package:\s+({_PATH}python[\d.]{{0,4}}(?:\.exe)?)\s",
    r"(?m)^\s*pythonhome:\s+((?:/|[A-Z]:)[^\n:]{1,250})",
)
_NAMED = re.compile(
    r"""(?:envname ?= ?|(?:virtualenv|conda)_(?:create|install)\(|use_(?:condaenv|virtualenv)\()"""
    r"""["'](?:[^"'\n]{0,200}[/\\])?([\w.-]{1,60})["']"""
    r"|(?:envs|\.virtualenvs)[/\\]{1,2}([\w.-]{1,60})"
)
_LIBRARY = re.compile(r"(?m)^\s*(/[^\s:]{1,300}/lib[\w+-]{1,40}\.so[.\d]{0,12})\s*$")


def _few(found: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(found))[:10]


def read_places(text: str) -> Places:
    in_use = next((m[1] for pattern in _IN_USE if (m := re.search(pattern, text))), None)
    forced = re.search(r"Python version was forced by ([\w()]{1,40})", text)
    own = set(re.split(r"[/\\]+", (in_use or "").lower()))
    named = (name for pair in _NAMED.findall(text) for name in pair if name)
    # Windows cuts a long name short, as in R-TENS~1.
    others = (n for n in named if not {n.lower(), f"{n[:6].lower()}~1"} & own and "~" not in n)
    return Places(
        python=in_use,
        forced_by=forced[1] if forced else None,
        environments=_few(others) if in_use else (),
        libraries=_few(_LIBRARY.findall(text)),
        site_folders=_few(re.findall(r'File "(/[^"\n]{1,250}-packages)/', text)),
    )
