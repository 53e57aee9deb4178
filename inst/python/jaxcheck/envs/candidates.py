"""Sets of versions that might work, each found by asking uv, the likeliest first."""

from __future__ import annotations

import datetime
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.release_days import is_well_known, released
from jaxcheck.model.backends import backend_in
from jaxcheck.model.drift import PIN_FILE, Drift, Part, Trace
from jaxcheck.model.requirements import NAME
from jaxcheck.model.versions import at_least
from jaxcheck.records.installer_failures import Failure
from jaxcheck.system.files import read_text
from jaxcheck.system.inventory import Inventory

from .pythons import Base
from .tested import tested_on
from .tools import WHEELS_ONLY, Uv, pins_in

_PLUG_IN = re.compile(r"jax-\w+-(plugin|pjrt)")
_OF_CUDA = re.compile(r"nvidia-.*|cuda-.*|triton")  # they follow the framework, and are large
_BESIDE_KERAS = ("keras", "keras-hub", "tensorflow", "tensorflow-text", "tf-keras")
LATER = datetime.timedelta(180)  # what an old release needs on this Python may have come later


class Candidate:
    """Versions that belong together. Only those that differ, and are needed, will be changed."""

    def __init__(self, label: str, versions: dict[str, str]) -> None:
        self.label, self.versions = label, versions

    def version_for(self, name: str) -> str | None:
        return self.versions.get(name)


class _Resolved(Candidate):
    def __init__(
        self, label: str, source: Candidates, wanted: Sequence[str], *options: str, holds: bool
    ) -> None:
        self.source, self.wanted, self.options, self.holds = source, wanted, options, holds
        super().__init__(label, source.resolve(wanted, options, holds))

    def version_for(self, name: str) -> str | None:
        """Also of a package that had no part in the failure, and must follow one that had."""
        if name not in self.versions and self.source.may_change(name):
            wider = self.source.resolve((*self.wanted, name), self.options, self.holds)
            self.versions = {**wider, **self.versions}
        return self.versions.get(name)


class Candidates:
    def __init__(self, case: Case, trace: Trace, real: Inventory, uv: Uv) -> None:
        self.case, self.trace, self.real, self.uv = case, trace, real, uv
        self.frameworks = [n for n in real.listed if backend_in(n) or _PLUG_IN.fullmatch(n)]
        involved = [real.provider(name) for name in (case.backend, *trace.path, *trace.used)]
        involved += map(real.provider, _BESIDE_KERAS if case.options.keras else ())
        involved += filter(_PLUG_IN.fullmatch, self.frameworks)
        self.involved = [name for name in dict.fromkeys(involved) if name in real.listed]

    def may_change(self, name: str) -> bool:
        """A stranger may own, on the index, the name of a package that is the user's own."""
        is_known = is_well_known(name) or name in self.frameworks
        return is_known and (name not in self.real.listed or self.real.is_from_an_index(name))

    def every(
        self, advised: Sequence[str], guesses: Sequence[Sequence[str]]
    ) -> Iterator[Candidate]:
        """All that keep the frameworks' own versions come before any that does not."""
        differences = (self.case.snapshot.drift or Drift()).differences
        pinned = {d.name: d.pinned for d in differences if d.part == Part.PACKAGE and d.pinned}
        if kept := {name: pinned[name] for name in pinned if name not in self.frameworks}:
            yield Candidate(f"as in {PIN_FILE}", kept)
        if advised:
            yield _Resolved(f"with {' '.join(advised)}", self, advised, holds=True)
        wanted = [self.trace.wanted] if self.trace.wanted else []
        if wanted or self.trace.unmet:
            yield _Resolved("as the packages ask", self, wanted, holds=True)
        days = self._days()
        for label, day in days:
            yield _Resolved(label, self, wanted, _up_to(day), holds=True)
        for guess in guesses:
            yield _Resolved(f"with {' '.join(guess)}", self, [*wanted, *guess], holds=True)
        for later in (min(day + LATER, datetime.date.today()) for _, day in days[:1]):
            yield _Resolved(f"as on {later}", self, wanted, _up_to(later), holds=True)
        if pinned != kept:
            yield Candidate(f"all as in {PIN_FILE}", pinned)
        tested = datetime.date.fromisoformat(tested_on()) - datetime.timedelta(1)
        yield _Resolved("as jaxcheck was tested", self, wanted, _up_to(tested), holds=False)
        yield _Resolved("the newest", self, wanted, "--upgrade", holds=False)

    def _days(self) -> list[tuple[str, datetime.date]]:
        """On which the framework came out, and then the packages nearest to the failure."""
        near = (*self.trace.path, *self.trace.used)
        own = next((n for n in near if backend_in(n)), self.real.provider(self.case.backend))
        names = (
            name for name in dict.fromkeys((own, *self.trace.path[:2])) if self._is_asked(name)
        )
        days = ((f"{n} {self.real.version(n)}", self._day_of(n)) for n in names)
        return [(f"as when {named} came out ({day})", day) for named, day in days if day]

    def _is_asked(self, name: str) -> bool:
        return name in self.real.listed and self.may_change(name)

    def _day_of(self, name: str) -> datetime.date | None:
        version = self._public(name)
        options = ("--no-deps", WHEELS_ONLY, "--format", "pylock.toml")
        said = self._compile([f"{name}=={version}"], *options)
        day = re.search(r"upload-time = (\d{4}-\d\d-\d\d)", said or "")
        return datetime.date.fromisoformat(day[1]) if day else released(name, version)

    def _public(self, name: str) -> str:
        """As an index would have it. uv refuses a file that holds any other kind."""
        plain = re.match(r"\d+(\.\d+)*((a|b|rc|\.post|\.dev)\d+)*", self.real.version(name) or "")
        return plain[0] if plain else "0"

    def _compile(self, requirements: Sequence[str], *options: str) -> str | None:
        answer = self.uv.compile(Base("", self.real.python.path), requirements, *options)
        if isinstance(answer, Failure):
            answer.raise_if_hopeless()
            return None
        return answer

    def resolve(self, wanted: Sequence[str], options: Sequence[str], holds: bool) -> dict[str, str]:
        """With no options, what is installed stays wherever it can. Empty if nothing resolves."""
        held = self.frameworks if holds else []
        # Its own requirements stand for a framework, which may be a build that no index has.
        needs = [
            need
            for name in self.involved
            if name in held
            for need in self.real.needs(name)
            if not (_OF_CUDA.fullmatch(need.name) or need.name in held)
        ]
        # uv settles them in this order, so one that must change gives way to those that need not.
        needs.sort(key=lambda need: not need.allows(self._public(need.name)))
        lines = [need.name + need.specifier for need in needs]
        lines += (name for name in self.involved if name not in held and self.may_change(name))
        limits = [f"{backend_in(name) or name}=={self._public(name)}" for name in held]
        limits += ["keras>=3"] if at_least(self.real.version("keras"), "3") else []
        known = (name for name in self.real.listed if re.fullmatch(NAME, name))
        installed = () if options else (f"{n}=={self._public(n)}" for n in known)
        result = self._file("resolved.txt", installed)
        more = (WHEELS_ONLY, f"--constraint={self._file('limits.txt', limits, as_uri=True)}")
        if self._compile([*lines, *wanted], *more, *options, "--output-file", result) is None:
            return {}
        pins = ((self.real.provider(n), pin) for n, pin in pins_in(read_text(result)).items())
        return {
            name: pin.partition("==")[2]
            for name, pin in pins
            if "==" in pin and name not in held and not (holds and _OF_CUDA.fullmatch(name))
            if name not in self.real.listed or self.real.is_from_an_index(name)
        }

    def _file(self, name: str, lines: Iterable[str], as_uri: bool = False) -> str:
        """uv splits the path of some files at its spaces."""
        path = Path(self.uv.runner.children.scratch, name)
        path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
        return path.as_uri() if as_uri else str(path)


def _up_to(day: datetime.date) -> str:
    return f"--exclude-newer={day}T23:59:59Z"
