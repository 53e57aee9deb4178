"""Where Keras's backend lacks a package that another installed one has, switching is a fix."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.releases import MAJORS
from jaxcheck.frameworks.keras.choice import select_backend, uses_keras
from jaxcheck.frameworks.table import FRAMEWORKS, case_of
from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.fix import ON_PACKAGES, Do
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.script import Act
from jaxcheck.records.cause import Hypothesis


def offer_switch(case: Case, hypotheses: list[Hypothesis]) -> list[Hypothesis]:
    """Not of reticulate's own environment, which is made afresh for another backend."""
    managed = case.session and case.session.managed
    if case.options.backend in BACKENDS or managed or not uses_keras(case):
        return hypotheses
    lack = next((found for found in hypotheses if _takes_a_download(found)), None)
    imports = case.snapshot.script.doing(Act.IMPORT) if case.snapshot.script else ()
    is_imported = any(line.module == case.backend and not line.optional for line in imports)
    if lack is None or (lack.cause.is_absence and is_imported):
        return hypotheses
    installed = (n for n, framework in FRAMEWORKS.items() if framework.package_of(case.installed))
    others = (case_of(case.snapshot._replace(backend=n)) for n in installed if n != case.backend)
    best = max(others, key=_fits_the_gpu, default=None)
    if best is None or not (lack.cause.is_absence or _fits_the_gpu(best)):
        return hypotheses
    what = "Its CUDA build is" if _fits_the_gpu(best) else "It is"
    summary = f"Use {best.label} as the backend. {what} installed, so this needs no download."
    switch = select_backend(case, best.backend, summary)[0]  # no file is changed for this
    return [h._replace(fixes=(switch, *h.fixes)) if h is lack else h for h in hypotheses]


def _takes_a_download(found: Hypothesis) -> bool:
    """It is absent, or on the CPU for want of packages."""
    kinds = {action.kind for fix in found.fixes[:1] for action in fix.actions}
    on_cpu = found.device == Device.CPU and found.stage in (Stage.PACKAGES, Stage.LIBRARIES)
    lacking = found.cause.is_absence or (on_cpu and kinds <= {*ON_PACKAGES, Do.BUILD})
    return lacking and found.severity == Severity.ERROR


def _fits_the_gpu(case: Case) -> bool:
    is_known = case.is_meant_for_cuda and case.major in MAJORS
    return case.wants_cuda and is_known and case.supports(case.major)
