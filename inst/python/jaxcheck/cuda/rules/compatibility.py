"""Does the installed CUDA support this driver and this GPU?"""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda import gpus, releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import give_up, install_build, legacy_build, needs_legacy_build
from jaxcheck.cuda.drivers import driver_fix, driver_limits, unfit_driver
from jaxcheck.cuda.needs import Needs, Packaging
from jaxcheck.cuda.releases import driver_is_too_old
from jaxcheck.cuda.signatures import NEW_ARCHITECTURE, NO_KERNEL, OF_CUDNN, SLOW_TO_COMPILE
from jaxcheck.cuda.wheels import holders_of, upgrade_wheels, uses_wheels
from jaxcheck.model.fix import Fix
from jaxcheck.model.kinds import Device, Outcome, Route, Severity, Stage
from jaxcheck.model.snapshot import Gpu
from jaxcheck.model.steps import FROM_BACKEND, ON_DEVICE, RUNNING, Step
from jaxcheck.model.versions import at_least, older, release, shorten
from jaxcheck.records.hypothesis import About, Hypothesis, propose, rule
from jaxcheck.records.remedies import install, longer_wait, variable_fix
from jaxcheck.records.wording import capitalised, listed

_OF_THIS_BUILD = ("cudnn-wrong-cuda", "wheels-overwritten")


def _this(gpu: Gpu) -> str:
    return f"the {gpu.name}" if gpu.is_target else "this GPU"


def _named(gpu: Gpu) -> str:
    return f"The {gpu.name} has compute capability {gpu.capability}"


def toolkit_parts(case: Case) -> dict[str, tuple[str, str]]:
    """The parts that are numbered as CUDA is, by wheel name: a label and the version."""
    build, compiler = case.build, case.snapshot.compiler
    if build is None:
        return {}
    parts = {}
    for wheel, stem in {"cuda-nvcc": "", "cublas": "cublas", "cuda-runtime": "cudart"}.items():
        name, library = case.wheel(f"nvidia-{wheel}"), case.library(stem)
        file = library.loaded if library else None
        if not stem and compiler:
            # A stray compiler in front of a sound one is a finding of its own.
            file = compiler.own or compiler.ptxas
        version = case.installed.version(name)
        if not stem and not build.compiles:
            continue
        if version and (library is None or library.through in ("", Route.ENVIRONMENT)):
            parts[name] = (name, version)
        elif file and file.version:
            parts[name] = (file.path, file.version)
    return parts


@rule(Stage.DRIVER, for_gpu=True)
def target_driver_has_the_gpu(case: Case) -> Iterator[Hypothesis]:
    version = case.options.target_driver
    named = {gpus.generation_of(g.capability): g.name for g in case.target_gpus or case.judged_gpus}
    for generation, name in named.items() if case.wants_cuda and not case.gpus_are_obsolete else ():
        # Only the oldest of several drivers is known, and it may be for another of the GPUs.
        sure = generation and (len(named) == 1 or generation.is_dropped_by(version))
        found = generation and unfit_driver(case, f"the {name}", generation, version, True)
        if found and sure:
            yield found


@rule(Stage.DRIVER, for_gpu=True)
def driver_runs_this_cuda(case: Case) -> Iterator[Hypothesis]:
    build = case.gpu_build
    if build is None or (build.major > 11 and case.gpus_are_obsolete and case.judged_gpus):
        return  # the GPU is too old for such a driver, which has a rule of its own
    needs = releases.MAJORS.get(build.major)
    floor = needs.oldest_driver if needs else None
    # A forward-compatibility library runs a newer CUDA than its kernel module would.
    library = case.version_loaded("cuda")
    answered = case.driver.init and case.driver.init.cuda_version
    needed = f" to {floor} or later" if floor else ""
    fixes = [driver_fix(case, f"Upgrade the NVIDIA driver{needed}.", floor)]
    other = None
    if build.major > 12 and case.supports(12):
        other = install_build(
            case, f"Switch to {case.label}'s CUDA 12 build, which this driver runs.", 12
        )
    elif needs_legacy_build(case):
        other = legacy_build(case)
    if other:
        fixes = [other] if needs and not case.suits_gpus(build.major) else [other, *fixes]
    for driver in case.drivers:
        too_old = driver_is_too_old(driver.version, build.major)
        if not driver.is_target and answered:
            too_old = older(driver.cuda, str(build.major))
        elif not driver.is_target and floor and at_least(library, floor):
            too_old = False
        if not too_old:
            continue
        ceiling = f" runs CUDA up to {driver.cuda}" if driver.cuda else " is older"
        yield propose(
            "driver-too-old",
            f"The {'target ' * driver.is_target}driver is too old for CUDA {build.major}",
            f"{case.label} here is built for CUDA "
            f"{build.major}{f', which needs driver {floor} or later' if floor else ''}.",
            f"Driver {driver.version}{ceiling}.",
            *fixes,
            breaks=RUNNING,
            device=Device.NONE if build.raises_on_old_driver else case.fallback,
            about=About(target=driver.is_target),
            # The other build that it is told to install brings other libraries.
            hides=_OF_THIS_BUILD if build.kind == Packaging.WHEELS and other else (),
        )


@rule(Stage.DRIVER, for_gpu=True)
def driver_reads_cuda11_code(case: Case) -> Iterator[Hypothesis]:
    build, compiler = case.gpu_build, case.snapshot.compiler
    ptxas = compiler.ptxas if compiler else None
    of_cuda11 = case.major == 11 and ptxas and release(ptxas.version)[:1] == (11,)
    if build and ptxas and of_cuda11 and older(case.driver_cuda, shorten(ptxas.version)):
        fix = "Upgrade the driver, or add --xla_gpu_force_compilation_parallelism=1 to XLA_FLAGS."
        yield propose(
            "driver-behind-compiler",
            "The driver may not load what this CUDA compiler makes",
            f"{ptxas.path} is CUDA {shorten(ptxas.version)}; the driver runs CUDA up to "
            f"{case.driver_cuda}.",
            'Old JAX releases can then fail with "no kernel image is available".',
            Fix(" ".join((fix, *driver_limits(case)))),
            severity=Severity.NOTE,
            breaks=ON_DEVICE,
            hint=NO_KERNEL,
        )


def _oldest_capability(build: Needs, cuda: releases.Major) -> str:
    oldest = min(build.architectures, key=release, default=None)
    return oldest or build.oldest_capability or cuda.oldest_capability


@rule(Stage.DRIVER, for_gpu=True)
def build_has_code_for_the_gpu(case: Case) -> Iterator[Hypothesis]:
    build = case.gpu_build
    for gpu in case.judged_gpus:
        if build is None or build.has_machine_code(gpu.capability):
            continue
        # The driver's compiler is meant for GPUs that came after the PTX was made.
        by_ptx = build.ptx is not None and at_least(gpu.capability, build.ptx)
        by_ptx &= not (build.ptx_fails_from and at_least(gpu.capability, build.ptx_fails_from))
        if all(older(gpu.capability, a) for a in build.architectures):
            continue  # too old, which has a rule of its own
        effect = "It starts on the GPU all the same, and its first computation fails."
        if by_ptx:
            effect = "The driver must compile the code first, which can take half an hour."
        major = max(release(gpus.FIRST_CUDA.get(gpu.capability or "", "12"))[0], 12)
        fixes = [install_build(case, f"Install a {case.label} that can run on it.", major)]
        if by_ptx:
            wait = "Let the first run take its time: the driver keeps the result."
            fixes = [Fix(f"{wait} Or take another backend.")]
            if case.failure and case.failure.outcome == Outcome.TIMEOUT:
                fixes.append(longer_wait(case))
        yield propose(
            "gpu-code-missing",
            f"This {case.label} has no code for {_this(gpu)}",
            f"{_named(gpu)}. {case.label} {case.version} was built for "
            f"{listed(build.architectures, 9)}.",
            effect,
            *fixes,
            severity=Severity.WARNING if by_ptx else Severity.ERROR,
            breaks=FROM_BACKEND,
            hint=SLOW_TO_COMPILE if by_ptx else NEW_ARCHITECTURE,
            hides=() if by_ptx else ("gpu-too-new",),
            about=About(target=gpu.is_target),
        )


@rule(Stage.DRIVER, for_gpu=True)
def gpu_is_not_too_old(case: Case) -> Iterator[Hypothesis]:
    build = case.gpu_build
    needs = releases.MAJORS.get(build.major) if build else None
    if build is None or needs is None:
        return
    oldest = _oldest_capability(build, needs)
    cudnn_version, last = case.version_loaded("cudnn"), gpus.LAST_CUDNN_BEFORE_TURING
    for gpu in case.judged_gpus:
        about = About(target=gpu.is_target)
        if older(gpu.capability, oldest):
            fix = give_up(case)
            if (build.major > 12 or build.links_libraries) and case.suits_gpus(12):
                summary = f"Switch to a CUDA 12 build of {case.label} that supports it."
                fix = install_build(case, summary, 12)
            newer = [other for other in case.gpus if at_least(other.capability, oldest)]
            if newer and not gpu.is_target and case.host.slurm != "job":
                fix = variable_fix(
                    case, "CUDA_VISIBLE_DEVICES", newer[0].uuid, f"Use the {newer[0].name}."
                )
            evidence = f"{_named(gpu)}. {case.label} for CUDA {build.major} needs {oldest} or more."
            what = f"this {case.label}" if build.architectures else f"CUDA {build.major}"
            title = f"{capitalised(_this(gpu))} is too old for {what}"
            yield propose("gpu-too-old", title, evidence, fix, breaks=RUNNING, about=about)
        elif older(gpu.capability, "7.5") and older(last, shorten(cudnn_version, 3)):
            summary = "Go back to the last cuDNN that is known to work."
            yield propose(
                "cudnn-too-new-for-gpu",
                f"This cuDNN has probably dropped support for {_this(gpu)}",
                f"{_named(gpu)}. Users report that cuDNN after {last} needs 7.5; this is "
                f"{shorten(cudnn_version)}.",
                install(case, summary, f"nvidia-cudnn-cu12=={last}.*"),
                severity=Severity.WARNING,
                breaks=(Step.CONVOLUTION,),
                hint=OF_CUDNN,
                about=about,
            )


@rule(Stage.DRIVER, for_gpu=True)
def gpu_is_not_too_new(case: Case) -> Iterator[Hypothesis]:
    build = case.gpu_build
    for gpu in case.judged_gpus:
        first = gpus.FIRST_CUDA.get(gpu.capability or "")
        if build is None or first is None:
            continue
        # Only the compiler must know the very model. The libraries serve its whole family.
        family = min(first, "12.8", key=release)
        behind = {
            name: part
            for name, part in toolkit_parts(case).items()
            if older(part[1], first if "nvcc" in name else family)
            and ("nvcc" in name or at_least(family, "12"))
        }
        other_major = build.major < release(first)[0]
        old_build = at_least(gpu.capability, gpus.BLACKWELL) and build.blackwell_from
        if not (behind or other_major or old_build):
            continue
        evidence = [f"{_named(gpu)}, and needs CUDA {first} or later."]
        evidence += [f"{label} is CUDA {shorten(version)}." for label, version in behind.values()]
        evidence += dict.fromkeys(line for name in behind for line in holders_of(case, name))
        if old_build:
            evidence.append(
                f"{case.label} has kernels for it from {build.blackwell_from}; this is "
                f"{case.lib_version}."
            )
        evidence.append(
            f"{case.label} does not check this: it starts, then fails when it compiles or computes."
        )
        fixes = upgrade_wheels(case, *_raised(case, first, family))
        pinned = build.kind == Packaging.WHEELS  # to the releases that it was built with
        if other_major or old_build or pinned or not uses_wheels(case):
            major = max(release(first)[0], build.major, 12)
            fixes = (
                install_build(
                    case, f"Install a {case.label} that supports it, with its own CUDA.", major
                ),
            )
        yield propose(
            "gpu-too-new",
            f"{capitalised(_this(gpu))} is newer than the installed "
            f"CUDA{'' if behind or other_major else ' plugin'}",
            *evidence,
            *fixes,
            severity=Severity.ERROR if behind or other_major else Severity.WARNING,
            breaks=RUNNING,
            hint=NEW_ARCHITECTURE,
            hides=("wheel-too-old", "ptxas-unfit") if behind or other_major else (),
            about=About(target=gpu.is_target),
        )


def _raised(case: Case, first: str, family: str) -> list[str]:
    """NVIDIA's wheels link to each other, so they move together."""
    same_numbering = ("cublas", "cuda-runtime", "cuda-cupti", "cuda-nvrtc", "nvjitlink")
    floors = {"nvidia-cuda-nvcc": first, **{f"nvidia-{name}": family for name in same_numbering}}
    floors.update(releases.BLACKWELL_FLOORS)
    named = {case.wheel(wheel): floor for wheel, floor in floors.items()}
    return [f"{name}>={v}" for name, v in named.items() if older(case.installed.version(name), v)]


def supported_range(case: Case) -> str | None:
    """The machines that this installation will run on."""
    build = case.build
    needs = releases.MAJORS.get(build.major) if build else None
    if build is None or needs is None:
        return None
    versions = [shorten(version) for _, version in toolkit_parts(case).values()]
    toolkit = min(versions, key=release, default=None)
    known = [c for c, first in gpus.FIRST_CUDA.items() if at_least(toolkit, first)]
    if build.blackwell_from:
        known = [c for c in known if older(c, gpus.BLACKWELL)]
    if not build.ptx:
        known = [c for c in known if build.has_machine_code(c)]
    cudnn = case.installed.version("nvidia-cudnn-cu12")
    dropped = older(gpus.LAST_CUDNN_BEFORE_TURING, shorten(cudnn, 3))
    ends = [
        "7.5" if dropped else _oldest_capability(build, needs),
        *sorted(known, key=release)[-1:],
    ]
    named = [f"{c} ({gpus.EXAMPLES[c]})" if c in gpus.EXAMPLES else c for c in ends]
    return (
        f"driver {needs.oldest_driver} or later, and a GPU of compute capability "
        f"{listed(named, last='to')}" + " or more" * (len(ends) == 1)
    )
