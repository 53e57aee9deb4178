"""The frameworks that jaxcheck can judge."""

from __future__ import annotations

from jaxcheck.cuda.case import Case, Framework
from jaxcheck.model.kinds import Device
from jaxcheck.model.snapshot import Snapshot

from .jax import builds as jax
from .jax import installs as jax_installs
from .jax import tables as jax_tables
from .jax.reservation import memory_share
from .tensorflow import builds as tensorflow
from .tensorflow import installs as tensorflow_installs
from .tensorflow import tables as tensorflow_tables
from .torch import builds as torch
from .torch import installs as torch_installs
from .torch import tables as torch_tables

JAX = Framework(
    name="jax",
    package_of=jax.package_of,
    binaries="jaxlib",
    needs_of=jax.needs_of,
    majors=(13, 12, 11),
    best_major=jax_installs.best_major,
    requirements=jax_installs.requirements,
    install=jax_installs.install_jax,
    fallback=lambda case: (
        Device.NONE if "cuda" in case.value("JAX_PLATFORMS").split(",") else Device.CPU
    ),
    vendors=jax_tables.OTHER_VENDORS,
    memory_share=memory_share,
    cuda_asked_for=jax.cuda_asked_for,
    requirement_for=jax.requirement_for,
)
TENSORFLOW = Framework(
    name="tensorflow",
    package_of=tensorflow.package_of,
    binaries=None,
    needs_of=tensorflow.needs_of,
    majors=(tensorflow_tables.CUDA_MAJOR,),
    best_major=lambda _: tensorflow_tables.CUDA_MAJOR,
    requirements=tensorflow_installs.requirements,
    install=tensorflow_installs.install_tensorflow,
    fallback=lambda _: Device.CPU,
    vendors=tensorflow_tables.OTHER_VENDORS,
    memory_share=lambda case: 0 if tensorflow.grows(case) else None,
    cuda_asked_for=tensorflow.cuda_asked_for,
    requirement_for=tensorflow.requirement_for,
    has_cuda_for_arm=False,
)
TORCH = Framework(
    name="torch",
    package_of=torch.package_of,
    binaries=None,
    needs_of=torch.needs_of,
    majors=(13, 12, 11),
    best_major=torch_installs.best_major,
    requirements=torch_installs.requirements,
    install=torch_installs.install_torch,
    fallback=lambda case: (
        Device.NONE if torch.device_for_keras(case).startswith("cuda") else Device.CPU
    ),
    vendors=torch_tables.OTHER_VENDORS,
    memory_share=lambda _: 0,
    cuda_asked_for=torch.cuda_asked_for,
    requirement_for=torch.requirement_for,
    named_gpu=torch.named_gpu,
)
FRAMEWORKS = {framework.name: framework for framework in (JAX, TENSORFLOW, TORCH)}


def case_of(snapshot: Snapshot) -> Case:
    """The facts, read for the framework that the report is about."""
    return Case(snapshot, FRAMEWORKS[snapshot.backend])
