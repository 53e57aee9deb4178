"""Variables that are set under a name that nothing reads."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.table import is_read_by
from jaxcheck.model.fix import Fix, When
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.variables import meant_name
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import variable_fix
from jaxcheck.records.wording import place, setting, who_set


@rule(Stage.SETTINGS)
def every_variable_is_read(case: Case) -> Iterator[Hypothesis]:
    for variable in case.snapshot.variables:
        meant = meant_name(variable.name)
        if not meant or not is_read_by(meant, case.backend) or case.value(meant) == variable.value:
            continue
        why = f"The name that counts is {meant}."
        if variable.name.lower().startswith("export "):
            why = ".Renviron is not a shell script: `export` becomes part of the name."
        fixes = [
            Fix(f"Write {meant} at {place(o)}.", when=When.LASTING)
            for o in variable.origins
            if o.path
        ]
        # Renaming would put the value in force, and nobody has seen yet what that does.
        unset = variable_fix(
            case, variable.name, None, f"Unset it. If you meant it, set {meant} instead."
        )
        yield propose(
            "variable-not-read",
            f"Nothing reads {variable.name}",
            f"{setting(variable)} has no effect. {why}",
            *who_set(case, variable.name),
            unset,
            *fixes,
            severity=Severity.WARNING,
        )
