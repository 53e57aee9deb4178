"""The `jaxcheck` command."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Sequence

from jaxcheck.model.errors import InstallError, UsageError
from jaxcheck.model.quoting import printable

from . import arguments
from .arguments import FINDINGS, INTERRUPTED, MISUSE


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        given = arguments.parse(sys.argv[1:] if argv is None else argv)
        from .commands import run  # only now, so that --help and --version are quick

        status = run(given)
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return INTERRUPTED
    except InstallError as error:
        from jaxcheck.envs.dialogue import wrapped

        print(*wrapped(error.args), sep="\n", file=sys.stderr)
        return FINDINGS
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return MISUSE
    except Exception as error:
        known = isinstance(error, (UsageError, OSError))
        message = str(error) if known else f"internal error: {type(error).__name__}: {error}"
        print(f"jaxcheck: {printable(message)}", file=sys.stderr)
        return MISUSE
