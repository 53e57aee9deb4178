"""When each series of a well-known package came out. `make tested` writes the table."""

from __future__ import annotations

import functools
from datetime import date, timedelta
from pathlib import Path

from jaxcheck.model.backends import backend_in
from jaxcheck.model.versions import Version, release, shorten

TABLE = Path(__file__).with_name("release_days.txt")


def series_of(version: str) -> str:
    """Before 1.0, any release may change what others rely on."""
    return shorten(f"{shorten(version, 3)}.0", 3 if release(version)[:1] == (0,) else 2)


@functools.cache
def _table() -> tuple[date, dict[str, str]]:
    head, *rows = TABLE.read_text("ascii").splitlines()
    return date.fromisoformat(head[-10:]), dict(row.split(" ", 1) for row in rows)


def is_well_known(name: str) -> bool:
    return bool(_days(name))


@functools.cache
def _days(name: str) -> dict[Version, date]:
    row = _table()[1].get(backend_in(name) or name, "")
    pairs = (entry.split("=") for entry in row.split())
    return {release(series): date.fromisoformat(day) for series, day in pairs}


def released(name: str, version: str | None) -> date | None:
    """One that is newer than the table counts as of the day after it."""
    days, series = _days(name), release(series_of(version or ""))
    if not days or not release(version):
        return None
    if series > max(days):
        return _table()[0] + timedelta(1)
    return days[max((known for known in days if known <= series), default=min(days))]


def current_on(name: str, day: date | None) -> str | None:
    """The newest series that was out. None for a day that the table does not reach."""
    out = [series for series, since in _days(name).items() if day and since <= day <= _table()[0]]
    return ".".join(map(str, max(out))) if out else None


def days_out_of_step(name: str, version: str, day: date | None) -> int:
    """Above 0, it came out that much later. Below, it had been superseded for that long."""
    own, series = released(name, version), release(series_of(version))
    if own is None or day is None:
        return 0
    replaced = min((since for newer, since in _days(name).items() if newer > series), default=day)
    return (own - day).days if own > day else min((replaced - day).days, 0)
