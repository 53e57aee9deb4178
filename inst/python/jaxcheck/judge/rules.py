"""Every module that holds rules, and the running of them."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.rules import (
    access,
    clusters,
    compatibility,
    compiler,
    containers,
    driver,
    libraries,
    memory,
    shadowing,
)
from jaxcheck.frameworks.common import (
    interpreter,
    packages,
    platforms,
    running_out,
    spelling,
    together,
)
from jaxcheck.frameworks.jax import rules as jax
from jaxcheck.frameworks.keras import companions
from jaxcheck.frameworks.keras import rules as keras
from jaxcheck.frameworks.tensorflow import rules as tensorflow
from jaxcheck.frameworks.torch import rules as torch
from jaxcheck.model.snapshot import Gap
from jaxcheck.r.rules import building, embedding, locks, managed, session
from jaxcheck.records.hypothesis import Hypothesis, Rule

from . import symptoms

_SHARED = (
    *(building, session, embedding, managed, locks),
    *(interpreter, platforms, packages, spelling, together, running_out),
    *(access, clusters, containers, driver, compatibility, shadowing, libraries, compiler, memory),
    *(symptoms, keras, companions),
)
_OWN = {"jax": jax.MODULES, "tensorflow": (tensorflow,), "torch": (torch,)}
RULES = {
    backend: [
        v for module in (*_SHARED, *own) for v in vars(module).values() if isinstance(v, Rule)
    ]
    for backend, own in _OWN.items()
}


def run_rules(case: Case, for_gpu: bool) -> tuple[list[Hypothesis], list[Gap]]:
    """A rule that fails costs only its own stage."""
    found: list[Hypothesis] = []
    gaps = []
    for stage, _, apply in (rule for rule in RULES[case.backend] if rule.for_gpu == for_gpu):
        try:
            found += list(apply(case))
        except Exception as error:
            reason = f"the rule {apply.__name__} failed ({type(error).__name__}: {error})"
            gaps.append(Gap(stage, reason))
    return found, gaps
