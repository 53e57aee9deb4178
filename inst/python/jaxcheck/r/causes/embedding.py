"""Can this R process hold the Python that is named?"""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.keras.choice import uses_keras
from jaxcheck.model.backends import CPU_ONLY, MISSING
from jaxcheck.model.fix import Action, Do, Fix, When
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.snapshot import Session
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older
from jaxcheck.r.causes import InSession, why_chosen
from jaxcheck.r.tables import FIRST_FOR_NUMPY_2, FIRST_FOR_PYTHON, FIRST_FOR_UV
from jaxcheck.records.cause import About, At, Fixes, Found, Slots
from jaxcheck.records.checks import Check, see_r_package
from jaxcheck.records.messages import Guess, Proof
from jaxcheck.records.remedies import build_fix, change_variable, use_python
from jaxcheck.records.wording import quoted, who_set


class PythonMisnamed(InSession, id="python-misnamed"):
    title = "reticulate cannot use {name} as it is written"
    meaning = """RETICULATE_PYTHON must be the full path of the interpreter itself. reticulate does
    not search PATH for a bare name, and does not look in an environment's bin folder."""
    advice = "Give the whole path, such as ~/.virtualenvs/book/bin/python."
    device = Device.NONE
    hides: tuple[str, ...] = (*MISSING, "python-missing", "python-broken", "no-python")
    hides += ("python-choice-failed", "python-choice-fell-through", "managed-env-not-built")

    def test_in(self, case: Case, session: Session) -> Found:
        if session.misnamed:
            name, meant = session.misnamed.variable, session.misnamed.meant
            summary = "Give the interpreter's full path."
            yield self.found(
                f"It is {quoted(case.value(name))}. reticulate does not search PATH, nor an "
                "environment's subfolders.",
                *who_set(case, name),
                use_python(case, meant, summary),
                *change_variable(case, name, meant, summary)[1:],
                name=name,
            )


class RadianHostsPython(InSession, id="radian-hosts-python"):
    title = "radian has already fixed which Python this session uses"
    meaning = """radian is an R console written in Python. A process can hold only one Python, so
    reticulate must use radian's, whatever you ask for."""
    advice = """Install radian into the environment that has your backend and start that copy, or
    use plain R."""
    hides = (*MISSING, "python-request-ignored")

    def test_in(self, case: Case, session: Session) -> Found:
        why = f"radian is a Python program, so reticulate must use its {session.chosen}."
        if session.front_end == "radian" and not case.version:
            yield self.found(why, device=Device.NONE)
        elif session.front_end == "radian":
            yield self.found(
                why, severity=Severity.WARNING if session.requested_python else Severity.NOTE
            )


class PythonChangedTooLate(InSession, id="python-changed-too-late"):
    title = "Another Python was chosen after this session had started one"
    meaning = """RETICULATE_PYTHON or RETICULATE_PYTHON_ENV names another Python than the one that
    this session has started. An R process holds one Python until it ends."""
    advice = "Restart R, and choose the Python before anything starts one."
    hides = (*MISSING, *CPU_ONLY, "managed-env-cpu-only", "forgotten-environment")

    started = Proof(
        r"as another version of Python.{0,300}?has already been init|"
        r"failed to initialize requested version of Python|"
        r"another version of Python.{0,300}?is already initialized|"
        r"cannot be changed after Python has been init|After Python has initialized, only",
        "as another version of Python\n('/usr/local/bin/python3') has already been initialized.",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        named = session.chosen_too_late
        if named is None or session.front_end == "radian":
            return
        falls_short = not case.version or (case.wants_cuda and not case.build)
        lacking = "" if case.version else f", which has no {case.label}"
        yield self.found(
            f"This session runs {session.chosen}{lacking}.",
            f"reticulate's variable now names {named}. R holds one Python until it ends.",
            use_python(case, named, "Choose it before anything starts Python."),
            severity=None if falls_short else Severity.WARNING,
            device=None if case.version else Device.NONE,
        )


class ReticulateTooOld(InSession, id="reticulate-too-old"):
    title = "reticulate{version:} is too old for {what:another R package}"
    meaning = """reticulate needs updates for new releases of Python, NumPy and uv. With a Python or
    uv that is too new it cannot start Python; only reticulate 1.43 finds an older uv by itself.
    With NumPy 2 it passes no arrays, so the framework starts but cannot train on R's data."""
    advice = 'Restart R, run `install.packages("reticulate")`, and restart again.'
    check = see_r_package("reticulate")

    no_environment = Guess(
        r"could not find a Python environment for /(?!usr/|bin/)",
        "Error : could not find a Python environment for /",
        what="uv 0.8",
    )
    old_reticulate = Proof(
        r"'reticulate' [\d.-]{1,12}.{0,40}?>= \d|"
        r"object '\w{1,30}' is not exported by 'namespace:reticulate'|"
        r"is not an exported object from 'namespace:reticulate'",
        "载入了名字空间‘reticulate’ 1.7，但需要的是>= 1.10",
    )
    no_imp = Proof(r"No module named 'imp'", "No module named 'imp'", what="Python 3.12")
    numpy_2 = Proof(
        r"incompatible NumPy binary version 33554432",
        "Required version of NumPy not available: incompatible NumPy binary version 33554432",
        what="NumPy 2",
    )
    no_uv_python = Proof(
        r"a value is required for '--python",
        "error: a value is required for '--python <PYTHON>' but none was supplied",
        what="this system, on which it finds no Python for uv",
    )
    corrupt_frame = Guess(
        r"corrupt data frame: columns will be truncated",
        "corrupt data frame: columns will be truncated or padded with NAs",
        what="NumPy 2",
    )

    def test(self, case: Case) -> Found:
        session = case.session or Session(reticulate=case.r_packages.get("reticulate", ""))
        python = case.python.version if case.python else None
        numpy = case.installed.version("numpy")
        needed = [
            (f"Python {python}", first) for v, first in FIRST_FOR_PYTHON if at_least(python, v)
        ]
        if session.managed and at_least(session.uv_version, FIRST_FOR_UV[0]):
            needed.append((f"uv {session.uv_version}", FIRST_FOR_UV[1]))
        if unmet := [(what, first) for what, first in needed if older(session.reticulate, first)]:
            yield self.found(
                f"That needs reticulate {unmet[0][1]} or later.",
                *(why_chosen(case, session) if session.chosen else ()),
                breaks=(Step.PYTHON, Step.IMPORT),
                device=Device.NONE,
                hides=("python-choice-failed", "managed-env-not-built", *MISSING),
                version=f" {session.reticulate}",
                what=unmet[0][0],
            )
        elif at_least(numpy, "2") and older(session.reticulate, FIRST_FOR_NUMPY_2):
            needs = f"NumPy 2 needs reticulate {FIRST_FOR_NUMPY_2} or later."
            title = f"reticulate {session.reticulate} cannot pass NumPy {numpy} arrays to or from R"
            found = self.found(
                f"So no model can train on R's data. {needs}",
                *self.remedy(case, {}),
                build_fix(case, "Build an environment that suits this reticulate."),
                title=title,
                breaks=(Step.KERAS,),
            )
            if case.log.failure:
                yield found.hedged()
            else:
                severity = Severity.ERROR if uses_keras(case) else Severity.WARNING
                yield found._replace(severity=severity, about=About(at=At.KERAS))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        update = Action(Do.R, values=('install.packages("reticulate")',))
        yield Fix("Update reticulate.", (update,), When.RESTART)


class LibpythonMissing(InSession, id="libpython-missing"):
    title = "This Python has no shared library, so R cannot load it"
    meaning = """R loads Python as a shared library, libpython. This Python was built or installed
    without one, so it works in a shell and not in R."""
    advice = """On Debian or Ubuntu, install libpython3-dev. Otherwise use a Python built with
    --enable-shared; reticulate::install_python() builds one."""
    breaks = (Step.PYTHON,)
    device = Device.NONE
    hides = ("python-choice-failed",)

    no_libpython = Proof(
        r"Python shared library (?:'.{0,300}?' )?not found|libpython: \[NOT FOUND\]|"
        r"was not built with a shared library",
        "Python shared library not found, Python bindings not loaded.",
    )

    def test_in(self, case: Case, session: Session) -> Found:
        if case.python and case.python.shared_library is False and not case.locks:
            yield self.found(
                f"{case.python.path} works in a shell, but has no libpython*.so.",
                *why_chosen(case, session),
                Fix(self.advice),
                build_fix(case, "Let jaxcheck look for a Python that R can load, and build on it."),
            )


class PythonCannotBeLoaded(InSession, id="python-cannot-be-loaded"):
    title = "{fault:R cannot load this Python}"
    meaning = """R loads Python as a library, into its own process. Windows lets no other program do
    so with the Microsoft Store's Python, and a 64-bit program cannot load a 32-bit one."""
    advice = """Let a current reticulate download its own Python. Or install a 64-bit one from
    python.org, and then build a new environment."""
    builds = True
    device = Device.NONE
    hides = ("python-choice-failed", "python-embedding-failed")
    check = Check("where python")

    from_store = Proof(
        r"WindowsApps.{0,200}?(?:Access is denied|python3\d{1,2}\.dll -)|"
        r"Error 9009 occurred|to install from the Microsoft Store",
        "C:/Program Files/WindowsApps/PythonSoftwareFoundation.Python.3.10_3.10.752.0_x64__"
        "qbz5n2kfra8p0/python310.dll - Access is denied.",
        fault="This is the Microsoft Store's Python, or its stand-in, which R cannot load",
    )
    other_bits = Proof(
        r"Your current architecture is \d\dbit|is not a valid Win32 application|wrong ELF class",
        "Your current architecture is 64bit; however, this version of Python is compiled for",
        fault="A 32-bit and a 64-bit program are mixed",
    )
    no_python_dll = Guess(
        r"python3\d{1,2}\.dll - The specified module could not be found",
        "python36.dll - The specified module could not be found.",
    )

    def test(self, case: Case) -> Found:
        base = case.python.base_prefix if case.python else ""
        if case.session and not case.locks and re.search(r"[/\\]WindowsApps[/\\]", base):
            found = self.found(f"It lies in {base}.", breaks=(Step.PYTHON,))
            yield found._replace(slots=self.from_store.slots)
