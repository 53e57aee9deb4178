"""Subject in, Snapshot out: runs the collectors side by side, then the rehearsal."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from jaxcheck.cuda.facts.compiler import collect_compiler
from jaxcheck.cuda.facts.driver import collect_driver
from jaxcheck.cuda.facts.libraries import Resolver, resolve_driver_library
from jaxcheck.cuda.releases import DRIVER_LIBRARY, MAJORS
from jaxcheck.frameworks.installed import collect_packages
from jaxcheck.frameworks.keras.settings_file import collect_keras_file
from jaxcheck.frameworks.table import FRAMEWORKS, case_of
from jaxcheck.model.drift import PIN_FILE
from jaxcheck.model.kinds import Discovery, Stage
from jaxcheck.model.options import Options
from jaxcheck.model.snapshot import (
    Accepted,
    Compiler,
    Driver,
    Gap,
    Installation,
    Library,
    Session,
    Snapshot,
    Variable,
)
from jaxcheck.model.steps import Step
from jaxcheck.model.subject import Subject, changed
from jaxcheck.r.tables import keras3_is_known
from jaxcheck.system import loader as glibc
from jaxcheck.system.children import Background, Children
from jaxcheck.system.host import collect_host
from jaxcheck.system.interpreter import describe_python, folder_of
from jaxcheck.system.workspace import unfinished_in

from .backend import backend_seen, backend_to_check, leaves_out_keras, opened_for
from .variables import (
    Timeline,
    collect_variables,
    early_churn,
    predicted_timeline,
    rehearsed_timeline,
)

T = TypeVar("T")


def collect(
    subject: Subject,
    options: Options,
    children: Children,
    progress: Callable[[str], None],
    backend: str | None = None,
) -> Snapshot:
    """About `backend`, or else about the one that the options lead to."""
    options = options._replace(keras=options.keras and not leaves_out_keras(subject))
    snapshot = _Collection(subject, options, children, progress).run(backend)
    if backend is None and (seen := backend_seen(snapshot)) not in (None, snapshot.backend):
        return _Collection(subject, options, children, progress).run(seen)
    return snapshot


class _Collection:
    def __init__(
        self,
        subject: Subject,
        options: Options,
        children: Children,
        progress: Callable[[str], None],
    ) -> None:
        self.subject = subject
        self.options = options
        self.children = children
        self.progress = progress
        self.snapshot = Snapshot(options, collect_host(subject), subject.session, subject.setup)
        self.add(script=subject.script)
        self.gaps: list[Gap] = []
        self.resolver: Resolver | None = None
        self.loader = None
        if self.snapshot.host.system == "Linux":
            self.loader = glibc.find_loader(subject, children, options.deadline(glibc.DEADLINE))

    def run(self, backend: str | None) -> Snapshot:
        hardware = Background(lambda: self.attempt(Stage.DRIVER, self.hardware))
        self.progress("looking at Python")
        python_env = self.interpreter()
        backend = backend or backend_to_check(self.subject, self.snapshot)
        session = self.subject.session and opened_for(backend, self.subject.session)
        subject = self.subject = self.subject._replace(session=session)
        self.add(backend=backend, session=session)
        self.add(installation=self.attempt(Stage.PACKAGES, self.packages))
        self.progress("looking at the installed libraries")
        libraries = self.attempt(Stage.LIBRARIES, self.libraries)
        self.progress("looking for a GPU")
        driver, libcuda = hardware.result() or (None, ())
        self.add(driver=driver, libraries=None if libraries is None else (*libraries, *libcuda))
        opened = self.attempt(Stage.SETTINGS, self.run_first_lines)
        timeline = predicted_timeline(subject, self.snapshot, python_env, opened)
        self.add(keras_file=collect_keras_file(timeline.final, subject.cwd))
        if self.can_rehearse():
            timeline = self.attempt(Stage.BACKEND, lambda: self.rehearse(timeline)) or timeline
        self.add(compiler=self.attempt(Stage.LIBRARIES, lambda: self.compiler(timeline)))
        self.add(accepted=self.attempt(Stage.SETTINGS, lambda: self.accepted(timeline)) or ())
        variables = self.attempt(Stage.SETTINGS, lambda: collect_variables(timeline, self.snapshot))
        self.add(variables=variables or (), gaps=tuple(self.gaps))
        if os.path.lexists(pin := os.path.join(subject.cwd, PIN_FILE)):
            from .pin import collect_drift

            self.add(drift=collect_drift(pin, self.snapshot))
        return self.snapshot

    def add(self, **facts: Any) -> None:
        self.snapshot = self.snapshot._replace(**facts)

    def attempt(self, stage: Stage, collector: Callable[[], T]) -> T | None:
        """One collector that fails must not cost the others' facts."""
        try:
            return collector()
        except Exception as error:
            self.gaps.append(Gap(stage, self.subject.censor()(f"{type(error).__name__}: {error}")))
            return None

    def hardware(self) -> tuple[Driver, tuple[Library, ...]]:
        loader = self.loader
        libcuda = (
            self.attempt(Stage.DRIVER, lambda: resolve_driver_library(loader)) if loader else None
        )
        driver = collect_driver(self.subject, self.options, self.children, libcuda)
        return driver, (libcuda,) if libcuda else ()

    def interpreter(self) -> Mapping[str, str] | None:
        if self.subject.python is None:
            return None
        subject = self.subject._replace(env=changed(self.subject.env, early_churn(self.subject)))
        python, env = describe_python(self.subject.python, subject, self.options, self.children)
        self.add(python=python._replace(unfinished=unfinished_in(folder_of(python.path))))
        return env

    def packages(self) -> Installation | None:
        python = self.snapshot.python
        return collect_packages(python, self.snapshot) if python and python.search_path else None

    def libraries(self) -> tuple[Library, ...] | None:
        python, installation = self.snapshot.python, self.snapshot.installation
        build = case_of(self.snapshot).build
        if self.loader is None:
            return None
        if not (python and installation and build):
            return ()
        if build.major not in MAJORS:
            self.gaps.append(
                Gap(Stage.LIBRARIES, f"CUDA {build.major} is not in jaxcheck's tables")
            )
            return ()
        self.resolver = Resolver(self.loader, python, installation, build)
        return self.resolver.resolve(self.subject.mapped)

    def compiler(self, timeline: Timeline) -> Compiler | None:
        python, build = self.snapshot.python, case_of(self.snapshot).build
        if python and build and build.compiles and self.snapshot.host.system == "Linux":
            return collect_compiler(python, build, timeline.final, self.children)
        return None

    def accepted(self, timeline: Timeline) -> tuple[Accepted, ...]:
        framework = FRAMEWORKS[self.snapshot.backend]
        if not any(name.startswith(framework.options) for name in timeline.final):
            return ()
        module = importlib.import_module(f"jaxcheck.frameworks.{framework.name}.accepted")
        return tuple(module.collect_accepted(self.snapshot, timeline.final, self.subject.cwd))

    def can_rehearse(self) -> bool:
        snapshot = self.snapshot
        python, driver, session = snapshot.python, snapshot.driver, snapshot.session
        if self.options.quick or python is None or snapshot.backend not in python.modules:
            return False
        if session and session.locks and session.locks.holds_gpu:
            return False  # a second process would compete with it
        own = (os.path.join(python.search_path[0], f"{name}.py") for name in python.modules)
        if snapshot.script and set(own) & set(python.modules.values()):
            return False  # importing that would run a file of the user's, perhaps the script itself
        hung = driver and driver.init and driver.init.code is None
        return not hung and (session is None or session.discovery == Discovery.FOUND)

    def run_first_lines(self) -> Mapping[str, str] | None:
        """The variables after them, where no table or rehearsal will tell."""
        snapshot, python = self.snapshot, self.snapshot.python
        session = snapshot.session or Session()
        if (
            session.own_opening or snapshot.setup
        ) and not snapshot.script:  # they may choose a backend that is installed
            is_due = python and python.search_path and snapshot.backend not in python.modules
        else:
            is_due = session.opening and not (
                keras3_is_known(session.keras3) or self.can_rehearse()
            )
        if not is_due or (session.locks and session.locks.holds_gpu):
            return None
        from .rehearsal import aim_of, rehearse

        subject = self.subject._replace(
            last_step=Step.SETUP if snapshot.setup and not snapshot.script else Step.OPENING
        )
        facts = rehearse(
            subject, self.options, aim_of(snapshot), self.children, self.progress
        ).facts
        opened: Mapping[str, str] | None = facts.get("opened_env") or facts.get("final_env")
        if opened is None and not keras3_is_known(session.keras3):
            reason = f"what keras3 {session.keras3} sets, as it did not load"
            self.gaps.append(Gap(Stage.SETTINGS, reason))
        return opened

    def rehearse(self, predicted: Timeline) -> Timeline:
        from .rehearsal import aim_of, find_clash, rehearse

        snapshot = self.snapshot
        chosen = predicted.final.get("KERAS_BACKEND")
        aim = aim_of(snapshot._replace(variables=(Variable("KERAS_BACKEND", chosen or ""),)))
        rehearsal, facts = rehearse(self.subject, self.options, aim, self.children, self.progress)
        if self.loader and snapshot.session:
            rehearsal = rehearsal._replace(clash=find_clash(rehearsal, self.loader))
        self.add(rehearsal=rehearsal)
        if facts["traces"]:
            from .traces import collect_trace

            self.add(
                trace=self.attempt(
                    Stage.PACKAGES, lambda: collect_trace(facts, self.snapshot, self.subject)
                )
            )
        if self.resolver and rehearsal.mapped and self.subject.python_env is None:
            libcuda = [lib for lib in snapshot.libraries or () if lib.soname == DRIVER_LIBRARY]
            self.add(libraries=(*self.resolver.resolve(rehearsal.mapped), *libcuda))
        return rehearsed_timeline(predicted, facts)
