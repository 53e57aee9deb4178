"""Which package is likely at fault for a traceback, from what can be read without the network."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from jaxcheck.cuda.case import Case
from jaxcheck.model.backends import backend_in
from jaxcheck.model.drift import Drift, Part, Party, Trace, Unmet
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Setter
from jaxcheck.model.requirements import parse
from jaxcheck.records.remedies import package_fix
from jaxcheck.records.wording import Detail, Key, counted, listed

from .release_days import current_on, days_out_of_step, released, series_of

YEAR = 365


class Suspect(NamedTuple):
    name: str
    title: str
    why: str
    guess: Action | None  # what someone without uv might try
    weight: float = 0

    @property
    def is_damaged(self) -> bool:
        return bool(self.guess and self.guess.kind == Do.REINSTALL)


def suspects(case: Case, trace: Trace) -> list[Suspect]:
    """The likeliest first. None is one merely for being in the traceback."""
    found = [_judged(case, trace, party) for party in trace.parties]
    if need := parse(trace.wanted or ""):
        asker = _named(trace, trace.path[0])
        title = f"{asker} likely needs {need.name}, which is not installed"
        why = f"It imports {trace.missing}, and no installed package has that."
        guess = Action(Do.INSTALL, values=(trace.wanted or "",))
        found.append(Suspect(need.name, title, why, guess, weight=100))
    return sorted(filter(None, found), key=lambda suspect: -suspect.weight)


def _named(trace: Trace, name: str) -> str:
    return f"{name} {trace.version(name)}".strip()


def _nearness(trace: Trace, name: str) -> float:
    if name == trace.path[0] or name in trace.used[:2]:
        return 3
    return 2.5 / trace.path.index(name) if name in trace.path else 2 * (name in trace.used)


def _partner(trace: Trace, name: str) -> str | None:
    """The package across the line that failed, or else the one that was asking."""
    if name != trace.path[0] and (name in trace.used or name not in trace.path):
        return trace.path[0]
    place = trace.path.index(name)
    across = trace.used if place == 0 else trace.path[place - 1 : place]
    return next(iter((*across, *trace.path[place + 1 :])), None)


def _judged(case: Case, trace: Trace, party: Party) -> Suspect | None:
    name, named, nearness = party.name, _named(trace, party.name), _nearness(trace, party.name)
    if party.damaged and nearness >= 1 and _is_missed(trace, party):
        guess = Action(Do.REINSTALL, values=(f"{name}=={party.version}",))
        why = f"Of the files that it installed, {listed(party.damaged, 2)}."
        return Suspect(name, f"{named} is likely damaged", why, guess, 50 + nearness)
    own = next((n for n in (*trace.path, *trace.used) if backend_in(n)), None)
    anchor = own or (case.package.name if case.package else case.backend)
    if name == anchor:
        return None  # the user chose it, so it is the other of a pair that should give way
    day = released(anchor, trace.version(anchor) or case.version)
    apart = days_out_of_step(name, party.version, day)
    differences = (case.snapshot.drift or Drift()).differences
    changed = any((one.part, one.name) == (Part.PACKAGE, name) for one in differences)
    is_last = named in trace.installed_last
    weight = nearness + min(abs(apart) / YEAR, 3) + bool(apart) / 2
    weight += 4 * changed + 3 * is_last / len(trace.installed_last or "1") ** 0.5
    if (unmet := _nearest_unmet(trace, name)) and (trace.like_a_misfit or _nearness(trace, name)):
        is_asked = unmet.name == name
        weight += (1.5 if is_asked else 1) * min(_nearness(trace, unmet.by), 2)
        return _by_requirement(trace, unmet, is_asked)._replace(weight=weight)
    partner = _partner(trace, name) or anchor
    theirs = released(partner, trace.version(partner))
    between = days_out_of_step(name, party.version, theirs) or apart
    is_odd = changed or (trace.like_a_misfit and (between or is_last))
    if trace.missing or not nearness or not is_odd:
        return None
    return _by_age(trace, party, partner, between)._replace(weight=weight + bool(between) / 2)


def _is_missed(trace: Trace, party: Party) -> bool:
    """Slim images delete files that nothing imports, so the error must be about a file."""
    return trace.error.startswith(("ModuleNotFound", "Import", "OSError", "FileNotFound")) or any(
        "__init__" in line for line in party.damaged
    )


def _nearest_unmet(trace: Trace, name: str) -> Unmet | None:
    """Another's of it, or its own of a package in the failure."""
    wrong = [one for one in trace.unmet if one.found]
    theirs = [one for one in wrong if one.name == name]
    own = [one for one in wrong if one.by == name and _nearness(trace, one.name)]
    return max(theirs or own, key=lambda one: _nearness(trace, one.by), default=None)


def _by_requirement(trace: Trace, unmet: Unmet, is_asked: bool) -> Suspect:
    name, other = (unmet.name, unmet.by) if is_asked else (unmet.by, unmet.name)
    title = f"{_named(trace, name)} likely does not fit {_named(trace, other)}"
    wanted = (name + unmet.specifier,) if is_asked else (name, f"{other}=={unmet.found}")
    options = () if is_asked else ("--upgrade",)
    return Suspect(name, title, _asks(trace, unmet), Action(Do.INSTALL, values=options + wanted))


def _by_age(trace: Trace, party: Party, partner: str, days: int) -> Suspect:
    name, named, other = party.name, _named(trace, party.name), _named(trace, partner)
    how = f"is likely too {'new' if days > 0 else 'old'} for" if days else "likely does not fit"
    why = f"{name} has changed lately, and has a part in the failure."
    series = current_on(name, released(partner, trace.version(partner)))
    wanted = f"{name}=={series}.*" if series and series != series_of(party.version) else None
    if days > 0:
        why = f"{name} {series_of(party.version)} is newer than this {partner}."
        wanted = wanted or f"{name}<{series_of(party.version)}"
    elif days < 0:
        age = counted(-days // YEAR, "year") if days <= -YEAR else counted(-days, "day")
        why = f"This {name} had been superseded for {age} when this {partner} came out."
        wanted = wanted or f"{name}>{party.version}"
    guess = Action(Do.INSTALL, values=(wanted,)) if wanted else None
    return Suspect(name, f"{named} {how} {other}", why, guess)


def _asks(trace: Trace, unmet: Unmet) -> str:
    found = f"{unmet.found} is installed" if unmet.found else "that is not installed"
    return f"{_named(trace, unmet.by)} asks for {unmet.name}{unmet.specifier}, and {found}."


def account_of(trace: Trace, suspect: Suspect | None) -> list[str]:
    raiser, *askers = (_named(trace, name) for name in trace.path)
    used = listed(_named(trace, name) for name in trace.used)
    where = f"The error arose in {raiser}{f', which {askers[0]} was using' if askers else ''}."
    damaged = (party for party in trace.parties if party.damaged)
    lines = (
        *([suspect.why] if suspect else []),
        Key(where + (f" The failing line uses {used}." if used else "")),
        *(_asks(trace, unmet) for unmet in trace.unmet[:8]),
        *(Detail(f"Missing from {p.name}: {listed(p.damaged, 2)}.") for p in damaged),
        *([f"Installed last: {listed(trace.installed_last, 6)}."] if trace.installed_last else []),
        Detail(f"At {trace.place}"),
        f'The error itself: "{trace.error}"',
    )
    return list(dict.fromkeys(lines))


def ways_out(case: Case, suspect: Suspect | None) -> Iterator[Fix]:
    has_uv = "uv" in case.host.tools or (case.session and case.session.uv_version)
    search = "Let jaxcheck find versions that work, in a copy. It downloads packages"
    search += "." if has_uv else ", and needs uv."
    origins = (origin for variable in case.snapshot.variables for origin in variable.origins)
    has_code = case.snapshot.setup or (case.session and case.session.own_opening)
    if (has_code and not case.snapshot.script) or any(o.kind == Setter.WHAT_IF for o in origins):
        search += " Add the setup or the variables that you gave this time."
    yield Fix(search, (Action(Do.SEARCH),))
    if suspect and suspect.guess:
        yield package_fix(case, f"Change {suspect.name} yourself. This is a guess.", suspect.guess)
