"""Is there one CUDA plugin, in step with jaxlib, with the wheels that it asks for?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import best_major, install_build
from jaxcheck.cuda.library_effects import MISSING_LIBRARIES, known_libraries
from jaxcheck.cuda.needs import Packaging
from jaxcheck.cuda.wheels import uses_wheels
from jaxcheck.frameworks.jax.builds import plugin_major, plugin_packages
from jaxcheck.frameworks.jax.signatures import OF_PLUGIN, OF_TWO_PLUGINS
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import requirements_of
from jaxcheck.model.steps import FROM_BACKEND, LOADING_OR_RUNNING, Step
from jaxcheck.model.versions import at_least, compare, older, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import install
from jaxcheck.records.wording import listed


@rule(Stage.PACKAGES, for_gpu=True)
def has_cuda_support(case: Case) -> Iterator[Hypothesis]:
    jaxlib = case.installed.get("jaxlib")
    if not (case.wants_cuda and case.on_linux and jaxlib and case.installed.complete) or case.build:
        return
    major = best_major(case)
    evidence = [f"jaxlib {jaxlib.version} has no CUDA plugin beside it."]
    if jaxlib.conda_build:
        evidence = [f"conda chose the build {jaxlib.conda_build} of jaxlib {jaxlib.version}."]
    if case.driver_version and case.supports(major):
        evidence.append(f"Driver {case.driver_version} can run the CUDA {major} build.")
    yield propose(
        "jax-cpu-only",
        "This JAX is the CPU-only build",
        *evidence,
        install_build(case, "Install JAX's CUDA build. It brings its own CUDA libraries.", major),
        breaks=(Step.BACKEND,),
        device=case.fallback,
    )


def _jax_asks_for_this_pair(case: Case, plugin: str, major: int) -> bool:
    """jax[cuda12] 0.4.35 itself installs jaxlib 0.4.34 beside plugin 0.4.35."""
    jax = case.installed.get("jax")
    needs = requirements_of(jax, case.python, "Linux", f"cuda{major}") if jax else []
    pair = [need for need in needs if need.name in ("jaxlib", plugin)]
    pinned = any(
        need.name == "jaxlib" and need.specifier == f"=={case.lib_version}" for need in pair
    )
    return (
        pinned
        and all(need.allows(case.installed.version(need.name) or "") for need in pair)
        and not at_least(case.lib_version, "0.5.3")
    )


@rule(Stage.PACKAGES, for_gpu=True)
def plugin_fits_jaxlib(case: Case) -> Iterator[Hypothesis]:
    if case.build and case.lib_version and case.build.kind == Packaging.PLUGIN:
        for major in case.build.majors:
            yield from _mismatch(case, major, case.lib_version)


@rule(Stage.PACKAGES)
def no_plugin_is_newer(case: Case) -> Iterator[Hypothesis]:
    """On the CPU only a newer plugin does harm, and only sometimes."""
    if not case.wants_gpu:
        yield from plugin_fits_jaxlib.apply(case)


def _mismatch(case: Case, major: int, jaxlib: str) -> Iterator[Hypothesis]:
    names = [f"jax-cuda{major}-{part}" for part in ("plugin", "pjrt")]
    versions = {name: case.installed.version(name) for name in names}
    if all(version and compare(version, jaxlib) == 0 for version in versions.values()):
        return
    if len(set(versions.values())) == 1 and _jax_asks_for_this_pair(case, names[0], major):
        return
    if not case.installed.complete and all(
        v is None or compare(v, jaxlib) == 0 for v in versions.values()
    ):
        return
    newer = any(older(jaxlib, version) for version in versions.values())
    if not case.wants_cuda and not newer:
        return
    pins = [f"{names[0]}{'[with-cuda]' if uses_wheels(case) else ''}", names[1]]
    yield propose(
        "plugin-mismatch",
        "JAX's CUDA plugin does not match jaxlib"
        if all(versions.values())
        else "Half of JAX's CUDA plugin is missing",
        f"jaxlib is {jaxlib}. Both halves of the plugin must have that version.",
        *(f"{name} is {version or 'not installed'}." for name, version in versions.items()),
        install(
            case,
            "Install the plugin that belongs to this jaxlib.",
            *(f"{pin}=={jaxlib}" for pin in pins),
        ),
        severity=Severity.ERROR if case.wants_cuda else Severity.NOTE,
        breaks=LOADING_OR_RUNNING,
        device=Device.NONE if all(versions.values()) else case.fallback,
        hint=OF_PLUGIN,
        hides=("wheel-too-old", *MISSING_LIBRARIES),
    )


@rule(Stage.PACKAGES, for_gpu=True)
def only_one_plugin(case: Case) -> Iterator[Hypothesis]:
    plugins = plugin_packages(case.installed)
    majors = sorted({plugin_major(package) for package in plugins})
    if len(majors) < 2 or not case.gpu_build:
        return
    keep = next(
        (m for m in reversed(majors) if m not in releases.MAJORS or case.supports(m)), majors[0]
    )
    misfits = ("driver-too-old", "gpu-too-old", "cudnn-wrong-cuda", "ptxas-unfit")
    yield propose(
        "plugins-conflict",
        f"The plugins for {listed(f'CUDA {major}' for major in majors)} are both installed",
        f"Installed: {listed((f'{p.name} {p.version}' for p in plugins), 6)}.",
        "Which one starts varies from run to run, and their cuDNN packages overwrite each other.",
        install_build(case, f"Keep CUDA {keep} alone.", keep),
        severity=Severity.WARNING if keep == majors[-1] else Severity.ERROR,
        # One lucky rehearsal proves nothing here, so no step's success refutes this.
        breaks=(*FROM_BACKEND, Step.NEVER_REHEARSED),
        hint=OF_TWO_PLUGINS,
        hides=(*misfits, *MISSING_LIBRARIES, "plugin-mismatch", "wheels-overwritten"),
    )


@rule(Stage.PACKAGES, for_gpu=True)
def no_bad_combination(case: Case) -> Iterator[Hypothesis]:
    """The releases that JAX's plugin itself refuses or warns about, in _check_cuda_versions()."""
    versions = {c.stem: lib.loaded.version for lib, c in known_libraries(case) if lib.loaded}
    cudnn, cublas = versions.get("cudnn"), versions.get("cublas")
    several = len(case.gpus) > 1 and older(cudnn, "9.10.1") and at_least(cublas, "12.9")
    if at_least(case.lib_version, "0.6.2") and (several or shorten(cudnn, 3) == "9.10.0"):
        why = (
            "with cuBLAS 12.9 or later it multiplies wrongly on several GPUs"
            if several
            else "it broke compatibility with earlier releases"
        )
        fix = install(
            case,
            "Move to a later cuDNN.",
            f"{case.wheel('nvidia-cudnn')}>=9.10.2,<10",
        )
        yield propose(
            "known-bad-library",
            f"JAX refuses cuDNN {shorten(cudnn, 3)}",
            f"JAX's plugin does not start with it, because {why}.",
            fix,
            breaks=(Step.BACKEND,),
            device=case.fallback,
        )
    affected = [
        g for g in case.judged_gpus if at_least(g.capability, "10") and older(g.capability, "12")
    ]
    if affected and at_least(cublas, "12.8") and older(cublas, "13.2"):
        fix = (
            install(case, "Move to cuBLAS 13.2.", "nvidia-cublas>=13.2")
            if case.major >= 13
            else install_build(case, "Move to JAX's CUDA 13 build, which needs driver 580.", 13)
        )
        yield propose(
            "known-bad-library",
            f"cuBLAS {shorten(cublas)} can corrupt results on the {affected[0].name}",
            "JAX warns of this for cuBLAS 12.8 to 13.1, when work runs on several streams at once.",
            fix,
            severity=Severity.WARNING,
        )
