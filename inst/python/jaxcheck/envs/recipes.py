"""What a new environment should hold, for this driver, GPU and backend. Nothing here does I/O."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import majors_that_run, offer_for, requirements
from jaxcheck.cuda.drivers import driver_limits
from jaxcheck.cuda.framework import Offer
from jaxcheck.cuda.releases import CURRENT_FROM
from jaxcheck.frameworks.keras.tables import KERAS_WITHOUT_MASKS
from jaxcheck.frameworks.table import case_of
from jaxcheck.frameworks.tensorflow.tables import UNUSABLE_TEXT
from jaxcheck.model.backends import KERAS_DEFAULT, LABELS, backend_in
from jaxcheck.model.requirements import parse
from jaxcheck.model.versions import older
from jaxcheck.r.tables import FIRST_FOR_NUMPY_2, FIRST_FOR_PYTHON, KERAS3_NEEDS
from jaxcheck.records.wording import listed

# The best first. JAX's newest releases need 3.12, and TensorFlow is slow to take up a new one.
GOOD_PYTHONS, FALLBACK_PYTHONS = ("3.12", "3.13", "3.11"), ("3.14", "3.10")
NEED_TENSORFLOW = ("keras-hub", "keras-nlp", "tensorflow-text", "tf-keras")


class Recipe(NamedTuple):
    requirements: tuple[str, ...]  # the lines of a requirements file
    major: int | None = None  # of CUDA
    as_tested: bool = False  # else the newest releases
    from_pin: bool = False  # every package is named, with its version

    @property
    def names(self) -> list[str]:
        return [need.name for need in map(parse, self.requirements) if need]

    @property
    def has_own_index(self) -> bool:
        return any(line.startswith("-") for line in self.requirements)


def can_use_cuda(case: Case) -> bool:
    return bool(case.cuda_majors) and not case.host.jetson


def _offers(case: Case) -> list[Offer]:
    if case.wants_cuda and can_use_cuda(case):
        return [offer_for(case, major) for major in majors_that_run(case)]
    best, *others = (offer for offer in case.offers if offer.cuda is None)
    return [best, *others] if best.own_index else [best]  # that index may be out of reach


def recipes(case: Case, extras: Sequence[str] = ()) -> list[Recipe]:
    """The best first. None, where no build runs on this driver and GPU."""
    others = (*_companions(case, extras), *_avoided(case, extras), *extras)
    newest = [Recipe((*requirements(case, o), *others), o.cuda) for o in _offers(case)]
    return [recipe._replace(as_tested=tested) for recipe in newest for tested in (False, True)]


def _companions(case: Case, extras: Sequence[str]) -> tuple[str, ...]:
    """What keras3 would ask for. It reads data with TensorFlow, whatever the backend."""
    if not case.options.keras:
        return ()
    if KERAS_DEFAULT in (case.backend, *map(backend_in, extras)):
        return "keras>=3", *KERAS3_NEEDS
    for_data = case_of(case.snapshot._replace(backend=KERAS_DEFAULT))
    offer = next(offer for offer in for_data.offers if offer.cuda is None)
    return "keras>=3", *KERAS3_NEEDS, offer.requirement.partition(">")[0]


def _avoided(case: Case, extras: Sequence[str]) -> tuple[str, ...]:
    """Releases that resolve, and then cannot be imported."""
    avoided = (
        ["numpy<2"] if case.session and older(case.session.reticulate, FIRST_FOR_NUMPY_2) else []
    )
    if "keras-hub" in Recipe(tuple(extras)).names:
        avoided += [f"keras!={KERAS_WITHOUT_MASKS}", "keras-hub>0.19.0"]
        avoided += [f"tensorflow-text!={UNUSABLE_TEXT}"] if case.host.system != "Windows" else []
    return tuple(avoided)


def python_versions(case: Case) -> tuple[str, ...]:
    """Those that this reticulate can start, and that the old builds have packages for."""
    reticulate = case.session.reticulate if case.session else None
    limits = [python for python, first in FIRST_FOR_PYTHON if older(reticulate, first)]
    intel_mac = case.host.system == "Darwin" and not case.host.apple_silicon
    is_legacy = any(offer.cuda and offer.cuda < CURRENT_FROM for offer in _offers(case))
    if intel_mac or is_legacy or older(reticulate, FIRST_FOR_NUMPY_2):
        limits.append("3.13")
    versions = (*GOOD_PYTHONS, *FALLBACK_PYTHONS)
    return tuple(v for v in versions if all(older(v, limit) for limit in limits))


def _hardware(case: Case) -> str:
    gpus = listed(dict.fromkeys(gpu.name for gpu in case.judged_gpus)) or "an NVIDIA GPU"
    drivers = listed(driver.version for driver in case.drivers if driver.version)
    return f"{gpus}, driver {drivers}" if drivers else gpus


def purpose(case: Case, recipe: Recipe) -> str:
    if recipe.from_pin:
        return f"{case.label}, as it was pinned"
    if recipe.major:
        old = ", the last that this driver runs" if recipe.major < CURRENT_FROM else ""
        return f"{case.label} with CUDA {recipe.major}{old} (for {_hardware(case)})"
    if case.host.apple_silicon and case.framework.uses_apple_gpu:
        return f"{case.label} for this Mac's GPU"
    if case.wants_gpu:
        system = case.host.machine if case.on_linux else case.host.system
        system = "a Jetson" if case.host.jetson else system
        return f"{case.label} for the CPU, as PyPI's cannot use the GPU on {system}"
    unseen = " (no NVIDIA GPU is in sight)" if case.options.expect == "auto" else ""
    return f"{case.label} for the CPU{unseen}"


def for_the_administrator(case: Case) -> list[str]:
    """Nothing, unless a newer driver would bring a current build."""
    floor = releases.MAJORS[CURRENT_FROM].oldest_driver
    old = [d.version for d in case.drivers if releases.driver_is_too_old(d.version, CURRENT_FROM)]
    if not old or not case.suits_gpus(CURRENT_FROM):
        return []
    return [
        "Only an administrator can upgrade the driver. You could send them this:",
        f"    Could you upgrade the NVIDIA driver from {old[0]} to {floor} or later?",
        f"    Current releases of {case.label} need that, for CUDA {CURRENT_FROM}.",
        *(f"    {limit}" for limit in driver_limits(case)),
        "    No CUDA toolkit is needed: the Python packages bring their own.",
    ]


def why_none(case: Case, instead: Sequence[str]) -> str:
    """`instead` are the backends that do have a build for this machine."""
    others = listed((LABELS[name] for name in instead), last="or")
    verdict = f"No {case.label} that Keras 3 can use runs on {_hardware(case)}."
    return verdict + (f" An old {others} does." if instead else "")
