"""The Python functions. What only one of them needs is imported there, to start faster."""

from __future__ import annotations

import importlib
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import IO, TYPE_CHECKING, Union

from jaxcheck.model.backends import PREFERRED
from jaxcheck.model.kinds import Status
from jaxcheck.model.progress import Printed, Progress
from jaxcheck.system.children import Background

from .collect.ignore_file import project_lines
from .collect.machine import collect
from .cuda.targets import checked_gpus, oldest_driver
from .model import report as model
from .model.backends import BACKENDS
from .model.errors import UsageError
from .model.options import Options
from .model.snapshot import Snapshot
from .model.subject import Changes, Subject, from_this_process
from .system.children import Children

if TYPE_CHECKING:
    from .reports.comparison import Comparison

Path = Union[str, "os.PathLike[str]"]


EXPECTATIONS = ("auto", "gpu", "cpu", "gpu-later")
LONGEST_TIMEOUT, RUN_SECONDS = 86400, 600


class Report(model.Report):
    """A report as callers get it: free of secrets, and able to print itself."""

    def to_markdown(self) -> str:
        from .render import markdown

        return markdown.render(self)

    def to_html(self) -> str:
        from .render import html

        return html.render(self)

    def __str__(self) -> str:
        from .render import text

        return text.render(self)


def published(report: model.Report, env: Mapping[str, str]) -> Report:
    from .reports.sharing import for_sharing

    return Report(*for_sharing(report, env))


def diagnose(
    python: str | os.PathLike[str] | None = None,
    *,
    quick: bool = False,
    expect: str = "auto",
    target_gpu: str | float | Sequence[str | float] | None = None,
    target_driver: str | int | Sequence[str | int] | None = None,
    timeout: float | None = None,
    all_gpus: bool = False,
    keras: bool = True,
    trials: bool = True,
    env: Mapping[str, str | None] | None = None,
    setup: str | None = None,
    progress: Progress | None = None,
    backend: str = "auto",
    script: Path | None = None,
    run: bool = False,
    ignore: str | Iterable[str] | None = None,
) -> Report:
    """Say where a `backend` will run in `python` (this one by default), and why.

    The arguments are the command line's options. In `env`, None unsets a variable. `progress` is
    called with the name of each step. It prints nothing, but for what `script` itself prints with
    `run`. Raises UsageError for arguments that make no sense.
    """
    gpu, driver = joined(target_gpu), joined(target_driver)
    ids = (ignore,) if isinstance(ignore, str) else tuple(map(str, ignore or ()))
    options = checked(
        Options(quick, expect, gpu, driver, timeout, all_gpus, keras, trials, backend, ids)
    )
    subject = subject_of(None if python is None else os.fspath(python), env or {}, setup, options)
    subject, options = about_script(
        subject, in_project(subject, options), None if script is None else os.fspath(script), run
    )

    def tell(step: str) -> None:
        if isinstance(step, Printed):
            print(step, file=sys.stderr)
        elif progress:
            progress(step)

    return published(examine(subject, options, tell), subject.env)


def explain_log(source: str | os.PathLike[str] | IO[bytes]) -> Report:
    """Say what went wrong, from a file (by path, or open in binary mode). Nothing is run."""
    from .reports.saved import report_of_text

    if isinstance(source, (str, os.PathLike)):
        with open(source, "rb") as file:
            return published(report_of_text(file, os.fspath(source)), {})
    return published(report_of_text(source, "the input"), {})


def read_report(path: str | os.PathLike[str], judge: bool = True) -> Report:
    """Judge a saved report's snapshot again, keeping its trials' results. Or give it as saved.

    A report in Markdown or text has no snapshot, so its findings are quoted.
    """
    from .reports.saved import report_in

    with open(path, "rb") as file:
        return published(report_in(file, os.fspath(path), judge), {})


def compare_reports(
    reports: Mapping[str, model.Report | Path] | Sequence[Path] | Path,
    failures: Mapping[str, str] | None = None,
) -> Comparison:
    """Compare reports or their files by name, or some files, or all those in a folder.

    `failures` says why each machine with no report gave none.
    """
    from .reports.comparison import compare
    from .reports.gathering import files_in, report_or_reason

    given = [reports] if isinstance(reports, (str, os.PathLike)) else reports
    named = given if isinstance(given, Mapping) else {os.fspath(path): path for path in given}
    found: dict[str, model.Report | str] = {}
    for name, source in files_in(named).items():
        read = source if isinstance(source, model.Report) else report_or_reason(source)
        found[name] = read if isinstance(read, str) or read is source else published(read, {})
    readable = {name: read for name, read in found.items() if not isinstance(read, str)}
    reasons = {name: read for name, read in found.items() if isinstance(read, str)}
    if not readable and not failures:
        why = "".join(f". {name}: {reason}" for name, reason in list(reasons.items())[:1])
        raise UsageError(f"there is no report to compare{why}")
    return compare(readable, failures or {}, reasons)


def checked(options: Options) -> Options:
    """These options in their usual spelling, or a UsageError."""
    expect = options.expect.strip().lower().replace("_", "-")
    if expect not in EXPECTATIONS:
        raise UsageError(f"expect must be one of {', '.join(EXPECTATIONS)}: {options.expect!r}")
    backend = options.backend.strip().lower().replace("pytorch", "torch")
    if backend not in ("auto", *BACKENDS, "all"):
        raise UsageError(f"backend must be auto, {', '.join(BACKENDS)} or all: {options.backend!r}")
    if options.timeout is not None and not 0 < options.timeout <= LONGEST_TIMEOUT:
        raise UsageError(f"timeout must be above 0 and at most {LONGEST_TIMEOUT} seconds")
    gpu = None if options.target_gpu is None else checked_gpus(options.target_gpu)
    driver = None if options.target_driver is None else oldest_driver(options.target_driver)
    expect = "gpu-later" if expect == "auto" and (gpu or driver) else expect
    options = options._replace(ignore=_ids_in(",".join(options.ignore), "ignore: "))
    return options._replace(expect=expect, target_gpu=gpu, target_driver=driver, backend=backend)


def in_project(subject: Subject, options: Options) -> Options:
    """With what the project ignores. Reports store that, so no reader's own file bears on one."""
    places: dict[str, str] = {}
    for place, line in project_lines(subject).items():
        for name in _ids_in(line, f"{place}: "):
            places.setdefault(name, place)
    return options._replace(project_ignores=places)


def _ids_in(text: str, where: str) -> tuple[str, ...]:
    if not text.strip():
        return ()
    from .judge.catalog import ids_in

    return tuple(dict.fromkeys(ids_in(text, where)))


def checked_backends(given: Sequence[str]) -> list[str]:
    """For a build, which takes lists of them, in order of priority."""
    words = [word for text in given for word in text.replace(",", " ").split() or [text]]
    names = [checked(Options(backend=word)).backend for word in words]
    if "auto" in names and names[1:]:
        raise UsageError("backend auto cannot be part of a list, so name each one")
    return [*dict.fromkeys(one for n in names for one in (BACKENDS if n == "all" else [n]))]


def joined(targets: object) -> str | None:
    if isinstance(targets, (list, tuple)):
        return ";".join(map(str, targets))
    return None if targets is None else str(targets)


def subject_of(python: str | None, env: Changes, setup: str | None, options: Options) -> Subject:
    for name, value in env.items():
        if not name or "=" in name or "\0" in name + (value or ""):
            raise UsageError(f"{name!r} cannot be set as a variable")
    if setup and options.quick:
        raise UsageError("setup code needs a rehearsal, and quick mode has none")
    return from_this_process(python, setup).relaunched(env)


def about_script(
    subject: Subject, options: Options, script: str | None, run: bool
) -> tuple[Subject, Options]:
    """With `run`, the timeout is the script's, and each other step keeps its own limit."""
    if run and (script is None or options.quick):
        raise UsageError("run needs a script, and cannot be quick")
    if script is None:
        return subject, options
    if subject.setup:
        raise UsageError("a script takes the place of setup code, so give only one of them")
    from .collect.script import with_python_script

    subject = with_python_script(subject, script)
    if not run:
        return subject, options
    seconds = options.deadline(RUN_SECONDS)
    return subject._replace(run_seconds=seconds), options._replace(timeout=None)


def examine(
    subject: Subject,
    options: Options,
    progress: Progress,
    alternatives: Mapping[str, Subject] | None = None,
) -> model.Report:
    """The report with nothing hidden: to act on, never to show.

    `alternatives` are the Subject as it would be with other backends, where that differs.
    """
    Background(lambda: _load_the_judge(subject, options))  # collecting is mostly waiting
    with Children() as children:

        def check(subject: Subject, options: Options) -> model.Report:
            snapshot = collect(subject, options, children, progress)
            if subject.run_seconds:
                snapshot = _with_run(subject, snapshot, children, progress)
            return _judged(subject._replace(session=snapshot.session), snapshot, children, progress)

        main = check(subject, options)
        if options.backend != "all":
            return main
        # One after another, so that there is one CUDA context at a time.
        others = [
            check(
                (alternatives or {}).get(name, subject)._replace(run_seconds=None),
                options._replace(backend=name, trials=False),
            )
            for name in BACKENDS
            if name != main.backend
        ]
    from .fixes.commands import with_choice_spelt
    from .judge.backends import together

    return with_choice_spelt(together(main, others))


def _load_the_judge(subject: Subject, options: Options) -> None:
    for name in ("trials.default", "fixes.commands", "reports.sharing", "render.text"):
        importlib.import_module(f".{name}", __package__)
    from .judge.catalog import records_for

    backend = options.backend if options.backend in BACKENDS else PREFERRED
    records_for(backend, bool(subject.session), bool(subject.script))


def _with_run(
    subject: Subject, snapshot: Snapshot, children: Children, progress: Progress
) -> Snapshot:
    from .collect.whole_run import run_whole
    from .judge.catalog import known_messages

    script, known = snapshot.script, list(known_messages().values())
    run = script and run_whole(subject, script, known, children, progress)
    return snapshot._replace(script=script and script._replace(run=run))


def _judged(
    subject: Subject, snapshot: Snapshot, children: Children, progress: Progress
) -> model.Report:
    from .fixes.commands import with_commands
    from .judge.judging import weigh
    from .trials.default import with_default

    snapshot = with_default(snapshot, subject, children, progress)
    first, options = weigh(snapshot), snapshot.options
    report = with_commands(first.report)
    holds_gpu = subject.session and subject.session.locks and subject.session.locks.holds_gpu
    is_sound = report.status == Status.OK and not report.lowered
    if options.quick or not options.trials or is_sound or holds_gpu:
        return report
    from .trials.verify import Trials

    return Trials(subject, first._replace(report=report), children, progress).run()
