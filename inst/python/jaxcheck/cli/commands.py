"""What each command does."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence

from jaxcheck.api import (
    Report,
    about_script,
    checked,
    checked_backends,
    compare_reports,
    examine,
    explain_log,
    in_project,
    joined,
    published,
    subject_of,
)
from jaxcheck.judge.catalog import explain_finding
from jaxcheck.model import report as model
from jaxcheck.model.errors import UsageError
from jaxcheck.model.options import Options
from jaxcheck.model.subject import Changes, Subject
from jaxcheck.system.children import exit_on_signals

from . import terminal
from .arguments import CLEAN, FINDINGS


def run(given: argparse.Namespace) -> int:
    exit_on_signals()
    if given.command == "compare":
        return _compare(given)
    if given.command == "build":
        given.backend, *given.other_backends = checked_backends(given.backend or ["auto"])
    in_r = _is_about_r(given)
    if given.command == "fix" and in_r:
        return _exit_status([_from_r(given).status], given.error_on)
    if given.command in ("build", "fix"):
        from . import changing

        subject, options = _question(given, None if in_r else given.script)
        if in_r:  # R reads the script, and the environment is built from here
            snapshot = _from_r(given, quick=True).snapshot
            subject = subject._replace(script=snapshot.script)
            options = options._replace(backend=snapshot.backend)
        status = getattr(changing, given.command)(given, subject, options)
        return _exit_status([status], given.error_on)
    if given.command == "explain" and _is_finding_id(given.what):
        explanation = explain_finding(given.what)
        print(json.dumps({"explanation": explanation}) if given.format == "json" else explanation)
        return CLEAN
    if given.command == "explain":
        report = explain_log(sys.stdin.buffer if given.what == "-" else given.what)
    elif in_r:
        report = Report(*_from_r(given))
    else:
        subject, options = _question(given, given.script)
        with terminal.StatusLine(sys.stderr) as progress:
            report = published(examine(subject, options, progress), subject.env)
    if given.format == "text":
        from jaxcheck.render import text

        print(text.render(report, terminal.style_for(sys.stdout, given.verbose)))
    else:
        print(getattr(report, f"to_{given.format}")())
    if given.command == "pin":
        from .changing import pin

        pin(given, report)
    return _exit_status([report.status], given.error_on)


def _exit_status(statuses: Sequence[str], error_on: str) -> int:
    failing = {"error": {"error"}, "warning": {"error", "warning"}, "never": set()}[error_on]
    return FINDINGS if failing & set(statuses) else CLEAN


def _is_finding_id(what: str) -> bool:
    return what != "-" and not os.path.lexists(what) and not set(what) & set("./\\")


def _compare(given: argparse.Namespace) -> int:
    from jaxcheck.render.comparison import render
    from jaxcheck.reports.comparison import NO_REPORT

    if len(given.reports) < 2 and not os.path.isdir(given.reports[0]):
        raise UsageError("compare needs a folder, or at least two reports")
    comparison = compare_reports(given.reports)
    print(render(comparison, given.format, given.verbose))
    statuses = ["error" if g.status in NO_REPORT else g.status for g in comparison.groups]
    return _exit_status(statuses, given.error_on)


def _is_about_r(given: argparse.Namespace) -> bool:
    if given.command == "explain" or given.script is None or given.setup:
        return False
    from jaxcheck.collect.script import is_in_r

    return is_in_r(os.path.expanduser(given.script))


def _from_r(given: argparse.Namespace, quick: bool = False) -> model.Report:
    from .through_r import report_from_r

    options = _options(given)
    return report_from_r(given, options._replace(quick=quick or options.quick), _changes(given))


def _options(given: argparse.Namespace) -> Options:
    targets = joined(given.target_gpu), joined(given.target_driver)
    rest = given.timeout, given.all_gpus, given.keras, given.trials, given.backend
    return checked(Options(given.quick, given.expect, *targets, *rest, tuple(given.ignore)))


def _changes(given: argparse.Namespace) -> Changes:
    pairs = (entry.partition("=") for entry in given.env)
    return {name: value if equals else None for name, equals, value in pairs}


def _question(given: argparse.Namespace, script: str | None) -> tuple[Subject, Options]:
    options = _options(given)
    subject = subject_of(given.python, _changes(given), given.setup, options)
    return about_script(subject, in_project(subject, options), script, given.run)
