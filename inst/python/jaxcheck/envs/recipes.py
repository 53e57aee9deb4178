"""What a new environment should hold, for this driver, GPU and backends. Nothing here does I/O."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import NamedTuple

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import (
    clashing,
    majors_that_run,
    offer_for,
    requirements,
    sharing_one_cuda,
)
from jaxcheck.cuda.drivers import driver_limits
from jaxcheck.cuda.framework import Offer
from jaxcheck.cuda.releases import CURRENT_FROM
from jaxcheck.frameworks.keras.tables import KERAS_NEEDS_NUMPY_2_FROM, KERAS_WITHOUT_MASKS
from jaxcheck.frameworks.table import case_of
from jaxcheck.frameworks.tensorflow.tables import NEEDS_NUMPY_2_FROM, UNUSABLE_TEXT
from jaxcheck.model.backends import KERAS_DEFAULT, LABELS, backend_in
from jaxcheck.model.requirements import parse
from jaxcheck.model.versions import older
from jaxcheck.r.tables import FIRST_FOR_NUMPY_2, FIRST_FOR_PYTHON, KERAS3_NEEDS
from jaxcheck.records.wording import listed

# The best first. JAX's newest releases need 3.12, and TensorFlow is slow to take up a new one.
GOOD_PYTHONS, FALLBACK_PYTHONS = ("3.12", "3.13", "3.11"), ("3.14", "3.10")
NEED_TENSORFLOW = ("keras-hub", "keras-nlp", "tensorflow-text", "tf-keras")
NUMPY_1 = "numpy<2"


class Recipe(NamedTuple):
    requirements: tuple[str, ...]  # the lines of a requirements file
    major: int | None = None  # of CUDA
    as_tested: bool = False  # else the newest releases
    from_pin: bool = False  # every package is named, with its version
    backends: tuple[str, ...] = ()  # the first has priority
    without_cuda: tuple[str, ...] = ()  # of those

    @property
    def names(self) -> list[str]:
        return [need.name for need in map(parse, self.requirements) if need]

    @property
    def has_own_index(self) -> bool:
        return any(line.startswith("-") for line in self.requirements)


def can_use_cuda(case: Case) -> bool:
    return bool(case.cuda_majors) and not case.host.jetson


def _for_cpu(case: Case) -> list[Offer]:
    best, *others = (offer for offer in case.offers if offer.cuda is None)
    return [best, *others] if best.own_index else [best]  # that index may be out of reach


def recipes(case: Case, extras: Sequence[str] = (), others: Sequence[str] = ()) -> list[Recipe]:
    """The best first. All of them give CUDA to the same backends: this one, then the `others`.

    None, where no build of a lone backend runs on this driver and GPU.
    """
    backends = tuple(dict.fromkeys((case.backend, *others)))
    cases = [case_of(case.snapshot, name) for name in backends]
    able = [one for one in cases if one.wants_cuda and can_use_cuda(one)]
    sharing, majors = sharing_one_cuda(able)
    # Beside CUDA, PyPI's torch is no stand-in for the CPU's: it brings a cuDNN of its own.
    choices = [
        tuple(offer_for(one, major) if one in sharing else _for_cpu(one)[0] for one in cases)
        for major in majors
    ]
    if not majors and (cases[1:] or not able):
        choices = list(itertools.product(*map(_for_cpu, cases)))
    rest = (*_companions(case, (*backends, *extras)), *_avoided(case, extras), *extras)
    without_cuda = tuple(one.backend for one in cases if one not in sharing)
    found = []
    for major, offers in itertools.zip_longest(majors, choices):
        own = (line for pair in zip(cases, offers) for line in requirements(*pair, sharing))
        lines = _suited_to_numpy((*dict.fromkeys(own), *rest))
        found += [Recipe(lines, major, old, False, backends, without_cuda) for old in (False, True)]
    return found


def _companions(case: Case, wanted: Sequence[str]) -> tuple[str, ...]:
    """What keras3 would ask for. It reads data with TensorFlow, whatever the backend."""
    if not case.options.keras:
        return ()
    if KERAS_DEFAULT in map(backend_in, wanted):
        return "keras>=3", *KERAS3_NEEDS
    offer = _for_cpu(case_of(case.snapshot, KERAS_DEFAULT))[0]
    return "keras>=3", *KERAS3_NEEDS, offer.requirement.partition(">")[0]


def _avoided(case: Case, extras: Sequence[str]) -> tuple[str, ...]:
    """Releases that resolve, and then cannot be imported."""
    is_old = case.session and older(case.session.reticulate, FIRST_FOR_NUMPY_2)
    avoided = [NUMPY_1] if is_old else []
    if "keras-hub" in Recipe(tuple(extras)).names:
        avoided += [f"keras!={KERAS_WITHOUT_MASKS}", "keras-hub>0.19.0"]
        avoided += [f"tensorflow-text!={UNUSABLE_TEXT}"] if case.host.system != "Windows" else []
    return tuple(avoided)


def _suited_to_numpy(lines: tuple[str, ...]) -> tuple[str, ...]:
    """These need NumPy 2 from some release on, and do not say so."""
    limits = {"keras": KERAS_NEEDS_NUMPY_2_FROM}
    limits |= dict.fromkeys(("tensorflow", "tensorflow-cpu"), NEEDS_NUMPY_2_FROM)
    names = Recipe(lines).names if NUMPY_1 in lines else []
    if set(names) & set(NEED_TENSORFLOW):
        names.append("tensorflow")
    return *lines, *(f"{name}<{limit}" for name, limit in limits.items() if name in names)


def python_versions(case: Case, recipe: Recipe) -> tuple[str, ...]:
    """Those that this reticulate can start, and that the old builds have packages for."""
    reticulate = case.session.reticulate if case.session else None
    limits = [python for python, first in FIRST_FOR_PYTHON if older(reticulate, first)]
    intel_mac = case.host.system == "Darwin" and not case.host.apple_silicon
    is_legacy = recipe.major and recipe.major < CURRENT_FROM
    if intel_mac or is_legacy or older(reticulate, FIRST_FOR_NUMPY_2):
        limits.append("3.13")
    versions = (*GOOD_PYTHONS, *FALLBACK_PYTHONS)
    return tuple(v for v in versions if all(older(v, limit) for limit in limits))


def _hardware(case: Case) -> str:
    gpus = listed(dict.fromkeys(gpu.name for gpu in case.judged_gpus)) or "an NVIDIA GPU"
    drivers = listed(driver.version for driver in case.drivers if driver.version)
    return f"{gpus}, driver {drivers}" if drivers else gpus


def purpose(case: Case, recipe: Recipe) -> str:
    """Where each backend is to run, and if not on the GPU, why."""
    cases = [case_of(case.snapshot, name) for name in recipe.backends]
    if recipe.from_pin:
        return f"{listed(one.label for one in cases)}, as pinned"
    sharing = [one for one in cases if one.backend not in recipe.without_cuda]
    groups: dict[str, list[str]] = {}
    for one in cases:
        groups.setdefault(_made_for(one, sharing, recipe.major), []).append(one.label)
    return ". ".join(f"{listed(labels)} {made_for}" for made_for, labels in groups.items())


def _made_for(case: Case, sharing: Sequence[Case], major: int | None) -> str:
    if major and case in sharing:
        old = ", the last that this driver runs" if major < CURRENT_FROM else ""
        return f"with CUDA {major}{old} (for {_hardware(case)})"
    if case.host.apple_silicon and case.framework.uses_apple_gpu:
        return "for this Mac's GPU"
    if not case.wants_gpu:
        why = " (no NVIDIA GPU is in sight)" if case.options.expect == "auto" else ""
        return f"for the CPU{why}"
    if not (case.wants_cuda and can_use_cuda(case)):
        system = case.host.machine if case.on_linux else case.host.system
        system = "a Jetson" if case.host.jetson else system
        return f"for the CPU, as PyPI's cannot use the GPU on {system}"
    if not (own := majors_that_run(case)):
        return f"for the CPU, as no CUDA build that Keras 3 can use runs on {_hardware(case)}"
    rivals = listed(one.label for one in clashing(case, sharing, own[-1]) or sharing)
    return (
        f"for the CPU, as it needs other NVIDIA packages than {rivals}. To give it the GPU "
        "instead, name it first"
    )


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
