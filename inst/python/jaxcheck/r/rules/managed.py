"""The environment that reticulate builds with uv, from the session's requirements."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda import releases
from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import (
    best_major,
    install_build,
    legacy_build,
    major_to_install,
    majors_that_run,
    offer_for,
    requirements,
)
from jaxcheck.cuda.drivers import driver_fix
from jaxcheck.model.backends import CPU_ONLY, backend_in
from jaxcheck.model.kinds import Device, Discovery, Stage
from jaxcheck.model.opening import Opening
from jaxcheck.model.requirements import parse
from jaxcheck.model.snapshot import Session
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least
from jaxcheck.r.tables import KERAS3_SELECTS_FROM
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import build_fix, r_fix, requiring, use_python
from jaxcheck.records.wording import listed


def _asked_for(case: Case, session: Session) -> list[str]:
    return [line for line in session.requirements if backend_in(line) == case.backend]


@rule(Stage.SESSION)
def environment_is_built(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    if session is None or session.discovery != Discovery.NOT_BUILT:
        return
    named = f', backend = "{case.backend}"' * (case.options.backend == case.backend)
    lines, asked = [f"jaxcheck::diagnose(install = TRUE{named})"], _asked_for(case, session)
    if not asked:
        lines[:0] = requiring(requirements(case, offer_for(case, major_to_install(case))))
    evidence = [
        "reticulate will build it at first use, from: "
        f"{listed(session.requirements, 20) or 'nothing'}."
    ]
    evidence += [f"{case.label} is not among these."] * (not asked)
    yield propose(
        "managed-env-not-built",
        "The Python environment is not built yet",
        *evidence,
        f"Nothing was downloaded, so {case.label} could not be tried.",
        r_fix(case, "Build it now, and check it. This downloads up to a few GB.", *lines),
        build_fix(case, "Build one of your own, which stays as it is."),
        *(
            use_python(case, path, f"Use {path}, which has {case.label} already.")
            for path in session.others_with.get(case.backend, ())[:1]
        ),
        device=Device.UNKNOWN if asked else Device.NONE,
    )


@rule(Stage.SESSION, for_gpu=True)
def requirements_fit_the_gpu(case: Case) -> Iterator[Hypothesis]:
    session = case.session
    lines = _asked_for(case, session) if session and session.managed else []
    if not (session and lines and case.wants_cuda and case.on_linux):
        return
    majors = map(case.framework.cuda_asked_for, filter(None, map(parse, lines)))
    major, best = max(filter(None, majors), default=None), best_major(case)
    asked = listed(lines)
    if major is None:
        evidence = [f"The requirements hold {asked}."]
        fix = install_build(case, "Ask for the CUDA build.", best)
        of_keras3 = {"jax[cpu]", "tensorflow-cpu"} & (set(lines) - set(session.own_requirements))
        if at_least(session.keras3, KERAS3_SELECTS_FROM) and of_keras3:
            evidence.append(
                "keras3 asks for that when it sees no GPU, as during `docker build` or on a login "
                "node."
            )
            evidence.append(
                "On a machine with a GPU it asks for another environment, and downloads that one."
            )
            fix = r_fix(
                case,
                "Tell keras3 that there will be a GPU.",
                *Opening(backend=case.backend, gpu=True).lines(),
            )
        title = f"The environment is set up for the CPU-only {case.label}"
        yield propose(
            "managed-env-cpu-only",
            title,
            *evidence,
            fix,
            breaks=(Step.BACKEND,),
            device=Device.CPU,
            hides=(*CPU_ONLY, "library-missing"),
        )
    elif (
        session.discovery == Discovery.NOT_BUILT
        and major in releases.MAJORS
        and not case.supports(major)
    ):
        needs = releases.MAJORS[major]
        gpus = listed(f"{gpu.name} (capability {gpu.capability})" for gpu in case.judged_gpus)
        fix = driver_fix(
            case, f"Upgrade the NVIDIA driver, or use a GPU that {case.label} supports."
        )
        if case.supports(best):
            fix = install_build(case, f"Ask for the CUDA {best} build.", best)
        elif majors_that_run(case):
            fix = legacy_build(case)
        yield propose(
            "managed-env-unfit",
            f"The environment will be built for CUDA {major}, which does not run here",
            f"{asked} needs driver {needs.oldest_driver} and compute capability "
            f"{needs.oldest_capability}, or later.",
            "This is driver "
            f"{listed(d.version or 'unknown' for d in case.drivers) or 'unknown'}"
            f"{f', with {gpus}' if gpus else ''}.",
            fix,
            device=Device.NONE,
        )
