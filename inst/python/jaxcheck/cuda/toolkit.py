"""The GPUs that the installed parts of CUDA can serve."""

from __future__ import annotations

from jaxcheck.cuda import releases
from jaxcheck.model.kinds import Route
from jaxcheck.model.versions import at_least, older, release, shorten

from .case import Case
from .gpus import BLACKWELL, EXAMPLES, FIRST_CUDA, LAST_CUDNN_BEFORE_TURING, TURING
from .needs import Needs
from .releases import CURRENT_FROM, MAJORS

Parts = dict[str, tuple[str, str]]  # by wheel name: a label and the version


def _parts(case: Case) -> Parts:
    """Those that are numbered as CUDA is."""
    build, compiler = case.build, case.snapshot.compiler
    parts = {}
    for wheel, stem in {"cuda-nvcc": "", "cublas": "cublas", "cuda-runtime": "cudart"}.items():
        if build is None or not (stem or build.compiles):
            continue
        name, library = case.wheel(f"nvidia-{wheel}"), case.library(stem)
        file = library.loaded if library else None
        if not stem and compiler:
            # A stray compiler in front of a sound one is a finding of its own.
            file = compiler.own or compiler.ptxas
        version = case.installed.version(name)
        if version and (library is None or library.through in (Route.NONE, Route.ENVIRONMENT)):
            parts[name] = (name, version)
        elif file and file.version:
            parts[name] = (file.path, file.version)
    return parts


def _family(cuda: str) -> str:
    """Only the compiler must know the very model of GPU. The libraries serve its whole family."""
    return min(cuda, FIRST_CUDA[BLACKWELL], key=release)


def parts_behind(case: Case, cuda: str) -> Parts:
    """Of what a GPU needs that came with this CUDA."""
    libraries = _family(cuda) if at_least(cuda, str(CURRENT_FROM)) else None
    parts = _parts(case).items()
    return {name: p for name, p in parts if older(p[1], cuda if "nvcc" in name else libraries)}


def raised_wheels(case: Case, cuda: str) -> list[str]:
    """NVIDIA's wheels link to each other, so they move together."""
    same_numbering = ("cublas", "cuda-runtime", "cuda-cupti", "cuda-nvrtc", "nvjitlink")
    floors = {"nvidia-cuda-nvcc": cuda, **{f"nvidia-{n}": _family(cuda) for n in same_numbering}}
    named = {case.wheel(wheel): v for wheel, v in {**floors, **releases.BLACKWELL_FLOORS}.items()}
    return [f"{name}>={v}" for name, v in named.items() if older(case.installed.version(name), v)]


def oldest_capability(build: Needs) -> str:
    oldest = min(build.architectures, key=release, default=None)
    return oldest or build.oldest_capability or MAJORS[build.major].oldest_capability


def supported_range(case: Case) -> str | None:
    """The machines that this installation will run on."""
    build = case.build
    if build is None or build.major not in MAJORS:
        return None
    toolkit = min((shorten(v) for _, v in _parts(case).values()), key=release, default=None)
    known = [capability for capability, first in FIRST_CUDA.items() if at_least(toolkit, first)]
    if build.blackwell_from:
        known = [c for c in known if older(c, BLACKWELL)]
    if not build.ptx:
        known = [c for c in known if build.has_machine_code(c)]
    cudnn = shorten(case.installed.version(case.wheel("nvidia-cudnn")), 3)
    oldest = TURING if older(LAST_CUDNN_BEFORE_TURING, cudnn) else oldest_capability(build)
    ends = [max(oldest, oldest_capability(build), key=release), *sorted(known, key=release)[-1:]]
    first, *last = (f"{c} ({EXAMPLES[c]})" if c in EXAMPLES else c for c in ends)
    gpus = f"{first} to {last[0]}" if last else f"{first} or more"
    driver = MAJORS[build.major].oldest_driver
    return f"driver {driver} or later, and a GPU of compute capability {gpus}"
