"""The command line: its options, its one file and its exit status."""

from __future__ import annotations

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path

from jaxcheck.model.backends import BACKENDS
from jaxcheck.system.children import Children, exit_on_signals

from .cases import CASES, NAMES
from .origin import origin_of
from .record import Run, dumps
from .table import HEADING, complaints, row, summary

LONGEST_SECONDS = 450  # which leaves half a minute of the eight to end children and to save
AGREED, DISAGREED, NOTHING_RAN, INTERRUPTED = 0, 1, 2, 130


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description="Compares jaxcheck with what really happens on this machine's GPU, for each "
        "framework of the Python that runs it. It takes under eight minutes, and writes one file."
    )
    add = parser.add_argument
    add("--output", type=Path, default=Path("gpu-run.json"), help="a new file (%(default)s)")
    add("--backend", action="append", choices=BACKENDS, help="only this one; may be repeated")
    add(
        "--case",
        action="append",
        choices=NAMES,
        metavar="NAME",
        help=f"likewise: {' '.join(NAMES)}",
    )
    add("--seconds", type=float, default=LONGEST_SECONDS, help="a limit below %(default)s")
    add("--all-mine", action="store_true", help="take most of the memory even if the GPU is in use")
    return parser


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    if sys.platform != "linux":
        parser.error("this runs only on Linux, WSL2 included")
    if not 0 < options.seconds <= LONGEST_SECONDS:
        parser.error(f"--seconds must be above 0 and at most {LONGEST_SECONDS}")
    return _run(parser, options)


def _run(parser: argparse.ArgumentParser, options: argparse.Namespace) -> int:
    import resource  # these need Linux

    from .anonymity import anonymous, identity_of
    from .running import Runner, is_installed
    from .workplace import clean_subject

    backends = [name for name in options.backend or BACKENDS if is_installed(name)]
    cases = [case for case in CASES if case.name in (options.case or NAMES)]
    plan = [(case, name) for case in cases for name in case.backends if name in backends]
    if not backends:
        parser.error(f"{sys.executable} has none of: {', '.join(options.backend or BACKENDS)}")
    if not plan:
        parser.error(f"no such case is for {' or '.join(backends)}")
    try:
        options.output.touch(exist_ok=False)
    except OSError as error:
        parser.error(
            f"cannot create {options.output}: {error.strerror}. Name another with --output"
        )
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # a crash would leave a dump
    exit_on_signals()
    runner, interrupted = Runner(plan, options.seconds, options.all_mine), False
    with Children() as children:
        tempfile.tempdir = scratch = children.scratch
        identity = identity_of(os.environ, scratch)

        def save() -> Run:
            run = anonymous(runner.run._replace(origin=origin_of(runner.run)), identity)
            options.output.write_text(dumps(run), encoding="utf-8")
            return run

        try:
            save()
            print(HEADING, flush=True)
            for place in runner.go(clean_subject(os.environ, scratch), children):
                run = save()  # each time, for SIGKILL gives no notice
                if place is not None:
                    print(row(run, run.outcomes[place]), flush=True)
        except KeyboardInterrupt:
            interrupted = True
        finally:
            for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
                signal.signal(number, signal.SIG_IGN)
            run = save()
    found = list(complaints(run))
    print(f"\n{summary(run, found)}\nWrote {options.output}. docs/real-gpu.md says what it holds.")
    if interrupted:
        return INTERRUPTED
    if found:
        return DISAGREED
    return AGREED if any(outcome.state == "ran" for outcome in run.outcomes) else NOTHING_RAN
