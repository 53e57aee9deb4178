"""JAX's plugins for accelerators that are not NVIDIA's."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.jax.signatures import OF_METAL
from jaxcheck.frameworks.jax.tables import METAL_FAILS_FROM
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.opening import Opening
from jaxcheck.model.steps import FROM_IMPORT
from jaxcheck.model.versions import older
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import package_fix, r_fix


@rule(Stage.PACKAGES)
def metal_plugin_is_absent(case: Case) -> Iterator[Hypothesis]:
    session, version = case.session, case.installed.version("jax-metal")
    requested = session and session.managed and "jax-metal" in session.requirements
    if not (version or requested):
        return
    fix = package_fix(
        case, "Remove it, to run on the CPU.", Action(Do.UNINSTALL, values=("jax-metal",))
    )
    if session and requested:
        line = 'reticulate::py_require("jax-metal", action = "remove")'
        backend = Opening(backend="jax", gpu=False).lines()
        fix = r_fix(case, "Ask for the CPU instead.", *(backend if session.keras3 else (line,)))
    unused = case.value("JAX_PLATFORMS") == "cpu" or older(case.version, METAL_FAILS_FROM)
    yield propose(
        "jax-metal-abandoned",
        "jax-metal is abandoned, and fails with current JAX",
        f"Its last release, 0.1.1, is reported to fail with JAX {METAL_FAILS_FROM} and later. "
        f"This is JAX {case.version or 'at its newest'}.",
        "keras3 1.4.0 and 1.5.0 install it on Apple silicon; 1.5.1 does not.",
        fix,
        Fix("For this Mac's GPU, use Keras's torch backend, which is maintained."),
        severity=Severity.NOTE if unused else Severity.ERROR,
        breaks=FROM_IMPORT,
        device=Device.NONE,
        hint=OF_METAL,
    )
