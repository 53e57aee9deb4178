"""Requirements that do not resolve: those that are known to, and how to word any."""

from __future__ import annotations

from collections.abc import Iterable

from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Conflict, Host, Session
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.wording import listed

from .tables import FOLLOWS_UV_FROM

# The first Python for which the old builds that these need have no packages.
_TOO_NEW, _WORKS = "3.13", "3.12"


def known_conflict(host: Host, session: Session) -> Conflict | None:
    """Source: `uv pip compile --python-platform`, which the tests repeat."""
    needs = {line: need for line in session.requirements if (need := parse(line))}
    by_name = {need.name: line for line, need in needs.items()}
    python = shorten(session.uv_python) or _default_python(session)
    cpu_build = by_name.get("tensorflow-cpu")
    if cpu_build and host.system == "Linux" and host.machine in ("aarch64", "arm64"):
        return Conflict((cpu_build,), None, True, removed=(cpu_build,), added=("tensorflow",))
    if not at_least(python, _TOO_NEW) or "tensorflow" not in by_name:
        return None
    old_numpy = [
        line
        for line, need in needs.items()
        if need.name == "numpy" and any(o == "<" and not older("2", v) for o, v in need.bounds)
    ]
    if host.system == "Darwin" and "tensorflow-metal" in by_name:
        return Conflict((by_name["tensorflow-metal"],), python, True, _WORKS)
    if host.system == "Darwin" and not host.apple_silicon:
        return Conflict((by_name["tensorflow"],), python, True, _WORKS)
    return (
        Conflict((by_name["tensorflow"], old_numpy[0]), python, True, _WORKS) if old_numpy else None
    )


def _default_python(session: Session) -> str | None:
    """Before uv is there to be asked. reticulate takes the third newest, which only grows."""
    free = not session.python_constraints and not session.uv_version
    return _TOO_NEW if free and at_least(session.reticulate, FOLLOWS_UV_FROM) else None


def needs_override_off(requirements: Iterable[str]) -> bool:
    """With tensorflow-cpu, keras3 sets UV_OVERRIDE so that uv never installs `tensorflow`."""
    names = {need.name for need in map(parse, requirements) if need}
    return "tensorflow" in names and "tensorflow-cpu" not in names


def in_a_sentence(conflict: Conflict) -> str:
    python = f" for Python {conflict.python}" if conflict.python else ""
    if len(conflict.culprits) == 1:
        return f"There is no ready-made {conflict.culprits[0]}{python} on this system."
    return f"{listed(conflict.culprits, 6)} cannot be installed together{python} on this system."
