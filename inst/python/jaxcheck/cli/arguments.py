"""The command line's grammar."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from typing import NoReturn

from jaxcheck.model import __version__
from jaxcheck.model.errors import UsageError

CLEAN, FINDINGS, MISUSE, INTERRUPTED = 0, 1, 2, 130
COMMANDS = ("diagnose", "build", "fix", "pin", "explain", "compare")
_CHECKED = "the interpreter or environment to check (default: this one)"
_BASE = "the interpreter to make it from (default: the best that is here, or that uv can get)"
_BACKEND = """the framework to check (default: the one that Keras has been given, else the one that
is installed, JAX first)"""
_BACKENDS = """what to build it for; may be a list, or repeated, and the first has priority for the
GPU (default: the one that Keras has been given, else JAX)"""
_EPILOG = """\
other commands:
  jaxcheck build FOLDER    make a Python environment for this GPU, and check it
  jaxcheck fix [--install] diagnose, then correct your own files, and with --install the packages
  jaxcheck pin             diagnose, and if all is well record the versions in jaxcheck-pin.json
  jaxcheck explain WHAT    explain a log, a report, - for standard input, or a finding id
  jaxcheck compare A B...  group reports, or a folder of them, by cause

exit status: 0 clean, 1 findings at or above --error-on, 2 misuse or a failure of jaxcheck"""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message} (see {self.prog} --help)")


def parse(argv: Sequence[str]) -> argparse.Namespace:
    command, rest = (argv[0], argv[1:]) if argv and argv[0] in COMMANDS else ("diagnose", argv)
    parser = _Parser(
        prog="jaxcheck" if command == "diagnose" else f"jaxcheck {command}",
        description="Say where Keras, JAX, TensorFlow or PyTorch will run, and why not on the GPU.",
        epilog=_EPILOG if command == "diagnose" else None,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.set_defaults(command=command)
    if command == "explain":
        parser.add_argument("what", metavar="LOG|REPORT|FINDING-ID|-")
    elif command == "compare":
        parser.add_argument("reports", nargs="+", metavar="REPORT|FOLDER")
    else:
        _add_diagnosis_options(parser, command == "build")
    add = parser.add_argument
    parser.set_defaults(run=False)
    if command in ("diagnose", "pin"):
        add("--run", action="store_true", help="also run all of the script, for 600 s or --timeout")
    if command == "build":
        _add_build_options(parser)
    elif command == "fix":
        add(
            "--install",
            action="store_true",
            help="also change packages; for a failed import, try versions in a copy first",
        )
    else:
        formats = ("text", "json", "markdown", *(["html"] if command != "compare" else []))
        add("--format", type=str.lower, choices=formats, default="text")
    if command in ("build", "fix"):
        add("--yes", "-y", action="store_true", help="go ahead without asking")
    add(
        "--error-on",
        type=str.lower,
        choices=("error", "warning", "never"),
        default="error",
        help="the findings that give exit status 1 (default: error)",
    )
    add(
        "--verbose",
        "-v",
        action="store_true",
        help="print the whole report, not only what to do first",
    )
    add("--version", action="version", version=f"jaxcheck {__version__}")
    return parser.parse_args(rest)


def _add_build_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", metavar="FOLDER", help="a new or empty folder")
    add(
        "--with",
        dest="extras",
        action="append",
        default=[],
        metavar="PACKAGE",
        help="install this too, such as keras-hub; may be repeated",
    )
    add("--pin", metavar="FILE", help="give it the Python and the packages of this pin file")
    add("--dry-run", action="store_true", help="print the commands, and use no network")
    add(
        "--renviron",
        action=argparse.BooleanOptionalAction,
        help="add the line that makes R use it to .Renviron (default: ask; with --yes, do not)",
    )


def _add_diagnosis_options(parser: argparse.ArgumentParser, builds: bool) -> None:
    add = parser.add_argument
    add("--script", metavar="FILE", help="answer for this .py, .ipynb, .R, .Rmd or .qmd file")
    add("--python", metavar="PATH", help=_BASE if builds else _CHECKED)
    add(
        "--backend",
        action="append" if builds else "store",
        default=None if builds else "auto",
        metavar="auto|jax|tensorflow|torch|all",
        help=_BACKENDS if builds else _BACKEND,
    )
    add("--quick", action="store_true", help="read files only; run no framework and no CUDA")
    add(
        "--expect",
        default="auto",
        metavar="auto|gpu|cpu|gpu-later",
        help="where it should run; gpu-later is for image builds and login nodes",
    )
    add(
        "--target-gpu",
        action="append",
        metavar="NAME|CAPABILITY",
        help='judge for this GPU, such as "RTX 5080" or 8.0; may be a list, or repeated',
    )
    add(
        "--target-driver",
        action="append",
        metavar="VERSION",
        help="judge for this driver, such as 535",
    )
    add("--timeout", type=float, metavar="SECONDS", help="how long each step may take")
    add("--all-gpus", action="store_true", help="compute on every GPU, not only the first")
    add("--no-keras", dest="keras", action="store_false", help="leave Keras out")
    add("--no-trials", dest="trials", action="store_false", help="do not try the fixes")
    add(
        "--env",
        action="append",
        default=[],
        metavar="NAME[=VALUE]",
        help="check with this variable set, or with no value unset; may be repeated",
    )
    add(
        "--ignore",
        action="append",
        default=[],
        metavar="ID",
        help="accept this finding, so that it is only a note; may be a list, or repeated, and adds "
        "to the project's .jaxcheck-ignore",
    )
    add("--setup", metavar="CODE", help="Python code to run before the framework's import")
