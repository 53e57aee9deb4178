"""What has changed since the set-up was pinned, and which of that matters to a finding."""

from __future__ import annotations

import re
from collections.abc import Sequence

from jaxcheck.cuda.case import Case
from jaxcheck.model.drift import PIN_FILE, Difference, Drift, Part
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.records.cause import At, Basis, Cause, Found, Hypothesis
from jaxcheck.records.wording import Key, counted, listed, quoted

MOST_SHOWN = 40
# The parts of a set-up that can cause a fault in each stage, the likeliest first.
_BEHIND = {
    Stage.SESSION: (Part.R_PACKAGE, Part.PYTHON, Part.VARIABLE, Part.PACKAGE),
    Stage.PYTHON: (Part.PYTHON, Part.VARIABLE),
    Stage.SETTINGS: (Part.VARIABLE,),
    Stage.MEMORY: (Part.VARIABLE, Part.GPU),
    Stage.DRIVER: (Part.VARIABLE, Part.DRIVER, Part.GPU, Part.PACKAGE),
}
_OTHERWISE = (Part.VARIABLE, Part.PACKAGE, Part.DRIVER, Part.GPU, Part.PYTHON, Part.R_PACKAGE)


def told(difference: Difference) -> str:
    part, name, pinned, now = difference
    absent = {Part.VARIABLE: "not set", Part.DRIVER: "not found", Part.GPU: "not found"}
    then, now = (
        absent.get(part, "not installed") if value is None else _shown(part, value)
        for value in (pinned, now)
    )
    name = f"The R package {name}" if part == Part.R_PACKAGE and name != "R" else name
    return f"{name} was {then} when this was pinned, and is {now}."


def _shown(part: Part, value: str) -> str:
    return quoted(value) if part == Part.VARIABLE and not value.startswith("(") else value


class PinUnusable(Cause, id="pin-unusable", at=At.REMARK):
    title = f"{PIN_FILE} {{why:cannot be used}}, so nothing was compared with it"
    meaning = f"""The {PIN_FILE} in the working directory is damaged, comes from another operating
    system or processor, or was written by a newer jaxcheck. The diagnosis went on without it."""
    advice = "Restore the file, update jaxcheck, or pin this set-up anew."
    severity = Severity.NOTE

    def test(self, case: Case) -> Found:
        if (drift := case.snapshot.drift) and drift.unusable:
            yield self.found(why=drift.unusable)


class ChangedSincePin(Cause, id="changed-since-pin", at=At.REMARK):
    title = "Changed since this was pinned: {names:something}"
    meaning = f"""The set-up differs from the {PIN_FILE} in the working directory. That is a note,
    unless the pinned set-up had a GPU, this one has none, and no other finding says why."""
    advice = "If all works, pin it again: `jaxcheck pin`, or jaxcheck::pin_environment()."
    severity = Severity.NOTE
    stage = Stage.DRIVER

    def test(self, case: Case) -> Found:
        if differences := (case.snapshot.drift or Drift()).differences:
            names = (re.sub("^The", "the", difference.name) for difference in differences)
            rest = len(differences) - MOST_SHOWN
            more = [f"There are {counted(rest, 'more difference')}."] if rest > 0 else []
            yield self.found(*map(told, differences[:MOST_SHOWN]), *more, names=listed(names))

    def lost_gpu(self, case: Case, differences: Sequence[Difference]) -> Hypothesis:
        back = Fix("If this machine should have a GPU, see whether nvidia-smi lists it.")
        title = "This was pinned on a GPU, and now gets the CPU"
        hardware = (told(one) for one in differences if one.part in (Part.GPU, Part.DRIVER))
        return self.found(*hardware, back, severity=Severity.WARNING, title=title).worded(case)


def led_by_difference(
    case: Case, standing: list[Hypothesis], device: Device
) -> tuple[list[Hypothesis], str]:
    """The findings, and a sentence for the verdict, where the diagnosis is worse than the pin."""
    drift = case.snapshot.drift or Drift()
    is_due = case.options.expect in ("auto", "gpu")
    is_worse = is_due and (drift.device, device) == (Device.GPU, Device.CPU)
    first = next((found for found in standing if found.severity != Severity.NOTE), None)
    if is_worse and (first is None or not case.has_card):
        lost = ChangedSincePin().lost_gpu(case, drift.differences)
        others = (found for found in standing if found.id != lost.id)
        if first is None or first.severity != Severity.ERROR:
            return [lost, *others], "".join(lost.evidence[:1])
    if first is None or not (is_worse or first.severity == Severity.ERROR):
        return standing, ""
    lead = [told(one) for one in _behind(first, drift.differences)[:1]]
    led = first._replace(evidence=(*map(Key, lead), *first.evidence))
    return [led if found is first else found for found in standing], "".join(lead)


def _behind(found: Hypothesis, differences: Sequence[Difference]) -> list[Difference]:
    """Those that it names, in its own order. A failure with no cause gets a lone one."""
    values = (value for fix in found.fixes[:1] for action in fix.actions for value in action.values)
    text = " ".join((found.title, *found.evidence, *values))
    parts = _BEHIND.get(found.stage, _OTHERWISE)

    def place(one: Difference) -> int | None:
        name = {Part.DRIVER: "driver", Part.GPU: "capability|memory"}.get(one.part)
        if one.part in (Part.DRIVER, Part.PYTHON) and found.stage == Stage(one.part):
            return len(text)
        pattern = name or re.escape(one.name).replace(r"\-", "[-_]")
        flags = re.IGNORECASE if one.part != Part.VARIABLE else 0
        named = re.search(rf"(?<![\w/-])({pattern})(?![\w/-])", text, flags)
        return named.start() if named else None

    places = {one: place(one) for one in differences if one.part in parts}
    named = sorted((one for one in places if places[one] is not None), key=lambda o: places[o] or 0)
    if named or found.basis is not Basis.SYMPTOM:
        return named
    return list(differences) if len(differences) == 1 else []
