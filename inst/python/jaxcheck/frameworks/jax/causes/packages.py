"""Do JAX's parts fit each other and this Python?"""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, installed_major, major_to_install
from jaxcheck.frameworks.common.families import Missing
from jaxcheck.frameworks.jax.causes import OfJax
from jaxcheck.frameworks.jax.tables import (
    METAL_FAILS_FROM,
    OLDEST_USEFUL_PYTHON,
    PYTHON_FLOORS,
)
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.opening import Opening
from jaxcheck.model.requirements import requirements_of
from jaxcheck.model.steps import FROM_IMPORT
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.cause import At, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES, SEE_PYTHON
from jaxcheck.records.messages import VERSION, Guess, Proof, Said, Vague
from jaxcheck.records.remedies import package_fix, r_fix


class PythonTooOld(OfJax, id="python-too-old", at=At.SYSTEM):
    title = "{python:This Python} is too old for {release:that release}"
    meaning = """Each JAX release supports only recent Pythons. On this one, pip installs an old JAX
    without saying so, or none."""
    advice = "Build a new environment, which gets a current Python."
    builds = True
    device = Device.NONE
    hides = ("jax-missing", "jax-cpu-only")
    check = SEE_PYTHON
    also_from = {"no-distribution": 2}

    old_python = Proof(
        r"jax(?:lib)?(?:\[\w{1,9}\])?[=<>\d.]{0,14} depends on Python >= (3\.\d{1,2})",
        "jax==0.7.2 depends on Python>=3.11",
        release="that JAX, which needs Python {0}",
    )
    other_python = Guess(
        r"requires a different Python: |requires Python '>=",
        "ERROR: Package 'jax' requires a different Python: 3.9.0 not in '>=3.10'",
        by="",
        vague=Vague.STEP,
    )

    def allows(self, case: Case, said: Said) -> object:
        is_new = case.python and at_least(case.python.version, "3.11")
        return isinstance(self, said.known.record) or not is_new

    def test(self, case: Case) -> Found:
        python, (floor, series) = case.python, PYTHON_FLOORS[0]
        if python is None or python.failure or not older(python.version, OLDEST_USEFUL_PYTHON):
            return
        if not (case.shows_absence or case.knows_backend):
            return
        lacks_jax = case.shows_absence and not case.version and "jax" not in python.modules
        yield self.found(
            f"JAX {series} needs Python {floor}. Here, pip finds only old releases.",
            severity=None if lacks_jax else Severity.NOTE,
            python=f"Python {python.version}",
            release="a current JAX",
        )


class JaxMissing(Missing, OfJax, id="jax-missing"):
    meaning = "The chosen Python has no JAX."
    advice = "Install it, or choose the environment that has JAX."

    no_jax = Proof(
        r"No module named 'jax'|jax: \[NOT FOUND\]|Python module jax was not found",
        "ModuleNotFoundError: No module named 'jax'",
    )


class OfOneJaxlib(OfJax):
    check = SEE_PACKAGES

    def allows(self, case: Case, said: Said) -> object:
        """A message about another jaxlib than the one that is listed is past."""
        jaxlib = said.slots(case).get("jaxlib")
        return case.shows_absence or not jaxlib or case.lib_version in (None, jaxlib)


class JaxlibMismatch(OfOneJaxlib, id="jaxlib-mismatch", at=At.PACKAGES):
    title = "jax and jaxlib do not match"
    meaning = """JAX comes in two halves. jax refuses a jaxlib that is newer than itself, or older
    than its stated minimum."""
    advice = "Install jax again, with the extra for your CUDA if any. That brings the right jaxlib."
    breaks = FROM_IMPORT
    device = Device.NONE
    hides = ("plugin-mismatch", "jax-cpu-only")

    no_jaxlib_module = Proof(
        r"No module named 'jaxlib'|jax requires jaxlib to be installed",
        "ModuleNotFoundError: jax requires jaxlib to be installed.",
        title="jaxlib is missing",
    )
    old_jaxlib = Proof(
        rf"jaxlib is version {VERSION}, but this version of jax requires version >= {VERSION}",
        "jaxlib is version 0.4.7, but this version of jax requires version >= 0.4.19.",
        shows=Device.NONE,
        jaxlib="{0}",
    )
    jaxlib_floor = Proof(
        r"This version of jax requires jaxlib version >=",
        "This version of jax requires jaxlib version >= 0.6.1.",
    )
    new_jaxlib = Proof(
        rf"jaxlib version {VERSION} is newer than and incompatible with jax version {VERSION}",
        "jaxlib version 0.4.14 is newer than and incompatible with jax version 0.4.6.",
        shows=Device.NONE,
        jaxlib="{0}",
    )
    in_jaxlib_check = Guess(
        r"in check_jaxlib_version", "in check_jaxlib_version", vague=Vague.PLACE
    )

    def test(self, case: Case) -> Found:
        jax, jaxlib = case.package, case.lib_version
        if jax is None:
            return
        needs = requirements_of(jax, case.python, case.host.system)
        declared = (need.floor for need in needs if need.name == "jaxlib")
        minimum = case.installed.minimum_jaxlib or next(declared, None)
        if jaxlib is None and case.shows_absence and not case.finds("jaxlib"):
            absent = f"jax is {jax.version}, but jaxlib, its compiled half, is not installed."
            yield self.found(absent, title="jaxlib is missing")
        elif older(jaxlib, minimum):
            yield self.found(
                f"jax {jax.version} needs jaxlib {minimum} or later, and jaxlib is {jaxlib}."
            )
        elif older(jax.version, jaxlib):
            refuses = f"jax {jax.version} refuses a jaxlib newer than itself"
            yield self.found(f"{refuses}, and jaxlib is {jaxlib}.")

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        summary = "Install the parts that belong to this jax."
        if case.installed.complete and case.package or installed_major(case):
            yield install_build(case, summary, major_to_install(case))


class JaxMetalAbandoned(OfJax, id="jax-metal-abandoned", at=At.BUILD):
    title = "jax-metal is abandoned, and fails with current JAX"
    meaning = """jax-metal, Apple's plugin for the Mac's GPU, stopped at 0.1.1 and fails with
    current JAX. keras3 1.4.0 and 1.5.0 install it on Apple silicon."""
    advice = "Remove it to run JAX on the CPU, or use Keras's torch backend for the GPU."
    breaks = FROM_IMPORT
    device = Device.NONE
    hint = "metal|default_memory_space|StableHLO"

    metal = Proof(
        r"default_memory_space is not supported|current mps dialect version is|"
        r"METAL.{0,2000}?(?:unknown attribute code|bytecode version \d{1,3} is newer|"
        r"failed to legalize operation)",
        "XlaRuntimeError: UNIMPLEMENTED: default_memory_space is not supported.",
    )

    def _is_requested(self, case: Case) -> bool:
        return bool(
            case.session and case.session.managed and "jax-metal" in case.session.requirements
        )

    def test(self, case: Case) -> Found:
        unused = case.value("JAX_PLATFORMS") == "cpu" or older(case.version, METAL_FAILS_FROM)
        if case.installed.get("jax-metal") or self._is_requested(case):
            yield self.found(
                f"Its last release, 0.1.1, is reported to fail with JAX {METAL_FAILS_FROM} and "
                f"later. This is JAX {case.version or 'at its newest'}.",
                "keras3 1.4.0 and 1.5.0 install it on Apple silicon; 1.5.1 does not.",
                severity=Severity.NOTE if unused else None,
            )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.session and self._is_requested(case):
            line = 'reticulate::py_require("jax-metal", action = "remove")'
            lines = Opening(backend="jax", gpu=False).lines() if case.session.keras3 else (line,)
            yield r_fix(case, "Ask for the CPU instead.", *lines)
        else:
            remove = Action(Do.UNINSTALL, values=("jax-metal",))
            yield package_fix(case, "Remove it, to run on the CPU.", remove)
        yield Fix("For this Mac's GPU, use Keras's torch backend, which is maintained.")
