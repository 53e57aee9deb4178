"""The frameworks that jaxcheck can judge."""

from __future__ import annotations

import re

from jaxcheck.cuda.case import Case
from jaxcheck.model.snapshot import Snapshot

from .jax.framework import JAX
from .tensorflow.framework import TENSORFLOW
from .torch.framework import TORCH

FRAMEWORKS = {framework.name: framework for framework in (JAX, TENSORFLOW, TORCH)}


def case_of(snapshot: Snapshot, backend: str | None = None) -> Case:
    """The facts, read for that framework, or else for the one that the report is about."""
    snapshot = snapshot._replace(backend=backend) if backend else snapshot
    return Case(snapshot, FRAMEWORKS[snapshot.backend])


def is_read_by(name: str, backend: str) -> bool:
    """Whether the variable is that framework's, or everyone's."""
    readers = [f.name for f in FRAMEWORKS.values() if re.match(f.variables, name)]
    return backend in readers or not readers
