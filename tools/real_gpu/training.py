"""Runs in a child: trains at the largest batch that check_model() allows, and at one it refuses."""

from __future__ import annotations

import importlib
import json
import os
import sys
from typing import Any

import jaxcheck

from .models import MODELS, train


def _trains(model: Any, batch_size: int) -> bool:
    try:
        train(model, batch_size)
    except Exception as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return False
    return True


def _attempt(model: Any, batch_size: int) -> dict[str, Any]:
    answer = jaxcheck.check_model(model, batch_size, search=False)
    found = {
        "batch_size": batch_size,
        "fits": answer.fits,
        "reason": answer.reason,
        "needed_mib": answer.needed and answer.needed >> 20,
        "limit_mib": answer.limit and answer.limit >> 20,
    }
    if not answer.lower_bound:
        found["trained"] = _trains(model, batch_size)
    if found.get("trained"):
        stats = importlib.import_module("jax").devices()[0].memory_stats()
        found["peak_mib"] = stats["peak_bytes_in_use"] >> 20
    return found


def main(output: str, name: str) -> None:
    if importlib.import_module("jax").default_backend() != "gpu":
        sys.exit("JAX is not on the GPU")  # and the largest batch would fill the host's RAM
    model = MODELS[name]()
    largest = jaxcheck.check_model(model).largest_batch
    for size in (largest, 2 * largest) if largest else (32,):
        found = _attempt(model, size)
        with open(output, "a", encoding="utf-8") as file:
            file.write(json.dumps(found) + "\n")
        if not found.get("trained"):  # the model has lost its weights
            break
    sys.stderr.flush()
    os._exit(0)  # CUDA's teardown can be slow
