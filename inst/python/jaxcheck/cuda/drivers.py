"""Which drivers a GPU can have, and advice to change the driver that keeps to those."""

from __future__ import annotations

from jaxcheck.model.fix import Fix
from jaxcheck.records.remedies import root_fix

from .case import Case
from .chooser import give_up

MODULES = {True: "open kernel module", False: "proprietary kernel module"}


def driver_limits(case: Case) -> list[str]:
    """The newest driver, and the module that an installer picks, do not suit every GPU."""
    sentences = []
    for generation, name in case.generations.items():
        limits = []
        if generation.first_driver:
            limits.append(f"driver {generation.first_driver} or later")
        if generation.last_driver:
            limits.append(f"no driver after the {generation.last_driver} series")
        if generation.open_module is not None and case.on_linux and not case.host.wsl:
            packages = "with" if generation.open_module else "without"
            limits.append(f"the {MODULES[generation.open_module]} (a package {packages} -open)")
        if limits:
            sentences.append(f"For {name}, take {', and '.join(limits)}.")
    return sentences


def driver_fix(case: Case, summary: str, floor: str | None = None) -> Fix:
    """Every fix that installs or upgrades the driver, perhaps to `floor` or later."""
    if case.gpus_are_obsolete:
        return give_up(case)
    if floor and case.generations and all(g.is_dropped_by(floor) for g in case.generations):
        return Fix(f"A newer driver is no way out: from {floor} on, none supports this GPU.")
    return root_fix(" ".join((summary, *driver_limits(case))))
