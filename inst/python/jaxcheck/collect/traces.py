"""From the files in a failed rehearsal's traceback to distributions, and what is known of those."""

from __future__ import annotations

import linecache
import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

from jaxcheck.model.drift import Party, Trace
from jaxcheck.model.requirements import canonical, parse
from jaxcheck.model.snapshot import Snapshot
from jaxcheck.model.steps import Step
from jaxcheck.model.subject import Subject
from jaxcheck.records.facts import Facts
from jaxcheck.scripts.distributions import distribution_of
from jaxcheck.system.inventory import Inventory
from jaxcheck.system.packages import integrity_of

# How code fails on another release of what it calls. A device or a user fails in other ways.
_OF_A_MISFIT = {"ImportError", "AttributeError", "TypeError", "NameError", "SyntaxError"}
_OF_THE_SYSTEM = re.compile(r"shared object|\(required by|DLL load failed|allocate|SIG(KILL|ILL)")
_CODE = re.compile(r"(?!\.\.)(?!.*\btests?/).*\.(py|so|pyd)(\.[\d.]+)?")


def collect_trace(told: Mapping[str, Any], snapshot: Snapshot, subject: Subject) -> Trace | None:
    """Of the step that failed, or else of the script's first line that did."""
    facts = Facts(snapshot)
    failure = facts.failure
    due = [seen for seen in told["traces"] if ("script_line" in seen) == (failure is None)]
    if snapshot.python is None or not due:
        return None
    trace = _trace(due[0], facts, Inventory(snapshot.python, snapshot.host.system))
    if trace is None:
        return None
    censor = subject.censor(told.get("opened_env", {}), told.get("final_env", {}))
    return trace._replace(error=censor(trace.error).partition("\n")[0][:300])


def _trace(seen: Mapping[str, Any], facts: Facts, inventory: Inventory) -> Trace | None:
    """None where the failure does not look like one of packages."""
    owners = {file: inventory.owner(file) for file, _, _ in seen["frames"]}
    frames = [(file, line, function) for file, line, function in seen["frames"] if owners[file]]
    kinds, error = set(seen["kinds"]), seen["errors"][0]
    is_users = facts.failure is None or facts.failure.name == Step.SETUP
    on_cpu = facts.rehearsal and facts.rehearsal.platform == "cpu"
    is_import = any(function == "<module>" for _, _, function in frames)
    if not frames or not (is_import or ((on_cpu or kinds & _OF_A_MISFIT) and not is_users)):
        return None
    path = _each_once(owners[file] for file, _, _ in frames)
    module = seen["missing"]
    holders = inventory.with_module(module) if module else []
    used = [*holders[:1], *map(inventory.owner, seen["used"])]
    wanted = _requirement_for(module, path, inventory) if module and not holders else None
    if (need := parse(wanted or "")) and need.name in inventory.listed:
        used, module = [need.name, *used], None  # a release that has dropped it
    is_whole = module and not holders and not ("." in module and any(used[:1]))
    words = set(map(canonical, re.findall(r"[A-Za-z][\w-]*", error)))
    needs = [inventory.provider(need.name) for name in path for need in inventory.needs(name)]
    named = [name for name in (*needs, *path) if name in words and name in inventory.listed]
    used += named
    is_telling = not kinds or kinds & {*_OF_A_MISFIT, "ValueError"} or set(named) - {path[0]}
    involved = _each_once((*path, *used))
    unmet = tuple(inventory.unmet(involved))
    names = _each_once((*involved, *(one.name for one in unmet if one.found)))
    latest = inventory.installed_last()
    return Trace(
        error=error,
        like_a_misfit=bool(is_telling and not _OF_THE_SYSTEM.search(error)),
        place=_place(*frames[0][:2], inventory.listed[path[0]].folder),
        path=path,
        used=tuple(name for name in _each_once(used) if name != path[0]),
        missing=module if is_whole else None,
        wanted=wanted if is_whole else None,
        parties=tuple(_party(name, inventory) for name in names),
        unmet=unmet,
        installed_last=tuple(f"{name} {inventory.version(name)}" for name in latest),
        script_line=seen.get("script_line"),
    )


def _each_once(names: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def _place(file: str, line: int, info_folder: str) -> str:
    code = linecache.getline(file, line).strip()[:120]
    return f"{os.path.relpath(file, os.path.dirname(info_folder))}:{line}: {code}"


def _party(name: str, inventory: Inventory) -> Party:
    found = integrity_of(inventory.listed[name], lambda _, path: bool(_CODE.fullmatch(path)))
    return Party(name, inventory.packages[name].version, found.damaged)


def _requirement_for(module: str, path: tuple[str, ...], inventory: Inventory) -> str | None:
    """Never the module's bare name, which a stranger may own on the index."""
    parts = set(map(canonical, module.split(".")))
    absent = [one for one in inventory.unmet(path) if one.found is None]
    alike = (one for one in absent if parts & {one.name, *one.name.split("-")})
    declared = (one.name + one.specifier for one in (*alike, *absent))
    known = distribution_of(module.partition(".")[0])
    return next((line for line in declared if not known or line.startswith(known)), known)
