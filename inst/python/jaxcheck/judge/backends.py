"""The reports on all backends as one, and which of them to use."""

from __future__ import annotations

from collections.abc import Sequence

from jaxcheck.frameworks.keras.choice import backend_of, select_backend
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.report import Report
from jaxcheck.model.steps import Step

from .catalog import catalog


def together(main: Report, others: Sequence[Report]) -> Report:
    return main._replace(others=tuple(others), choice=_choice(main, others))


def _is_sound(report: Report) -> bool:
    """Selecting it settles which backend Keras has, and keras-hub is the same on all of them."""
    errors = (catalog()[f.id] for f in report.findings if f.severity == Severity.ERROR)
    return all(cause.breaks == (Step.HUB,) for cause in errors)


def _choice(main: Report, others: Sequence[Report]) -> Fix | None:
    case = case_of(main.snapshot)

    def merit(report: Report) -> tuple[bool, ...]:
        sound, on_gpu = _is_sound(report), report.device == Device.GPU
        current = report.backend == backend_of(case).name
        return sound and on_gpu, sound, on_gpu, report.device == Device.CPU, current

    best = max((report for report in (main, *others) if not report.absent), key=merit, default=None)
    if best is None or (best.device == Device.NONE and not case.later):
        return None
    where = {"gpu": "which gets the GPU", "cpu": "on the CPU"}.get(
        best.device, "as far as is known"
    )
    where = "which is ready for a GPU" if case.later else where
    doubt = " It has a problem that needs a fix first." if not _is_sound(best) else ""
    if case.later and doubt:
        where = "as far as is known"
    summary = f"Use {LABELS[best.backend]}, {where}.{doubt}"
    python = best.snapshot.python
    summary += (
        " Keras is not installed there yet." if python and "keras" not in python.modules else ""
    )
    return select_backend(case, best.backend, summary)[0]
