"""Starts a module of the probe in another Python."""

from __future__ import annotations

import itertools
import json
import os
import re
from typing import Any

from .files import read_bytes

CORE = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
VERSION_MARK = "jaxcheck-probe-python"

# Valid in any Python, so that one too old for the probe still says its version. The package is
# loaded by file: its parent may be another environment's site-packages, which must stay unseen.
_BOOTSTRAP = f"""\
import sys
print("{VERSION_MARK} %d.%d.%d" % sys.version_info[:3]); sys.stdout.flush()
if sys.version_info < (3, 8): sys.exit()
sys.path[:] = [entry for entry in sys.path if entry]
import importlib, types
package = sys.modules["jaxcheck"] = types.ModuleType("jaxcheck")
package.__path__ = [sys.argv[1]]
name, arguments, sys.argv = sys.argv[2], sys.argv[3:], [""]
importlib.import_module("jaxcheck.probe." + name).main(*arguments)
"""

_NOT_WORTH_KEEPING = re.compile(rf'{VERSION_MARK}|    |  File "| ?\d{{1,2}}: ')
_numbers = itertools.count()


def probe_arguments(module: str, *arguments: str) -> list[str]:
    return ["-c", _BOOTSTRAP, CORE, module, *arguments]


def new_file(scratch: str, name: str) -> str:
    return os.path.join(scratch, f"{next(_numbers)}-{name}")


def read_answer(path: str) -> Any:
    """What a probe wrote, or None."""
    try:
        return json.loads(read_bytes(path, 1 << 24) or b"")
    except ValueError:
        return None


def tail(output: str, lines: int = 60, width: int = 600) -> str:
    """Both ends of a child's output, less the probe's own line and any traceback's frames."""
    kept = [
        line[:width]
        for line in output.splitlines()
        if line.strip() and not _NOT_WORTH_KEEPING.match(line)
    ]
    half = lines // 2
    return "\n".join(kept if len(kept) <= lines else [*kept[:half], "...", *kept[-half:]])
