"""check_model() as R calls it, through reticulate in the session."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

from jaxcheck.model.errors import UsageError
from jaxcheck.model.progress import Progress

from .check import check_model
from .samples import Layout
from .wording import rows

_FIELDS = (
    "fits", "reason", "needed", "limit", "largest_batch", "weights", "optimizer", "working",
    "lower_bound", "margin", "batch_size", "device", "backend",
)  # fmt: skip


def layout(shape: list[int], dtype: str) -> Layout:
    return Layout(tuple(shape), dtype, converted=True)


def answer(
    model: Any, batch_size: int | None, x: Any, y: Any, search: bool, progress: Progress | None
) -> str:
    """JSON, since older reticulate turns a Python integer above 2^31 into -1."""
    try:
        result = check_model(model, batch_size, x, y, search=search, progress=progress)
    except UsageError as error:
        return json.dumps({"usage": str(error)})
    fields = {name: getattr(result, name) for name in _FIELDS}
    fields["remedies"] = [asdict(remedy) for remedy in result.remedies]
    return json.dumps({"fields": fields, "rows": [row._asdict() for row in rows(result, True)]})
