"""Where a package fix goes, and which tool takes it there."""

from __future__ import annotations

from typing import NamedTuple

from jaxcheck.cuda.releases import MAJORS
from jaxcheck.model.snapshot import Snapshot


class Environment(NamedTuple):
    python: str | None = None  # None: unknown, so the commands name none
    prefix: str = ""
    uv: str | None = None  # the program, where it is used rather than pip
    lacks_pip: bool = False
    forced: bool = False  # the system's own, which its installers refuse to change unless made to
    conda: str = "conda"  # or mamba, micromamba
    # With no GPU in sight, conda refuses CUDA builds unless it is told which CUDA will be there.
    assumed_cuda: str | None = None


def environment_of(snapshot: Snapshot) -> Environment:
    python, installed, tools = snapshot.python, snapshot.installation, snapshot.host.tools
    if python is None or (snapshot.log and not snapshot.session):
        return Environment()
    lacks_pip = installed is not None and installed.get("pip") is None
    smi = snapshot.driver.smi if snapshot.driver else None
    blind = snapshot.options.expect == "gpu-later" or not (smi and smi.gpus)
    return Environment(
        python.path,
        python.prefix,
        uv="uv" if "uv" in tools and (python.environment == "uv" or lacks_pip) else None,
        lacks_pip=lacks_pip,
        forced=python.externally_managed,
        conda=next((name for name in ("mamba", "conda", "micromamba") if name in tools), "conda"),
        assumed_cuda=str(max(MAJORS)) if blind else None,
    )
