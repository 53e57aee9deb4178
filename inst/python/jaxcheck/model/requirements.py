"""`Requires-Dist` lines (PEP 508), without the `packaging` library."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .snapshot import Interpreter, Package
from .versions import compare, release

NAME = r"[a-z0-9]([a-z0-9-]{0,98}[a-z0-9])?"  # a pattern for a canonical one
_LINE = re.compile(r"\s*([A-Za-z0-9][\w.-]*)\s*(?:\[([^\]]*)\])?([^;]*)(?:;(.*))?", re.DOTALL)
_BOUND = re.compile(r"(===?|~=|!=|<=|>=|<|>)\s*([\w.*+!-]+)")
_MARKER_TOKEN = re.compile(r"""'[^']*'|"[^"]*"|[()]|[=!<>~]=+|[<>]|not\s+in\b|[\w.]+""")


class Requirement(NamedTuple):
    name: str
    extras: tuple[str, ...]
    bounds: tuple[tuple[str, str], ...]
    marker: str

    @property
    def specifier(self) -> str:
        return ",".join(operator + version for operator, version in self.bounds)

    @property
    def floor(self) -> str | None:
        floors = [v for operator, v in self.bounds if operator in (">=", ">", "==", "~=")]
        return max(floors, key=release).removesuffix(".*") if floors else None

    def allows(self, version: str) -> bool:
        return all(_within(version, *bound) for bound in self.bounds)

    def applies(self, environment: Mapping[str, str]) -> bool:
        """A marker that cannot be read does not apply: no finding may rest on it."""
        tokens = _MARKER_TOKEN.findall(self.marker)
        try:
            return not tokens or _any_of(tokens, environment)
        except (IndexError, KeyError, RecursionError):
            return False


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def parse(line: str) -> Requirement | None:
    match = _LINE.fullmatch(line)
    if not match:
        return None
    extras = tuple(canonical(e.strip()) for e in (match[2] or "").split(",") if e.strip())
    bounds = () if "@" in match[3] else tuple(_BOUND.findall(match[3]))
    return Requirement(canonical(match[1]), extras, bounds, (match[4] or "").strip())


def _starts_with(version: str, prefix: tuple[int, ...]) -> bool:
    return (release(version) + (0,) * len(prefix))[: len(prefix)] == prefix


def _within(version: str, operator: str, bound: str) -> bool:
    if bound.endswith(".*") and operator in ("==", "!="):
        return _starts_with(version, release(bound)) == (operator == "==")
    order = compare(version, bound)
    if operator == "~=":
        return order >= 0 and _starts_with(version, release(bound)[:-1])
    outcomes = {"<": order < 0, "<=": order <= 0, ">": order > 0, ">=": order >= 0}
    return outcomes.get(operator, (order == 0) == (operator != "!="))


def _any_of(tokens: list[str], environment: Mapping[str, str]) -> bool:
    """Consume `a and b or c` from the front of tokens."""
    alternatives = [_term(tokens, environment)]
    while tokens and tokens[0] in ("and", "or"):
        if tokens.pop(0) == "or":
            alternatives.append(True)
        alternatives[-1] &= _term(tokens, environment)
    return any(alternatives)


def _term(tokens: list[str], environment: Mapping[str, str]) -> bool:
    if tokens[0] == "(":
        tokens.pop(0)
        result = _any_of(tokens, environment)
        tokens.pop(0)
        return result
    first, operator, second = tokens.pop(0), tokens.pop(0), tokens.pop(0)
    left, right = (t[1:-1] if t[0] in "'\"" else environment[t] for t in (first, second))
    if "extra" in (first, second):
        left, right = canonical(left), canonical(right)
    if operator.endswith("in"):
        return (left in right) == (operator == "in")
    if release(left) and release(right):
        return _within(left, operator, right)
    return {"==": left == right, "!=": left != right}[operator]


def requirements_of(
    package: Package, python: Interpreter | None, system: str, extra: str = ""
) -> list[Requirement]:
    """The package's `Requires-Dist` lines that apply here."""
    version = (python.version if python else None) or "3"
    environment = {
        "extra": extra,
        "python_version": ".".join(version.split(".")[:2]),
        "python_full_version": version,
        "platform_system": system,
        "platform_machine": python.machine if python else "",
        "sys_platform": {"Windows": "win32"}.get(system, system.lower()),
    }
    parsed = filter(None, map(parse, package.requires))
    return [requirement for requirement in parsed if requirement.applies(environment)]
