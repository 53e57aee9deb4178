"""TensorFlow's record."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.framework import Framework
from jaxcheck.model.fix import Fix
from jaxcheck.model.requirements import Requirement
from jaxcheck.model.variables import GROWTH
from jaxcheck.model.versions import at_least, older

from . import builds, tables

_RAISE = "Raise the memory_limit that your code gives set_logical_device_configuration()."


def _in_the_way(case: Case, _: int | None) -> list[str]:
    """Its builds share a folder, so all must go, and one return."""
    present = [other.name for other in builds.distributions(case.installed)]
    return [] if present == ["tensorflow"] else present


def _refuses(case: Case, need: Requirement, version: str) -> bool:
    if need.name == "protobuf":
        return older(version, need.floor) and at_least(case.version, tables.CHECKS_PROTOBUF_FROM)
    return need.name == "numpy" and at_least(version, "2") and need.allows("1.26.4")


TENSORFLOW = Framework(
    name="tensorflow",
    causes=("causes",),
    sign=r"(?i)tensorflow|cudart_stub\.cc",
    variables="TF_|XLA_FLAGS",
    out_of_memory="ResourceExhaustedError|OOM when allocating|Dst tensor",
    package_of=builds.package_of,
    needs_of=builds.needs_of,
    offers=tables.OFFERS,
    cuda_asked_for=builds.cuda_asked_for,
    conda=("tensorflow",),
    in_the_way=_in_the_way,
    vendors=tables.OTHER_VENDORS,
    memory_share=lambda case: 0 if builds.grows(case) else None,
    raise_share=lambda *_: [Fix(_RAISE)],
    imports=("numpy", "protobuf", "ml-dtypes"),
    refuses=_refuses,
    followers=("tensorflow-text", "tf-keras"),
    on_demand=(GROWTH, "true"),
    options=("XLA_FLAGS", "TF_XLA_FLAGS"),
)
