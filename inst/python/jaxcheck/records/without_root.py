"""Fixes that need root, and the message that someone without it can send."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.model.fix import Fix
from jaxcheck.model.snapshot import Host

from .remedies import shell_fix


def root_fix(summary: str, command: str | None = None) -> Fix:
    return shell_fix(summary, command)._replace(needs_root=True)


def with_request(title: str, fixes: Sequence[Fix], host: Host) -> tuple[Fix, ...]:
    """Users of a cluster hardly ever have root, so there the message comes before the fix."""
    index = next((i for i, fix in enumerate(fixes) if fix.needs_root), None)
    if index is None or (host.root and not host.container):
        return tuple(fixes)
    fix = fixes[index]
    where = f"On {host.name}" if host.name and not host.container else "On the machine that I use"
    command = "".join(f" ({value})" for action in fix.actions for value in action.values)
    request = Fix(
        f'Without root, send this to your administrator: "{where}: {title}. Could you do this? '
        f'{fix.summary}{command}"'
    )
    index += not host.slurm or host.root
    return (*fixes[:index], request, *fixes[index:])
