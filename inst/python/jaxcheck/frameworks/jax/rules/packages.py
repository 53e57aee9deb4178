"""Do JAX's parts fit each other, this Python, and what they depend on?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, major_to_install
from jaxcheck.frameworks.common.packages import unmet_dependencies
from jaxcheck.frameworks.jax.tables import BAD_RELEASES, OLDEST_USEFUL_PYTHON, PYTHON_FLOORS
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import requirements_of
from jaxcheck.model.steps import FROM_IMPORT
from jaxcheck.model.versions import compare, older, release
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import install


@rule(Stage.PACKAGES)
def jaxlib_fits_jax(case: Case) -> Iterator[Hypothesis]:
    jax, jaxlib = case.installed.get("jax"), case.lib_version
    if jax is None or (jaxlib is None and (not case.shows_absence or case.finds("jaxlib"))):
        return
    declared = [
        r.floor for r in requirements_of(jax, case.python, case.host.system) if r.name == "jaxlib"
    ]
    minimum = case.installed.minimum_jaxlib or next(iter(declared), None)
    if jaxlib is None:
        problem = "jaxlib, its compiled half, is not installed"
    elif older(jaxlib, minimum):
        problem = f"needs jaxlib {minimum} or later, and jaxlib is {jaxlib}"
    elif older(jax.version, jaxlib):
        problem = f"refuses a jaxlib newer than itself, and jaxlib is {jaxlib}"
    else:
        return
    yield propose(
        "jaxlib-mismatch",
        "jax and jaxlib do not match" if jaxlib else "jaxlib is missing",
        f"jax {jax.version} {problem}." if jaxlib else f"jax is {jax.version}, but {problem}.",
        install_build(case, "Install the parts that belong to this jax.", major_to_install(case)),
        breaks=FROM_IMPORT,
        device=Device.NONE,
        hides=("plugin-mismatch", "jax-cpu-only"),
    )


@rule(Stage.PACKAGES)
def dependencies_are_met(case: Case) -> Iterator[Hypothesis]:
    yield from unmet_dependencies(case, ("numpy", "scipy", "ml-dtypes", "opt-einsum"))


@rule(Stage.PYTHON)
def python_is_recent(case: Case) -> Iterator[Hypothesis]:
    python = case.python
    if python is None or python.failure or not older(python.version, OLDEST_USEFUL_PYTHON):
        return
    lacks_jax = not case.version and "jax" not in python.modules
    newest_floor, newest_series = PYTHON_FLOORS[0]
    yield propose(
        "python-too-old",
        f"Python {python.version} is too old for a current JAX",
        f"JAX {newest_series} needs Python {newest_floor}. Here, pip finds only old releases.",
        Fix(f"Make a new environment with Python {newest_floor} or later, and install JAX there."),
        severity=Severity.ERROR if lacks_jax and case.shows_absence else Severity.NOTE,
        device=Device.NONE,
        hides=("jax-missing", "jax-cpu-only"),
    )


@rule(Stage.PACKAGES)
def no_bad_release(case: Case) -> Iterator[Hypothesis]:
    if case.version and compare(case.version, "0.4.35") == 0 and case.installed.nvcc_is_namespace:
        extra = f"[cuda{case.build.major}]" if case.build else ""
        yield propose(
            "known-bad-release",
            "jax 0.4.35 crashes on import beside this nvidia-cuda-nvcc package",
            "That package has no __init__.py, and jax 0.4.35 alone trips over it.",
            install(case, "Move to the next release.", f"jax{extra}==0.4.36"),
            breaks=FROM_IMPORT,
            device=Device.NONE,
        )
    for bad in BAD_RELEASES:
        version = case.installed.version(bad.package)
        matches = release(version)[: len(release(bad.version))] == release(bad.version)
        if matches and (bad.package == "jax" or case.gpu_build):
            extra = f"[cuda{major_to_install(case)}]" if bad.package == "jax" and case.build else ""
            yield propose(
                "known-bad-release",
                f"{bad.package} {bad.version} {bad.effect}",
                f"{bad.package} {version} is installed. Source: {bad.source}.",
                install(case, "Move to a later release.", bad.package + extra + bad.instead),
                severity=Severity.WARNING,
                hides=("wheel-too-old",) if bad.package != "jax" else (),
            )
