"""Is the framework whole, and the one that gets imported?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.library_effects import MISSING_LIBRARIES
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.releases import COMPONENTS
from jaxcheck.cuda.wheels import wheel_requirements
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device
from jaxcheck.model.snapshot import Interpreter
from jaxcheck.model.steps import FROM_BACKEND, FROM_IMPORT, Step
from jaxcheck.model.versions import shorten
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.checks import SEE_PACKAGES, Check
from jaxcheck.records.messages import Guess, Vague
from jaxcheck.records.remedies import drop_entry, reinstall
from jaxcheck.records.wording import listed, who_set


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
