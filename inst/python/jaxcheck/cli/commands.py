"""What each command does."""

from __future__ import annotations

import argparse
import json
import os
import sys
from collections.abc import Sequence

from jaxcheck.api import (
    checked,
    compare_reports,
    examine,
    explain_log,
    joined,
    published,
    subject_of,
)
from jaxcheck.judge.catalog import explain_finding
from jaxcheck.model.errors import UsageError
from jaxcheck.model.options import Options
from jaxcheck.model.subject import Subject
from jaxcheck.system.children import exit_on_signals

from . import terminal
from .arguments import CLEAN, FINDINGS


def run(given: argparse.Namespace) -> int:
    exit_on_signals()
    if given.command == "compare":
        return _compare(given)
    if given.command in ("build", "fix"):
        from . import changing

        status = getattr(changing, given.command)(given, *_question(given))
        return _exit_status([status], given.error_on)
    if given.command == "explain" and _is_finding_id(given.what):
        explanation = explain_finding(given.what)
        print(json.dumps({"explanation": explanation}) if given.format == "json" else explanation)
        return CLEAN
    if given.command == "explain":
        report = explain_log(sys.stdin.buffer if given.what == "-" else given.what)
    else:
        subject, options = _question(given)
        with terminal.StatusLine(sys.stderr) as progress:
            report = published(examine(subject, options, progress), subject.env)
    if given.format == "text":
        from jaxcheck.render import text

        print(text.render(report, terminal.style_for(sys.stdout, given.verbose)))
    else:
        print(getattr(report, f"to_{given.format}")())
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


def _question(given: argparse.Namespace) -> tuple[Subject, Options]:
    targets = joined(given.target_gpu), joined(given.target_driver)
    rest = given.timeout, given.all_gpus, given.keras, given.trials, given.backend
    options = checked(Options(given.quick, given.expect, *targets, *rest))
    pairs = (entry.partition("=") for entry in given.env)
    env = {name: value if equals else None for name, equals, value in pairs}
    return subject_of(given.python, env, given.setup, options), options
