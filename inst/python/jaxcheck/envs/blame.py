"""Is a failed diagnosis the environment's fault, so that other packages might pass?"""

from __future__ import annotations

from jaxcheck.model.fix import ON_PACKAGES, ON_VARIABLES, Do
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.report import Finding, Report
from jaxcheck.model.steps import COMPANIONS
from jaxcheck.records.facts import Facts

_OF_THE_MACHINE = ("settings", "driver", "memory")
# In another stage, and yet no package cures them.
_ALSO_OF_THE_MACHINE = ("setup-failed", "module-shadowed", "keras-json-invalid", "not-checked")


def _is_of_the_machine(finding: Finding) -> bool:
    kinds = [
        {action.kind for action in fix.actions}
        for fix in finding.fixes
        if fix.verified is not False
    ]
    if kinds and kinds[0] & {*ON_VARIABLES, Do.PRELOAD}:
        return True
    by_packages = any(some & {*ON_PACKAGES, Do.BUILD} for some in kinds)
    return finding.id in _ALSO_OF_THE_MACHINE or (
        finding.stage in _OF_THE_MACHINE and not by_packages
    )


def fault_of_environment(report: Report) -> Finding | None:
    """Only the first error counts: the others may follow from it."""
    failure = Facts(report.snapshot).failure
    # Whatever the report makes of them, a build must deliver the companions that it installed.
    grave = ("error", "warning") if failure and failure.name in COMPANIONS else ("error",)
    # Nor does ignoring a fault excuse a build that could do without it.
    unlowered = (f._replace(severity=f.would_be or f.severity) for f in report.findings)
    found = (f for f in unlowered if f.severity in grave)
    first = next((f for f in found if f.severity == Severity.ERROR or f.stage == Stage.KERAS), None)
    return None if first is None or _is_of_the_machine(first) else first
