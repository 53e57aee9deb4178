"""The environment that reticulate builds with uv: can it be built, and will it fit the GPU?"""

from __future__ import annotations

import functools

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import (
    best_major,
    install_build,
    major_to_install,
    majors_that_run,
    offer_for,
    requirements,
)
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.cuda.releases import MAJORS
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.frameworks.tensorflow.framework import TENSORFLOW
from jaxcheck.frameworks.tensorflow.tables import NEWEST_PYTHON
from jaxcheck.model.backends import CPU_ONLY, backend_in
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Discovery, Severity
from jaxcheck.model.quoting import r_string, r_vector
from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Conflict, Session
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.r.causes import InSession
from jaxcheck.r.conflicts import in_a_sentence, known_conflict, needs_override_off
from jaxcheck.r.tables import KERAS3_SELECTS_FROM
from jaxcheck.records.cause import Found, Slots
from jaxcheck.records.checks import SEE_PYTHON, Check
from jaxcheck.records.installer_failures import DISK, NETWORK, PYTHON, failure_in
from jaxcheck.records.messages import Guess, Proof, Said, Vague
from jaxcheck.records.remedies import (
    build_fix,
    change_variable,
    r_fix,
    requiring,
    use_python,
)
from jaxcheck.records.wording import blamed, listed

_UV_SETTINGS = ("UV_PYTHON_DOWNLOADS", "UV_PYTHON_PREFERENCE")


def _asked_for(case: Case) -> list[str]:
    lines = case.session.requirements if case.session else ()
    return [line for line in lines if backend_in(line) == case.backend]


def _cuda_asked_for(case: Case) -> int | None:
    """0 for a CPU build. None where the requirements do not settle whether it gets a GPU."""
    needs = list(filter(None, map(parse, _asked_for(case))))
    is_due = case.session and case.session.managed and case.wants_cuda and case.on_linux
    majors = (case.framework.cuda_asked_for(need) or 0 for need in needs)
    return max(majors) if needs and is_due else None


class ManagedEnvCpuOnly(InSession, id="managed-env-cpu-only"):
    title = "The environment is set up for the CPU-only {framework}"
    meaning = """reticulate builds its environment from the session's requirements, and they name a
    CPU-only build. keras3 asks for that whenever it sees no GPU, as in an image build or on a login
    node."""
    advice = "Call use_backend() with gpu = TRUE, or require the CUDA build with py_require()."
    breaks = (Step.BACKEND,)
    device = Device.CPU
    hides = (*CPU_ONLY, "library-missing")

    def test_for_gpu(self, case: Case) -> Found:
        session, lines = case.session, _asked_for(case)
        if session is None or _cuda_asked_for(case) != 0:
            return
        holds = f"The requirements hold {listed(lines)}."
        of_keras3 = {"jax[cpu]", "tensorflow-cpu"} & (set(lines) - set(session.own_requirements))
        if not (at_least(session.keras3, KERAS3_SELECTS_FROM) and of_keras3):
            yield self.found(
                holds, install_build(case, "Ask for the CUDA build.", best_major(case))
            )
            return
        yield self.found(
            holds,
            "keras3 asks for that when it sees no GPU, as in `docker build` or on a login node.",
            "On a machine with a GPU it asks for another environment, and downloads that one.",
            *select_backend(case, case.backend, "Tell keras3 that there will be a GPU.", gpu=True),
        )


class ManagedEnvUnfit(InSession, id="managed-env-unfit"):
    title = "The environment will be built for CUDA {major}, which does not run here"
    meaning = """The environment is not built yet, and the CUDA version in its requirements does not
    run on this driver or GPU."""
    advice = "Require a build for the other CUDA, or upgrade the driver."
    device = Device.NONE

    def test_for_gpu(self, case: Case) -> Found:
        major, best = _cuda_asked_for(case) or 0, best_major(case)
        unbuilt = case.session and case.session.discovery == Discovery.NOT_BUILT
        if not (unbuilt and major in MAJORS) or case.supports(major):
            return
        gpus = listed(f"{gpu.name} (capability {gpu.capability})" for gpu in case.judged_gpus)
        drivers = listed(driver.version or "unknown" for driver in case.drivers) or "unknown"
        fix = driver_fix(
            case, f"Upgrade the NVIDIA driver, or use a GPU that {case.label} supports."
        )
        yield self.found(
            f"{listed(_asked_for(case))} needs driver {MAJORS[major].oldest_driver} and compute "
            f"capability {MAJORS[major].oldest_capability}, or later.",
            f"This is driver {drivers}{f', with {gpus}' if gpus else ''}.",
            install_build(case, f"Ask for the CUDA {best} build.", best)
            if majors_that_run(case)
            else fix,
            major=major,
        )


class ManagedEnvNotBuilt(InSession, id="managed-env-not-built"):
    title = "The Python environment is not built yet"
    meaning = """reticulate will download and build its Python environment at first use. A diagnosis
    downloads nothing, so there is nothing to try yet."""
    advice = "Run diagnose(install = TRUE), which builds the environment and then checks it."

    python_not_found = Guess(
        r"Installation of Python not found",
        "! Installation of Python not found, Python bindings not loaded.",
        vague=Vague.STEP,
    )

    def test_in(self, case: Case, session: Session) -> Found:
        if session.discovery != Discovery.NOT_BUILT:
            return
        named = f', backend = "{case.backend}"' if case.options.backend == case.backend else ""
        named += f", script = {r_string(script.path)}" if (script := case.snapshot.script) else ""
        lines, asked = [f"jaxcheck::diagnose(install = TRUE{named})"], _asked_for(case)
        wanted = listed(session.requirements, 20) or "nothing"
        evidence = [f"reticulate will build it at first use, from: {wanted}."]
        if not asked:
            lines[:0] = requiring(requirements(case, offer_for(case, major_to_install(case))))
            evidence.append(f"{case.label} is not among these.")
        others = session.others_with.get(case.backend, ())[:1]
        yield self.found(
            *evidence,
            f"Nothing was downloaded, so {case.label} could not be tried.",
            r_fix(case, "Build it now, and check it. This downloads up to a few GB.", *lines),
            build_fix(case, "Build one of your own, which stays as it is."),
            *(use_python(case, p, f"Use {p}, which has {case.label} already.") for p in others),
            device=Device.UNKNOWN if asked else Device.NONE,
        )


class RequirementsConflict(InSession, id="requirements-conflict"):
    title = "The Python packages that are asked for do not fit together"
    meaning = """No set of packages meets all that is asked for, on this system and this Python.
    Most often the Python is newer than a package has builds for."""
    advice = """Try a 64-bit Python 3.12, or for an old release an older one: in R,
    `py_require(python_version = "3.12")`. Else loosen a pin. In
    R, diagnose(install = TRUE) looks for a change that resolves."""
    device = Device.NONE
    hides = ("managed-env-not-built", "managed-env-unfit")
    check = SEE_PYTHON
    also_from = {"nvidia-pin": 2, "no-windows-wheels": 2}

    no_solution = Guess(
        r"No solution found when resolving|requirements are unsatisfiable|"
        r"ResolutionImpossible|have conflicting dependencies|Could not solve for environment specs|"
        r"UnsatisfiableError|ResolvePackageNotFound|PackagesNotFound\w{0,12}Error",
        "× No solution found when resolving script dependencies:",
        vague=Vague.PLACE,
    )
    no_abi = Proof(
        r"no wheels with a matching Python (?:ABI|version|implementation) tag "
        r"\(e\.g\., `cp3(\d{1,2})",
        "no wheels with a matching Python ABI tag (e.g., `cp313`) and you require",
        title="A package has no build for Python 3.{0}",
    )
    no_distribution = Guess(
        r"No matching distribution found for|Could not find a version "
        r"that satisfies|is not a supported wheel on this platform|no wheels with a matching platf|"
        r"doesn't have a source distribution or wheel for",
        "is not a supported wheel on this platform.",
        vague=Vague.STEP,
        title="There is no such package for this Python and system",
    )
    no_release = Guess(
        r"satisfies the requirement ((?:tensorflow|torch|jax|keras)[\w\[\]-]{0,20}?)"
        r"((?:[=<>~]=?[\d.\*]{1,12},?){0,2}(?:\+\w{3,6})?)\(from",
        "Could not find a version that satisfies the requirement tensorflow==2.13.* (from",
        vague=Vague.PLACE,
    )
    uv_failed = Guess(
        r"Call `py_require\(\)` to remove or replace conflicting",
        "Call `py_require()` to remove or replace conflicting requirements.",
        vague=Vague.STEP,
        check=Check('Rscript -e "jaxcheck::diagnose(install = TRUE)"'),
    )

    def slots_from(self, case: Case, said: Said) -> Slots:
        if said.known is not self.no_release:
            return {}
        name, bounds = said.message.values
        python = shorten(case.python.version) if case.python else ""
        pinned = bounds.lstrip("=~<") if name.startswith(TENSORFLOW.name) else ""
        newest = next((p for last, p in NEWEST_PYTHON if older(shorten(pinned), last)), None)
        needs = f": it needs a 64-bit Python {newest} or older" if newest else ""
        if "+" in bounds:
            needs = ": only PyTorch's own index has such builds, and none is for macOS"
        here = f"Python {python}" if python else "this Python"
        return {"title": f"There is no {name}{bounds} for {here} on this system{needs}"}

    def test_in(self, case: Case, session: Session) -> Found:
        is_due = session.managed and session.discovery in (Discovery.NOT_BUILT, Discovery.FAILED)
        conflict = (session.conflict or known_conflict(case.host, session)) if is_due else None
        if conflict is None:
            return
        theirs = [line for line in conflict.culprits if line not in session.own_requirements]
        parts = [in_a_sentence(conflict), self._resolving(case, session, conflict)]
        if theirs:
            parts.append(
                f"{'keras3' if session.keras3 else 'An R package'} asks for {listed(theirs)}."
            )
        if session.exclude_newer:
            parts.append(f"Only releases up to {session.exclude_newer} count.")
        if len(theirs) == len(conflict.culprits):
            parts.append(build_fix(case))
        stopped_earlier = failure_in(session.discovery_output).kind in (DISK, PYTHON, NETWORK)
        yield self.found(
            *parts, hides=None if stopped_earlier else (*self.hides, "python-choice-failed")
        )

    def _resolving(self, case: Case, session: Session, conflict: Conflict) -> str | Fix:
        """After the lines that make the requirements, which would otherwise put them back."""
        require, lines = "reticulate::py_require", list(session.opening)
        if not conflict.solved:
            return Fix("Take one of those out of your py_require(), or loosen its version.")
        if conflict.new_python:
            summary = f"Use Python {conflict.new_python}, on which they resolve."
            lines.append(f'{require}(python_version = "{conflict.new_python}", action = "set")')
        elif (date := conflict.new_date) is not None:
            summary = f"Take only releases up to {date}." if date else "Allow newer releases."
            lines.append(f'{require}(exclude_newer = {r_string(date)}, action = "set")')
        else:
            old, new = listed(conflict.removed), listed(conflict.added)
            summary = f"Ask for {new} in place of {old}." if new else f"Do without {old}."
            lines.append(f'{require}({r_vector(conflict.removed)}, action = "remove")')
            lines += [f"{require}({r_vector(conflict.added)})"] if new else []
            after = [line for line in session.requirements if line not in conflict.removed]
            if needs_override_off((*after, *conflict.added)) > needs_override_off(
                session.requirements
            ):
                lines.append('Sys.unsetenv("UV_OVERRIDE")')
        return r_fix(case, f"{summary} Keep these lines in your script.", *lines)


class UvPythonLoop(InSession, id="uv-python-loop"):
    title = "reticulate loops at every start, because uv {why:may not download a Python}"
    meaning = """When uv may not download a Python, or is told to prefer installed ones,
    reticulate's search for a Python calls itself until R's stack is full. Every start then takes a
    minute or more."""
    advice = "Unset UV_PYTHON_DOWNLOADS and UV_PYTHON_PREFERENCE, or build an environment."
    builds = True

    def test_in(self, case: Case, session: Session) -> Found:
        if not session.uv_loops:
            return
        names = [n for n in _UV_SETTINGS if case.variable(n) and case.value(n) != "only-managed"]
        causes = [line for name in names for line in blamed(case, name)]
        undo = "Let uv download its own Python."
        found = functools.partial(
            self.found,
            *(
                causes
                or ["uv offers no Python to download. Look for python-downloads in its uv.toml."]
            ),
            "reticulate then calls itself until R runs out of room, which takes a minute or more.",
            build_fix(case, "Build an environment from a Python that is here, and use that one."),
            *(change_variable(case, names[0], None, undo) if len(names) == 1 else ()),
        )
        # A preference for installed Pythons is a choice, whose only price is the wait.
        if case.value("UV_PYTHON_PREFERENCE") not in ("", "only-managed"):
            yield found(severity=Severity.NOTE, why="is told which Pythons to prefer")
        elif session.discovery == Discovery.NOT_BUILT:
            yield found(device=Device.UNKNOWN, hides=("managed-env-not-built",))
        else:
            yield found(severity=Severity.WARNING)
