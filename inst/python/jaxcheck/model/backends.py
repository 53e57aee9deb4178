"""The frameworks that Keras can run on and jaxcheck can judge, by the names that Keras uses."""

from __future__ import annotations

import re

from .requirements import parse

LABELS = {"jax": "JAX", "tensorflow": "TensorFlow", "torch": "PyTorch"}
BACKENDS = tuple(LABELS)
PREFERRED, KERAS_DEFAULT = "jax", "tensorflow"  # with nothing chosen: jaxcheck's, and Keras's
LOSES_WEIGHTS = ("jax",)  # when fit() runs out of memory

# The packages that provide each one's module.
DISTRIBUTIONS = {
    "jax": "jax",
    "tensorflow": r"tensorflow(-(cpu|gpu|intel|macos|aarch64|cpu-aws|rocm))?|tf-nightly(-cpu)?",
    "torch": "torch",
}

# Finding ids that each framework has its own form of.
MISSING = tuple(f"{name}-missing" for name in BACKENDS)
CPU_ONLY = tuple(f"{name}-cpu-only" for name in BACKENDS)


def backend_in(requirement: str) -> str | None:
    """The framework that a package's name or a requirement stands for."""
    need = parse(requirement)
    matching = (b for b in BACKENDS if need and re.fullmatch(DISTRIBUTIONS[b], need.name))
    return next(matching, None)
