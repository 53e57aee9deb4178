"""PyTorch's record."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import followers_in
from jaxcheck.cuda.framework import Framework, Offer
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device

from . import allocator, builds, tables

_RAISE = "Raise the fraction that your code gives set_per_process_memory_fraction()."


def _in_the_way(case: Case, major: int | None) -> list[str]:
    """To an installer, 2.13.0+cpu is as good as 2.13.0. And two CUDAs share some folders."""
    old = case.build.major if case.build else None
    shared = ("cudnn", "nccl", "nvshmem", "cusparselt") if major not in (None, old) else ()
    twins = filter(case.installed.get, (f"nvidia-{name}-cu{old}" for name in shared))
    followers = (line.format("") for line in followers_in(case))
    return ["torch", *followers, *twins] if case.package else []


def _through_keras3(case: Case, offer: Offer) -> Fix | None:
    """keras3 has pointed uv at the CPU builds, whatever version is asked for."""
    session = case.session
    by_keras3 = session and session.keras3 and session.managed and "torch" in session.requirements
    if by_keras3 and case.package and not case.build and not offer.own_index:
        return select_backend(case, "torch", "Tell keras3 that there will be a GPU.", gpu=True)[0]
    return None


def _fallback(case: Case) -> Device:
    return Device.NONE if builds.device_for_keras(case).startswith("cuda") else Device.CPU


TORCH = Framework(
    name="torch",
    causes=("causes",),
    sign=r"-packages[/\\]torch[/\\]|^\W*torch[ =]+\d|_TORCH_|PYTORCH_|PyTorch|\btorch[.:](?!:)",
    variables="PYTORCH_|KERAS_TORCH",
    out_of_memory="OutOfMemoryError|PyTorch|CUDA error: out of memory",
    package_of=lambda installation: installation.get("torch"),
    needs_of=builds.needs_of,
    offers=tables.OFFERS,
    cuda_asked_for=builds.cuda_asked_for,
    conda=("pytorch",),
    in_the_way=_in_the_way,
    vendors=tables.OTHER_VENDORS,
    memory_share=lambda _: 0,
    raise_share=lambda *_: [Fix(_RAISE)],
    keeps_release=False,
    followers=("torchvision", "torchaudio{}"),  # which no longer says which torch it needs
    instead=_through_keras3,
    fallback=_fallback,
    named_gpu=builds.named_gpu,
    unjudged=allocator.unjudged,
    needs_avx=False,  # it picks its instructions as it runs
    uses_apple_gpu=True,
    has_r_namesake=True,
)
