"""Causes of which each framework has a record of its own."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, install_cuda_build, major_to_install
from jaxcheck.frameworks.keras.choice import backend_of, is_given, uses_keras
from jaxcheck.frameworks.table import case_of
from jaxcheck.model.backends import BACKENDS, LABELS
from jaxcheck.model.kinds import Device
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES
from jaxcheck.records.messages import Said
from jaxcheck.records.remedies import build_fix, build_for_all, use_python
from jaxcheck.records.wording import asking_about


def _would_upset_another(case: Case) -> bool:
    """Its CUDA build would change NVIDIA's packages under a backend that `build` installed."""
    built_for = case.python.built_for if case.python else ()
    others = (case_of(case.snapshot, name) for name in built_for if name != case.backend)
    major = major_to_install(case)
    return any(
        other.major != major or not (case.framework.keeps_release and other.framework.keeps_release)
        for other in others
        if major and other.build
    )


class Missing(Cause, at=At.PACKAGES):
    device = Device.NONE
    is_absence = True
    check = SEE_PACKAGES

    def __init__(self) -> None:
        self.title = f"{LABELS[self.backend or '']} is not installed"

    def test(self, case: Case) -> Found:
        python, label = case.python, case.label
        examined = python and python.search_path and case.snapshot.installation
        if python is None or not examined or case.version or case.finds(case.backend):
            return
        others = case.session.others_with.get(case.backend, ()) if case.session else ()
        evidence = [f"{python.path} has no package named {case.backend}."]
        evidence += backend_of(case).evidence if is_given(case) else ()
        evidence += [f"{other} has it." for other in others]
        evidence += [
            f"This Python has {LABELS[name]}. To check that instead: {asking_about(case, name)}"
            for name in BACKENDS
            if case.finds(name) and not (uses_keras(case) and case.options.backend == "auto")
        ]
        fixes = list(self.remedy(case, {}))
        if python.externally_managed:
            refuses = f"The system's Python refuses pip. Build an environment for {label}."
            fixes = [build_fix(case, refuses)]
        elif _would_upset_another(case):
            fixes = [build_for_all(case)]
        elif python.environment == "system" and case.session:  # keras3 needs much else besides
            fixes = list(dict.fromkeys((build_fix(case), *fixes)))
        summary = f"Use the environment that has {label}."
        yield self.found(
            *evidence, *(use_python(case, path, summary) for path in others[:1]), *fixes
        )

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        is_in_use = case.is_own_error and case.backend == self.backend
        case = case_of(case.snapshot._replace(backend=self.backend or case.backend))
        summary = f"Install {case.label} here."
        if major_to_install(case) and (case.log.mentions_gpu or is_in_use):
            return [install_cuda_build(case, summary)]
        return [install_build(case, summary, None)]

    def allows(self, case: Case, said: Said) -> object:
        return not (said.is_guess and case.installed.get(self.backend or ""))

    def is_settled(self, case: Case) -> object:
        return case.is_own_error


class CpuOnly(Cause, at=At.BUILD):
    title = "This {framework} is the CPU-only build"
    breaks = (Step.BACKEND,)
    loses_gpu = True
    check = SEE_PACKAGES

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        summary = f"Install {case.label}'s CUDA build. It brings its own CUDA libraries."
        yield (
            build_for_all(case) if _would_upset_another(case) else install_cuda_build(case, summary)
        )

    def allows(self, case: Case, said: Said) -> object:
        return not (case.build or case.log.cuda_ran)
