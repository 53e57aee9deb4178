"""Find out where Keras will run, and why not on the GPU.

The probe imports this package inside the user's Python, which may be 3.8, so everything here
loads on first use.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING, Any

from .model import __version__ as __version__

if TYPE_CHECKING:
    from .api import Report, compare_reports, diagnose, explain_log, read_report
    from .judge.catalog import explain_finding
    from .model.errors import UsageError
    from .model_size.check import ModelCheck, check_model

__all__ = [
    "ModelCheck",
    "Report",
    "UsageError",
    "check_model",
    "compare_reports",
    "diagnose",
    "explain_finding",
    "explain_log",
    "read_report",
]

_HOMES = {
    **dict.fromkeys(("Report", "diagnose", "explain_log", "read_report"), ".api"),
    "compare_reports": ".api",
    **dict.fromkeys(("ModelCheck", "check_model"), ".model_size.check"),
    "UsageError": ".model.errors",
    "explain_finding": ".judge.catalog",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxcheck' has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
