"""Variables, from pasted commands, Dockerfiles, and R or Python code."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from jaxcheck.model.redaction import HIDDEN, may_show
from jaxcheck.model.snapshot import Variable
from jaxcheck.model.variables import is_relevant
from jaxcheck.records.matching import Flattened

_PROMPT = r"(?:(?:\([\w.-]+\) )?(?:\[[^\]]{1,60}\]|\S{1,30}@\S{1,80})[$#%] |[$%] |RUN |`)"
_QUOTED = r""""[^"]*"|'[^']*'"""
_ASSIGNMENTS = (
    re.compile(
        rf"(?:^\s*{_PROMPT}?(?:export |declare -x )?|\bENV |`export )"
        rf"([A-Z]\w{{3,60}})=({_QUOTED}|[^\s`;&]*)"
    ),
    re.compile(
        rf"""^[^#]{{0,40}}?Sys\.setenv\(\s*["`]?(\w+)["`]?\s*=\s*({_QUOTED}|[\d.]+|FALSE)\s*[,)]"""
    ),
    re.compile(rf"""^[^#]{{0,40}}?os\.environ\[["'](\w+)["']\]\s*=\s*({_QUOTED})\s*(?:$|[#;])"""),
)
_UNSET = re.compile(rf"""\s*{_PROMPT}?(?:unset |Sys\.unsetenv\(["'])(\w+)""")


def read_variables(lines: Sequence[str], note: Callable[[str, str], None]) -> tuple[Variable, ...]:
    flat = Flattened(lines)
    values: dict[str, str] = {}
    for line, start in zip(lines, flat.starts):
        # JAX's own advice, wrapped so that it starts a line.
        if flat.text.endswith(("orset", "(set"), 0, start):
            continue
        if unset := _UNSET.match(line):
            values.pop(unset[1], None)
        for match in filter(None, (pattern.search(line) for pattern in _ASSIGNMENTS)):
            name, value = match.groups()
            computed = "$" in value and not name.endswith("PATH")
            if is_relevant(name) and not computed:
                value = value[1:-1] if value[:1] in ("'", '"') else value
                values[name] = value if may_show(name, value) else HIDDEN
                note(name, f"{name}={match[2]}")  # the rest of the line may hold anything
    return tuple(Variable(name, value) for name, value in values.items())
