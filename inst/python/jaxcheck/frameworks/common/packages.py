"""Is the framework whole, the one that gets imported, and beside packages that it fits?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.library_effects import MISSING_LIBRARIES
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import COMPONENTS
from jaxcheck.cuda.wheels import wheel_requirements
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.requirements import Requirement, requirements_of
from jaxcheck.model.snapshot import Interpreter
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, LOADING_OR_RUNNING, Step
from jaxcheck.model.versions import shorten
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.checks import SEE_PACKAGES, SEE_UNMET, Check
from jaxcheck.records.messages import VERSION, Guess, Proof, Vague
from jaxcheck.records.remedies import drop_entry, package_fix, reinstall
from jaxcheck.records.wording import listed, who_set

_LOCATED = ("numpy", "scipy", "ml-dtypes")  # the probe looks for these, so their absence is known


def _core_of(case: Case) -> list[str]:
    """The framework's own packages, less any for the GPU alone."""
    own = case.package.name if case.package else case.backend
    return list(filter(None, (own, case.framework.binaries)))


class ModuleShadowed(Cause, id="module-shadowed", at=At.PACKAGES):
    title = "Something else is imported in place of {module:a package}"
    meaning = """A file in the working directory, or a folder on PYTHONPATH, has the name of a
    package that the framework needs. Python imports it instead. A script called jax.py or torch.py
    is the usual case."""
    advice = "Rename the file, or take the folder off PYTHONPATH."
    breaks = FROM_IMPORT
    check = Check('python -c "import os; print(os.listdir())"')

    circular = Guess(
        r"partially initialized module '(jax|keras|tensorflow|torch)' has no",
        "AttributeError: partially initialized module 'jax' has no attribute 'numpy'",
        vague=Vague.PLACE,
        packages="{0} is",
    )
    own_file = Guess(
        r'File "(?![^"]{0,200}-packages)(?:[^"]{0,200}[/\\])?'
        r'(jax|keras|tensorflow|torch)\.py", line \d{1,5}, in <module>',
        'File "tensorflow.py", line 11, in <module>',
        check=Check("python -c \"import importlib.util as u; print(u.find_spec('{0}').origin)\""),
        module="{0}",
    )

    def test(self, case: Case) -> Found:
        modules = filter(None, (case.backend, case.framework.binaries, "numpy", "scipy", "keras"))
        if case.python:
            yield from (
                found for name in modules for found in self._by_name(case, case.python, name)
            )
        yield from self._of_another_python(case)

    def _by_name(self, case: Case, python: Interpreter, name: str) -> Found:
        path = python.modules.get(name, "")
        package = case.package if name == case.backend else case.installed.get(name)
        is_package = path.endswith("__init__.py")
        impostor = case.paths.dirname(path) if is_package else path
        folder = case.paths.dirname(impostor)
        on_pythonpath = [e for e in case.entries("PYTHONPATH") if case.same_path(e, folder)]
        in_cwd = python.search_path[:1] == (folder,)
        is_real = package.location == folder if package else is_package or name != case.backend
        # An editable install also lives away from its metadata, but on neither of these.
        if is_real or not (path.endswith(".py") and (in_cwd or on_pythonpath)):
            return
        parts: list[str | Fix] = [f"`import {name}` finds {path} first."]
        if package:
            parts.append(f"The real {name} {package.version} is in {package.location}.")
        for entry in () if in_cwd else on_pythonpath[:1]:
            parts += ["That folder is on PYTHONPATH.", *who_set(case, "PYTHONPATH", entry)]
            parts += drop_entry(case, "PYTHONPATH", entry)
        found = self.found(
            *parts, Fix(f"Rename {impostor}, or work in another folder."), module=name
        )
        yield (
            found._replace(breaks=(Step.KERAS,))
            if name == "keras"
            else found._replace(device=Device.NONE)
        )

    def _of_another_python(self, case: Case) -> Found:
        own = shorten(case.python.version) if case.python else ""
        compiled = (p for p in case.installed.packages if p.name in (_core_of(case)[-1], "numpy"))
        places = {package.name: package.location for package in compiled}
        for entry in case.entries("PYTHONPATH"):
            named = re.search(r"(?i)[/\\]python3\.?(\d+)[/\\]", entry)  # Python311, on Windows
            taken = [name for name in places if case.same_path(places[name], entry)]
            if named and f"3.{named[1]}" != own and taken:
                yield self.found(
                    f"{listed(taken)} would come from {entry}.",
                    *who_set(case, "PYTHONPATH", entry),
                    *drop_entry(case, "PYTHONPATH", entry),
                    device=Device.NONE,
                    hides=(
                        "plugins-conflict",
                        "plugin-mismatch",
                        "jaxlib-mismatch",
                        "driver-too-old",
                    ),
                    title=f"PYTHONPATH brings in packages that were built for Python 3.{named[1]}",
                )


class PackageDamaged(Cause, id="package-damaged", at=At.PACKAGES):
    title = "{packages:A package is} damaged or half removed"
    meaning = """Files that a package's RECORD lists are gone or cut short. A full disk does this,
    and so does removing one of two packages that share a folder."""
    advice = """Install the same version again: `pip install --force-reinstall --no-deps
    NAME==VERSION`."""
    hides = (*MISSING_LIBRARIES, "library-broken", "ptxas-missing", "libdevice-missing")
    check = SEE_PACKAGES
    also_from = {"circular": 2}

    torch_damaged = Guess(
        r"Failed to load PyTorch C extensions|torch is not fully installed",
        "ImportError: Failed to load PyTorch C extensions:",
        by="torch",
        packages="PyTorch is",
    )

    def test(self, case: Case) -> Found:
        return self._damage(case, of_core=True)

    def test_for_gpu(self, case: Case) -> Found:
        return self._damage(case, of_core=False)

    def _damage(self, case: Case, of_core: bool) -> Found:
        build = case.gpu_build
        needed = {*_core_of(case), *(requirement.name for requirement in wheel_requirements(case))}
        if build and build.kind == Packaging.WHEELS:  # torch asks for some through another package
            needed |= {case.wheel(c.wheel) for c in COMPONENTS if c.stem in build.checks}
        damaged = [
            p
            for p in case.installed.packages
            if p.damaged
            and (p.name in needed or (build and p.name.startswith(f"{case.backend}-cuda")))
        ]
        if damaged and of_core == any(package.name in _core_of(case) for package in damaged):
            yield self.found(
                *(f"{p.name} {p.version}: {listed(p.damaged, 2)}" for p in damaged),
                reinstall(case, "Install the same version again.", damaged),
                breaks=FROM_IMPORT
                if of_core or (build and build.links_libraries)
                else FROM_BACKEND,
                device=Device.NONE if of_core else case.device_without_library,
                packages=f"{listed(p.name for p in damaged)} {'are' if damaged[1:] else 'is'}",
            )


class DependencyUnmet(Cause, id="dependency-unmet", at=At.DEPENDENCIES):
    title = "One package expects another release of a second one than is installed"
    meaning = """One package needs another release of a second one than is installed. NumPy,
    protobuf and libraries built on JAX or Keras are the usual ones."""
    advice = """`pip check` lists the packages that do not fit. Upgrade them together, in one `pip
    install -U`, or go back to the releases that the code was written for."""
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
        r"module compiled against API version 0x|No module named 'numpy\._core|"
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
    no_optree = Proof(
        r"To use Keras, you need to have `optree`",
        "To use Keras, you need to have `optree` installed.",
        title="Keras needs optree",
        wanted="optree",
    )
    moved_name = Guess(
        r"(?:module '|cannot import name '\w{1,50}' from '|No module named ')"
        r"(?:jax|keras|tensorflow|torch)(?:\.[\w.]{1,60}'|' has no attribute|' \()|"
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

    def test(self, case: Case) -> Found:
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
        wanted = {need.name + need.specifier: version or "none" for need, version in unmet}
        action = Action(Do.REINSTALL if files_gone else Do.INSTALL, values=tuple(wanted))
        yield self.found(
            *(
                f"{package.name} {case.version} needs {n}; {v} is installed."
                for n, v in wanted.items()
            ),
            package_fix(case, f"Install what {label} asks for.", action),
            severity=None if fatal else Severity.WARNING,
            hint="|".join(imported).replace("-", "_"),
            title=f"{label} needs {names}"
            if absent
            else f"{label} needs another version of {names}",
        )
