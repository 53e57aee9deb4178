"""Builds an environment, and keeps it only if it passes the ordinary diagnosis."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from jaxcheck.collect.machine import collect
from jaxcheck.collect.pin import Pin
from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.common.systems import CpuNoAvx, MacosRosetta, MuslNoWheels
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.errors import InstallError, UsageError
from jaxcheck.model.kinds import Status
from jaxcheck.model.options import Options
from jaxcheck.model.report import Report
from jaxcheck.model.shells import dialect
from jaxcheck.model.snapshot import BUILT_FOR, BUILT_WITH
from jaxcheck.model.subject import Subject
from jaxcheck.model.versions import shorten
from jaxcheck.records.installer_failures import DISK, NETWORK, PYTHON, Failure
from jaxcheck.system.children import Children
from jaxcheck.system.interpreter import describe_python
from jaxcheck.system.journal import Journal
from jaxcheck.system.workspace import changing, nearest_existing

from . import build_messages
from .blame import fault_of_environment
from .copying import Copy
from .dialogue import Diagnose, Dialogue
from .folder import check_free
from .for_script import for_a_new_environment, needs_of
from .installing import Runner, installer_env
from .pinning import as_pinned, others_pinned, pin_to_build, recipe_from
from .planning import Plan, Planner, commands_for, commands_from_lock, date_for, lock_in
from .pythons import Base, find_bases, named_base
from .recipes import Recipe, can_use_cuda, for_the_administrator, python_versions, recipes, why_none
from .renviron_offer import offer
from .tools import Pip, Uv, find_uv, python_in
from .undoing import finish_undo

MOST_BUILDS = 3


class Wish(NamedTuple):
    folder: str
    python: str | None = None
    extras: tuple[str, ...] = ()
    dry_run: bool = False
    renviron: bool | None = None  # None: ask
    pin: str | None = None  # a file, whose packages it gets in place of any others
    other_backends: Sequence[str] = ()  # after that of the options, in order of priority


class Built(NamedTuple):
    report: Report  # on the first backend that fared worst, with the rest as its `others`
    python: str
    is_default: bool  # for R, through .Renviron


def build(
    wish: Wish,
    subject: Subject,
    options: Options,
    diagnose: Diagnose,
    dialogue: Dialogue,
    alternatives: Mapping[str, Subject] | None = None,
) -> Built | None:
    """None after a dry run, or if the user says no.

    `alternatives` are the Subject as it would be with other backends, where that differs.
    """
    if not wish.folder.strip():
        raise UsageError("the folder's name is empty")
    folder = os.path.abspath(os.path.join(subject.cwd, os.path.expanduser(wish.folder)))
    wish = wish._replace(folder=folder, extras=build_messages.checked_extras(wish.extras))
    pin = None if wish.pin is None else pin_to_build(os.path.join(subject.cwd, wish.pin))
    if pin and (wish.extras or subject.script):
        raise UsageError("a pin file names every package, so it takes no others, and no script")
    if pin:
        others = others_pinned(pin, options, wish.other_backends)
        wish = wish._replace(other_backends=others, extras=pin.extras)  # for the lock's comments
        options = as_pinned(options, pin)
    if not wish.dry_run:
        finish_undo(folder, dialogue)
        check_free(folder)
    with Children() as children:
        job = _Build(wish, subject, alternatives or {}, options, children, dialogue)
        return job.run(pin, diagnose)


class _Build:
    def __init__(
        self,
        wish: Wish,
        subject: Subject,
        alternatives: Mapping[str, Subject],
        options: Options,
        children: Children,
        dialogue: Dialogue,
    ) -> None:
        self.wish = wish
        self.subject = subject
        self.alternatives = {} if subject.script else alternatives
        self.children = children
        self.dialogue = dialogue
        self.case = case_of(
            collect(subject._replace(python=None), options, children, dialogue.progress)
        )
        self.backends = tuple(dict.fromkeys((self.case.backend, *wish.other_backends)))
        if subject.script:
            needed = needs_of(subject.script, self.backends, dialogue)
            self.wish = wish._replace(extras=build_messages.checked_extras((*wish.extras, *needed)))
            self.subject = for_a_new_environment(subject)
        self.runner = Runner(installer_env(subject), subject.cwd, children, dialogue)
        uv = find_uv(subject, children)
        self.tool = Uv(uv, self.runner) if uv else Pip(self.runner)

    def run(self, pin: Pin | None, diagnose: Diagnose) -> Built | None:
        case, wish, dialogue = self.case, self.wish, self.dialogue
        extras = (*self.tool.lacks, *wish.extras)
        wanted = (
            [recipe_from(pin, case, self.backends, dialogue)]
            if pin
            else recipes(case, extras, self.backends)
        )
        if not wanted:
            raise InstallError(*self._why_no_recipe())
        bases = self._bases((shorten(pin.python),) if pin else python_versions(case, wanted[0]))
        if wish.dry_run:
            commands = commands_for(self.tool, wanted[0], bases[0], wish.folder)
            build_messages.dry_run(
                case, wanted[0], bases[0], commands, date_for(self.tool), self.subject, dialogue
            )
            return None
        dialogue.progress("finding versions that fit each other")
        planner = Planner(self.tool, wanted, bases)
        plans = planner.plans()
        first = next(plans, None)
        if first is None:
            raise InstallError(*planner.why_none(), *build_messages.about_old_driver(case))
        build_messages.plan(case, first, wish.folder, self.tool.name, MOST_BUILDS, dialogue)
        self._check_room(first)
        if not dialogue.agrees("Build it?"):
            dialogue.say("Nothing was built.")
            return None
        with changing(wish.folder) as journal:
            every = itertools.chain([first], plans)
            reports = self._first_that_works(every, planner, diagnose, journal)
            journal.keep()
        python = python_in(wish.folder)
        build_messages.built(reports, wish.folder, dialogue)
        chosen = {"RETICULATE_PYTHON": python}
        is_default = offer(chosen, "make R use it", wish.renviron, self.subject, dialogue)
        build_messages.how_to_use(reports, python, is_default, self.subject, dialogue)
        worst = max(reports, key=lambda one: (one.status == Status.ERROR, one.status != Status.OK))
        others = tuple(one for one in reports if one is not worst)
        return Built(worst._replace(others=others), python, is_default)

    def _why_no_recipe(self) -> list[str]:
        snapshot, option = self.case.snapshot, self.dialogue.option
        instead = [name for name in BACKENDS if recipes(case_of(snapshot, name))]
        ways = [f"For that, pass {option('backend', name)}." for name in instead[:1]]
        cpu = option("expect", "cpu")
        verdict = " ".join((why_none(self.case, instead), *ways, f"For the CPU, pass {cpu}."))
        return [verdict, *for_the_administrator(self.case)]

    def _bases(self, versions: Sequence[str]) -> list[Base]:
        subject, children = self.subject, self.children
        if self.wish.python:
            bases = [named_base(self.wish.python, subject, children)]
        else:
            bases = find_bases(versions, isinstance(self.tool, Uv), subject, children)
        if not bases and self.wish.dry_run:
            return [Base(versions[0])]
        if not bases:
            raise InstallError(
                f"There is no Python {', '.join(sorted(versions))} here that R can load. Install "
                "one (on Debian or Ubuntu: python3-venv and libpython3-dev), or uv, which "
                "downloads its own. Or name one: "
                f"{self.dialogue.option('python', 'PATH')}"
            )
        if bases[0].path and not self.wish.dry_run:
            python = describe_python(bases[0].path, subject, Options(), children).python
            case = case_of(self.case.snapshot._replace(python=python))
            for cause in (MacosRosetta(), CpuNoAvx(), MuslNoWheels()):
                for found in cause.test(case):
                    raise InstallError(f"{found.worded(case).title}. {cause.advice}")
        return bases

    def _check_room(self, plan: Plan) -> None:
        where = nearest_existing(self.wish.folder)
        free = shutil.disk_usage(where).free
        if free < plan.bytes:
            raise InstallError(
                f"The disk is too full: {where} has {build_messages.size(free)} free, which is "
                "less than the download alone. Make room, or name a folder on another disk."
            )

    def _first_that_works(
        self, plans: Iterator[Plan], planner: Planner, diagnose: Diagnose, journal: Journal
    ) -> list[Report]:
        say, tried = self.dialogue.say, 0
        for plan in plans:
            if tried or planner.given_up:
                say(f"Trying another: {build_messages.versions(plan)}.")
            outcome = self._install(plan, Copy(journal)) or self._check(plan.recipe, diagnose)
            if isinstance(outcome, list):
                fault = fault_of_environment(outcome[-1])
                if fault is None:
                    return outcome
                say(f"That one fails its check: {fault.title} [{fault.id}]")
            elif outcome.kind in (DISK, NETWORK):
                raise InstallError(*outcome.explained(), build_messages.NOTHING_LEFT)
            else:
                say(*outcome.explained())
            journal.undo()
            if isinstance(outcome, Failure) and outcome.kind == PYTHON:
                planner.given_up.add(plan.base)
            elif (tried := tried + 1) == MOST_BUILDS:
                break
            planner.tested_only = tried == MOST_BUILDS - 1  # the last try is the safest
        if isinstance(outcome, list):
            self.dialogue.show(outcome[-1])
        raise InstallError(
            f"No environment worked, of {max(tried, 1)} tried. {build_messages.NOTHING_LEFT}"
        )

    def _install(self, plan: Plan, copy: Copy) -> Failure | None:
        """From the lock file, so that the lock file is known to build it."""
        folder = copy.path
        create, install = commands_from_lock(self.tool, plan.base, folder, lock_in(folder))
        name = os.path.basename(self.wish.folder)
        self.dialogue.say(f"Installing {len(plan.pins)} packages.")
        outcome = self.runner.run((*create[:-1], f"--prompt={name}", folder))
        if not isinstance(outcome, Failure):
            again = commands_from_lock(
                Pip(self.runner), Base(plan.base.version), "NEW", "THIS_FILE"
            )
            shell = dialect(self.case.host.shell)
            header = ["To build this environment again:", *(f"  {shell.line(c)}" for c in again)]
            header += [f"{BUILT_FOR}{name}" for name in self.backends]
            header += [f"{BUILT_WITH}{line}" for line in self.wish.extras]
            with open(lock_in(folder), "x", encoding="utf-8") as lock:
                print(*(f"# {line}" for line in header), *plan.lock_lines, sep="\n", file=lock)
            outcome = self.runner.run(install)
        if isinstance(outcome, Failure):
            return outcome
        copy.apply()
        return None

    def _check(self, recipe: Recipe, diagnose: Diagnose) -> list[Report]:
        """Each backend in turn, up to the first that shows a fault of the packages."""
        reports = []
        for name in self.backends:
            self.dialogue.say(f"Checking {LABELS[name] if self.backends[1:] else 'it'}.")
            case = case_of(self.case.snapshot, name)
            options = case.options._replace(backend=name, expect=_expectation(case, recipe))
            reports += [diagnose(self._as_it_will_be_used(name), options, self.dialogue.progress)]
            if fault_of_environment(reports[-1]):
                break
        return reports

    def _as_it_will_be_used(self, backend: str) -> Subject:
        subject = self.alternatives.get(backend, self.subject)
        python, session = python_in(self.wish.folder), subject.session
        session = session and session._replace(chosen=python, assumes=False)  # it will be told
        subject = subject._replace(python=python, session=session)
        if not (session and session.keras3) or subject.script:
            subject = subject.relaunched({"KERAS_BACKEND": backend})
        return subject


def _expectation(case: Case, recipe: Recipe) -> str:
    """Where CUDA is ruled out, the plan has said so, and the CPU is no failure."""
    ruled_out = case.backend in recipe.without_cuda or not can_use_cuda(case)
    is_excused = ruled_out and case.wants_cuda and not case.host.apple_silicon
    return "cpu" if is_excused else case.options.expect
