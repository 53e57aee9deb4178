"""Which build of a framework to install. `build` and every package fix ask here."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence

from jaxcheck.model.backends import LABELS
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.requirements import Requirement, parse
from jaxcheck.model.versions import at_least, older
from jaxcheck.records.remedies import build_fix, install, package_fix
from jaxcheck.records.wording import listed

from .case import Case
from .framework import Offer
from .gpus import CUDNN_BEFORE_TURING
from .releases import CURRENT_FROM, MAJORS, wheel_name
from .wheels import before_turing, conda_bounds


def _in_range(case: Case, offer: Offer) -> bool:
    first, end = offer.capabilities
    capabilities = (gpu.capability for gpu in case.judged_gpus)
    return not any(older(c, first) or at_least(c, end) for c in capabilities)


def _keeps_release(case: Case, offer: Offer) -> bool:
    need, version = parse(offer.requirement), case.version or ""
    is_plain = case.framework.keeps_release and re.fullmatch(r"[\d.]+", version)
    return bool(is_plain and need and need.allows(version) and not older(version, offer.first))


def offer_for(case: Case, major: int | None) -> Offer:
    """A CUDA that came after the table is asked for as the newest in it is."""
    offers = [o for o in case.offers if o.cuda == major and not o.only_new]
    newest = (case.offers if case.cuda_majors else case.framework.offers)[0]
    fitting = (offer for offer in offers if _in_range(case, offer))
    return next(iter((*fitting, *offers)), newest._replace(cuda=major))


def _disturbs(case: Case, major: int) -> bool:
    """It would replace the installed release or NVIDIA's packages, or needs a newer Python."""
    offer = offer_for(case, major)
    python = case.python.version if case.python else None
    replaces = older(case.version, offer.first) or any(m < major for m in _cuda_of_wheels(case))
    return older(python, offer.python) or (case.framework.keeps_release and replaces)


def _cuda_of_wheels(case: Case) -> set[int]:
    names = (re.fullmatch(r"nvidia-.*-cu(\d\d)", p.name) for p in case.installed.packages)
    return {int(name[1]) for name in names if name} - {*range(CURRENT_FROM)}


def majors_that_run(case: Case) -> list[int]:
    """The best first. A newer CUDA leads only where it is sure to run and disturbs nothing."""
    fitting = [major for major in case.cuda_majors if case.supports(major)]
    current = [major for major in fitting if major >= CURRENT_FROM]
    is_sure = case.driver_version and any(gpu.capability for gpu in case.judged_gpus)
    newer = [major for major in current[:-1] if is_sure and not _disturbs(case, major)]
    return [*newer, *current[-1:]] or fitting


def sharing_one_cuda(cases: Iterable[Case]) -> tuple[list[Case], list[int]]:
    """Those that one environment can give CUDA, the earlier ones first, and the majors for that.

    It can hold only one major, since their packages of cuDNN write the same files.
    """
    sharing: list[Case] = []
    majors: list[int] = []
    for case in cases:
        own = majors_that_run(case)
        common = [m for m in majors or own if m in own and not clashing(case, sharing, m)]
        if common:
            sharing, majors = [*sharing, case], common
    return sharing, majors


def clashing(case: Case, others: Iterable[Case], major: int) -> list[Case]:
    return [
        other
        for other in others
        if other.backend in offer_for(case, major).clashes
        or case.backend in offer_for(other, major).clashes
    ]


def best_major(case: Case) -> int:
    """Of the current ones, even if none of them runs here."""
    return max(next(iter(majors_that_run(case)), 0), CURRENT_FROM)


def installed_major(case: Case) -> int | None:
    """A pasted text may show it by no more than a version number."""
    if case.build or case.shows_absence or case.installed.build(case.backend):
        return case.build.major if case.build else None
    if case.log.cuda or not case.version:
        return case.log.cuda
    pinned = Requirement(case.backend, (), (("==", case.version),), "")
    return case.framework.cuda_asked_for(pinned)


def major_to_install(case: Case) -> int | None:
    """None: a build for the CPU."""
    if not case.cuda_majors or not (case.build or (case.wants_cuda and not case.host.jetson)):
        return None
    installed = installed_major(case) or 0
    return installed if installed >= CURRENT_FROM else best_major(case)


def requirements(case: Case, offer: Offer, sharing: Sequence[Case] = ()) -> tuple[str, ...]:
    """An installer's arguments. They keep the installed release where that can do the job."""
    framework, version = case.framework, case.version
    name, pin = re.split("(?=[<>=!]|$)", offer.requirement.format(offer.cuda), maxsplit=1)
    followers: Iterable[str] = ()
    if not _keeps_release(case, offer):
        pin = pin or (f">={offer.first}" if version and offer.first else "")
        followers = (line.format(pin if "==" in pin else "") for line in followers_in(case))
    elif offer.cuda and older(framework.newest_known, version):
        pin = f">={framework.newest_known},<={version}"
    else:
        pin = f"=={version}"
    index = [f"--extra-index-url={offer.own_index}"] if offer.own_index else []
    # With one CUDA to a release, that pins its own cuDNN.
    is_free = all(one.framework.keeps_release for one in (case, *sharing))
    is_held = is_free and offer.cuda == CURRENT_FROM and before_turing(case)
    cudnn = [CUDNN_BEFORE_TURING] if is_held else []
    return (name + pin, *index, *offer.beside, *followers, *cudnn)


def followers_in(case: Case) -> list[str]:
    required = case.session.requirements if case.session and case.session.managed else ()
    present = {*required, *(package.name for package in case.installed.packages)}
    return [line for line in case.framework.followers if line.format("") in present]


def install_build(case: Case, summary: str, major: int | None) -> Fix:
    """For a CUDA major or for the CPU, clearing away what would clash with it."""
    framework = case.framework
    if major and case.gpus_are_obsolete:
        return give_up(case)
    if major and needs_legacy_build(case):
        return legacy_build(case)
    if case.wants_cuda and case.on_linux and not case.cuda_majors:
        rest = listed((label for label in LABELS.values() if label != case.label), last="or")
        none = f"PyPI has no CUDA build for {case.host.machine}. For the GPU, use {rest}."
        if major and _keeps_release(case, offer_for(case, None)):
            return Fix(none)
        summary, major = f"{summary} {none}", None
    if case.compiled and case.compiled.installer == "conda":
        *others, compiled = framework.conda
        specs = (f"{compiled}=*=cuda*", *conda_bounds(case, major)) if major else (compiled,)
        return package_fix(case, summary, Action(Do.CONDA, values=(*others, *specs)))
    offer = offer_for(case, major)
    actions = [Action(Do.INSTALL, values=requirements(case, offer))]
    if in_the_way := tuple(framework.in_the_way(case, major)):
        actions.insert(0, Action(Do.UNINSTALL, values=in_the_way))
    return framework.instead(case, offer) or package_fix(case, summary, *actions)


def install_cuda_build(case: Case, summary: str) -> Fix:
    """For the CUDA that is installed, or else for the best."""
    major = major_to_install(case) or CURRENT_FROM
    return undecided(case, summary) or install_build(case, summary, major)


def bring_own_cuda(case: Case) -> Fix:
    summary = f"Install {case.label} together with its own CUDA libraries."
    if (
        case.framework.keeps_release
        or case.shows_absence
        or not installed_major(case)
        or not case.version
    ):
        return install_cuda_build(case, summary)
    return install(case, summary, f"{case.backend}=={case.version}")  # which asks for them


def install_wheel(case: Case, summary: str, wheel: str, bounds: str = "") -> Fix:
    """One of NVIDIA's packages, whose name depends on the CUDA that is installed."""
    major = installed_major(case) or max(_cuda_of_wheels(case), default=None)
    if major is None and case.knows_backend and not case.cuda_majors[1:]:
        major = next(iter(case.cuda_majors), None)
    if major is None:
        return no_command(summary, "which CUDA is installed")
    upgrade = () if bounds or case.shows_absence else ("--upgrade",)  # it may be there already
    return install(case, summary, *upgrade, wheel_name(wheel, major) + bounds)


def undecided(case: Case, summary: str) -> Fix | None:
    """For a pasted text that leaves several builds open."""
    if not case.knows_backend:
        return no_command(summary, "which framework is meant")
    if case.system_bars_gpu:
        return Fix(f"{case.label} has no CUDA build for this system.")
    fitting = [m for m in case.cuda_majors if m >= CURRENT_FROM and case.supports(m)]
    choices = [major for major in fitting if not _disturbs(case, major)]
    if case.shows_absence or installed_major(case) or case.driver_version or not choices[1:]:
        return None
    each = (
        f"{offer_for(case, m).requirement.format(m)} needs driver {MAJORS[m].oldest_driver}"
        for m in choices
    )
    return no_command(f"{summary} {listed(each)}.", "which CUDA this machine runs")


def no_command(summary: str, unknown: str) -> Fix:
    return Fix(f"{summary} The text does not say {unknown}, so run a diagnosis for the command.")


def give_up(case: Case) -> Fix:
    return Fix(f"No current {case.label} supports this GPU. Use a newer one, or the CPU.")


def needs_legacy_build(case: Case) -> bool:
    return any(major < CURRENT_FROM for major in majors_that_run(case))


def legacy_build(case: Case) -> Fix:
    """It needs old versions of everything, so it never goes in place."""
    summary = f"Build an environment with the last {case.label} that this driver runs."
    return build_fix(case, summary)
