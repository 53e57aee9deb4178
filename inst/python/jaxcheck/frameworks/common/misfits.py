"""Two packages that do not fit each other."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.steps import LOADING_OR_RUNNING
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.cause import About, At, Cause, Fixes, Found, Hypothesis, Slots
from jaxcheck.records.checks import SEE_PACKAGES, SEE_UNMET
from jaxcheck.records.messages import VERSION, Guess, Proof, Said, Vague
from jaxcheck.records.remedies import package_fix
from jaxcheck.records.wording import Detail, listed

from .test_run import ask_for_help, crash

# For a text, which shows no requirements. Source: each one's release notes.
_FIRST_FOR_NUMPY_2 = {"jax": "0.4.26", "tensorflow": "2.18", "torch": "2.3"}
_LOCATED = ("numpy", "scipy", "ml-dtypes")  # the probe looks for these, so their absence is known


class DependencyUnmet(Cause, id="dependency-unmet", at=At.DEPENDENCIES):
    title = "One package expects another release of a second one than is installed"
    meaning = """One package needs another release of a second one than is installed, whether or not
    it says so. NumPy, protobuf and libraries built on JAX or Keras are the usual ones. A title with
    "likely" comes from a test run's traceback, and names a suspect."""
    advice = """`jaxcheck fix --install`, or apply_fixes(install = TRUE), looks for versions that
    work. By hand: `pip check` lists the declared requirements that are not met."""
    breaks = LOADING_OR_RUNNING
    device = Device.NONE
    check = SEE_UNMET

    tf_twice = Guess(
        r"Another metric with the same name already exists",
        "Another metric with the same name already exists.",
        by="tensorflow",
        title="Keras is not the release that belongs to this TensorFlow",
    )
    old_protobuf = Proof(
        rf"when loading tensorflow/.{{0,200}}?gencode {VERSION} runtime {VERSION}",
        "when loading tensorflow/core/framework/attr_value.proto: gencode 6.31.1 runtime 5.28.3.",
        title="TensorFlow needs protobuf {0}, and {1} is installed",
    )
    torch_companion = Guess(
        r"operator torchvision::nms does not exist|"
        r"torch(?:vision|audio).{0,80}?\.so: undefined symbol|"
        r"compiled with different CUDA (?:major "
        r")?versions",
        "RuntimeError: operator torchvision::nms does not exist",
        by="torch",
        title="torchvision or torchaudio was built for another PyTorch",
    )
    other_torch = Guess(
        r"libtorch\w{0,20}\.so: undefined symbol",
        "/home/user/project/venv/lib/python3.9/site-packages/torch/lib/libtorch_python.so: "
        "undefined symbol:",
        by="torch",
        vague=Vague.PLACE,
        title="Two PyTorch installations are mixed, as when R's torch is loaded too",
        check=SEE_PACKAGES,
    )
    pip_warns = Guess(
        rf"requires ([\w-]{{2,30}}?)[<>=!~(].{{0,160}}?but you have \1 {VERSION}",
        "jax 0.6.1 requires numpy>=1.25, but you have numpy 1.23.5 which is incompatible.",
        vague=Vague.ASIDE,
        title="{0} {1} does not fit a package that needs it",
    )
    numpy_abi = Proof(
        r"compiled using NumPy 1\.x cannot be run in|_ARRAY_API not found|"
        r"was removed in the NumPy 2\.0 release|numpy\.dtype size changed.{0,80}?Expected 96",
        "AttributeError: _ARRAY_API not found",
        title="A package that was built for NumPy 1 is running with NumPy 2",
        wanted="numpy<2",
    )
    new_numpy = Proof(
        r"module 'numpy' has no attribute '(?:object|bool|int|float|typeDict)'",
        "AttributeError: module 'numpy' has no attribute 'typeDict'.",
        title="NumPy is too new for this old {framework}",
        wanted="numpy<1.24",
    )
    old_numpy = Proof(
        r"compiled against (?:NumPy C-)?API version 0x|No module named 'numpy\._core|"
        r"module 'numpy' has no attribute '(?:dtypes|exceptions)'|"
        r"module 'numpy\.dtypes' has no attribute|numpy\.ndarray size changed",
        "RuntimeError: module compiled against API version 0xc but this version of numpy is 0xa",
        title="NumPy is older than a package that needs it",
        wanted="--upgrade numpy",
    )
    numpy_import = Guess(
        r"numpy\.(?:_?core\.)?(?:multiarray|umath|_multiarray_umath) failed "
        r"to import|installation of Numpy >= 1\.6 not found|Numpy is not available|"
        r"Unable to convert function return value to a Python type",
        "ImportError: numpy.core.multiarray failed to import",
        vague=Vague.PLACE,
        title="NumPy is missing, or does not fit",
    )
    new_scipy = Proof(
        r"module 'scipy\.linalg' has no attribute 'tri[lu]?'|"
        r"cannot import name 'tri[lu]?' from 'scipy\.linalg'",
        "AttributeError: module 'scipy.linalg' has no attribute 'tril'",
        title="SciPy 1.13 or later is too new for this old {framework}",
        wanted="scipy<1.13",
    )
    new_ml_dtypes = Proof(
        r"module 'ml_dtypes' has no attribute 'float8_e4m3b11'",
        "module 'ml_dtypes' has no attribute 'float8_e4m3b11'.",
        title="ml_dtypes is too new for this old JAX",
        wanted="ml_dtypes==0.2.0",
    )
    old_ml_dtypes = Proof(
        r"module 'ml_dtypes' has no attribute '(?!float8_e4m3b11')|"
        r"JAX requires ml_dtypes version",
        "module 'ml_dtypes' has no attribute 'float8_e3m4'",
        title="ml_dtypes is too old for this JAX, as an old TensorFlow pins it",
        wanted="--upgrade ml_dtypes",
    )
    new_protobuf = Proof(
        r"Descriptors cannot (?:not )?be created directly",
        "TypeError: Descriptors cannot not be created directly.",
        title="protobuf is too new for the package that uses it",
        wanted="protobuf<3.21",
    )
    older_protobuf = Proof(
        r"cannot import name '(?:builder|runtime_version)' from "
        r"'google\.protobuf|Detected (?:mismatched|incompatible) Protobuf|"
        r"in ValidateProtobufRuntimeVersion",
        "cannot import name 'runtime_version' from 'google.protobuf'",
        title="protobuf is too old for the package that uses it",
        wanted="--upgrade protobuf",
    )
    old_typing = Proof(
        r"cannot import name '\w{1,30}' from 'typing_extensions'",
        "ImportError: cannot import name 'TypeIs' from 'typing_extensions'",
        title="typing_extensions is too old",
        wanted="--upgrade typing_extensions",
    )
    moved_name = Guess(
        r"module '(?!jaxlib)([a-z]\w{0,30})[\w.]{0,60}' has no attribute|"
        r"cannot import name '\w{1,50}' from '([a-z]\w{0,30})|"
        r"No module named '(?!google)([a-z]\w{0,30})\.[\w.]{1,60}'|"
        r"jit\(\) got an unexpected keyword argument",
        "ModuleNotFoundError: No module named 'jax.experimental.maps'",
        vague=Vague.PLACE,
    )
    other_abi = Guess(
        r"undefined symbol: _ZNK?(?:3c10|2at|5torch|10tensorflow|4absl|3tsl)",
        "undefined symbol: _ZNK5torch8autograd4Node4nameB5cxx11Ev",
        vague=Vague.PLACE,
        title="A compiled package was built for another release of PyTorch or TensorFlow",
    )

    def allows(self, case: Case, said: Said) -> object:
        """A traceback's suspect tells more than any message."""
        from .suspects import suspects

        return not (case.snapshot.trace and suspects(case, case.snapshot.trace))

    def slots_from(self, case: Case, said: Said) -> Slots:
        module = "".join(said.message.values) if said.known is self.moved_name else ""
        if not module:
            return {}
        frames = case.log.failure.packages if case.log.failure else ()
        if frames == (module,):
            mixed = f"Parts of two releases of {module} are mixed: restart, then install it again"
            return {"title": mixed}
        asker = next((name for name in frames if name != module), "The code")
        version = case.installed.version(module)
        this = f"{module} {version}" if version else f"this {module}"
        return {"title": f"{asker} was written for another release than {this}", "asker": asker}

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if asker := slots.get("asker"):
            yield Fix(
                f"Update {asker.replace('The', 'the')}, or go back to the release that it knows."
            )
        yield from super().remedy(case, slots)

    def traced(self, case: Case, failure: Hypothesis) -> Hypothesis:
        """The failure with what its traceback shows, and under this id if there is a suspect."""
        trace, bisection = case.snapshot.trace, case.snapshot.bisection
        if trace is None or (bisection and bisection.works_without):
            return failure
        from .suspects import account_of, suspects, ways_out

        suspect = next(iter(suspects(case, trace)), None)
        evidence = [*account_of(trace, suspect), *crash(case)]
        evidence += [f"The script was at {trace.script_line}."] if trace.script_line else []
        evidence += (
            Detail(line) for line in failure.evidence if line not in (*evidence, trace.error)
        )
        told = failure._replace(evidence=tuple(evidence), fixes=tuple(ways_out(case, suspect)))
        if suspect is None:
            return told._replace(fixes=(*told.fixes, ask_for_help(case)))
        stage = Stage.KERAS if failure.stage == Stage.KERAS else self.stage
        return told._replace(cause=self, slots={"title": suspect.title}, about=About(stage=stage))

    def test(self, case: Case) -> Found:
        numpy, first = case.installed.version("numpy"), _FIRST_FOR_NUMPY_2[case.backend]
        if not case.shows_absence and at_least(numpy, "2") and older(case.version, first):
            title = f"{case.label} {case.version} was built for NumPy 1, and this is NumPy {numpy}"
            yield self.found(
                f"NumPy 2 needs {first} or later.", title=title, wanted="numpy<2"
            ).hedged()
        package, label, imported = case.package, case.label, case.framework.imports
        unmet: list[tuple[Requirement, str | None]] = []
        for need in requirements_of(package, case.python, case.host.system) if package else ():
            version = case.installed.version(need.name)
            located = need.name in _LOCATED and case.finds(case.backend)
            if need.name in imported and located and not case.finds(need.name.replace("-", "_")):
                unmet.append((need, None))
            elif need.name in imported and version and not need.allows(version):
                unmet.append((need, version))
        if not unmet or package is None:
            return
        files_gone = all(found is None and case.installed.get(need.name) for need, found in unmet)
        names = listed(dict.fromkeys(need.name for need, _ in unmet))
        absent = any(version is None for _, version in unmet)
        fatal = absent or any(case.framework.refuses(case, n, v or "") for n, v in unmet)
        if case.snapshot.trace and not fatal:
            return  # the trace's account has it, if it has a part
        wanted = {need.name + need.specifier: version or "none" for need, version in unmet}
        action = Action(Do.REINSTALL if files_gone else Do.INSTALL, values=tuple(wanted))
        yield self.found(
            *(
                f"{package.name} {case.version} needs {n}; {v} is installed."
                for n, v in wanted.items()
            ),
            package_fix(case, f"Install what {label} asks for.", action),
            severity=None if fatal else Severity.NOTE if case.rehearsal else Severity.WARNING,
            hint="|".join(imported).replace("-", "_"),
            title=f"{label} needs {names}"
            if absent
            else f"{label} needs another version of {names}",
        )
