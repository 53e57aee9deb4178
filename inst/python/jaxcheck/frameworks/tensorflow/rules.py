"""Causes in TensorFlow's packages and settings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, major_to_install
from jaxcheck.frameworks.common.packages import unmet_dependencies
from jaxcheck.frameworks.common.signatures import HARMLESS
from jaxcheck.frameworks.jax.rules import option_values
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity, Stage
from jaxcheck.model.requirements import Requirement
from jaxcheck.model.steps import FROM_IMPORT, Step
from jaxcheck.model.variables import GROWTH, LEGACY_KERAS
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import change_variable, install, package_fix
from jaxcheck.records.signatures import Hint, find_messages
from jaxcheck.records.wording import listed, setting, who_set

from . import tables
from .builds import distributions, grows
from .signatures import HARMLESS_WITHOUT_A_GPU

_MEANS_ON = ("true", "t", "1", "yes", "y", "on")


@rule(Stage.PACKAGES, for_gpu=True)
def has_cuda_support(case: Case) -> Iterator[Hypothesis]:
    build, package = case.installed.build("tensorflow"), case.package
    if not (case.wants_cuda and case.on_linux and package and build) or build.accelerator:
        return
    evidence = [f"{package.name} {package.version} has no CUDA code, and says nothing of a GPU."]
    if hidden := [
        p.name for p in distributions(case.installed) if "cpu" not in p.name and p is not package
    ]:
        evidence.append(f"It was installed over {listed(hidden)}: they share one folder.")
    if case.python and case.python.prefix.endswith("r-keras"):
        evidence.append("keras3's install_keras() chooses this build, unless told the backend.")
    yield propose(
        "tensorflow-cpu-only",
        "This TensorFlow is the CPU-only build",
        *evidence,
        install_build(
            case, "Install TensorFlow's CUDA build, with its CUDA libraries.", case.major
        ),
        breaks=(Step.BACKEND,),
        device=Device.CPU,
        hides=("tensorflow-builds-overlap",),
    )


@rule(Stage.PACKAGES)
def one_build_is_installed(case: Case) -> Iterator[Hypothesis]:
    # On Windows and macOS, `tensorflow` used to be an empty package that asked for another.
    packages = distributions(case.installed)
    if len(packages) < 2 or not (case.on_linux and case.shows_absence and case.package):
        return
    mixed = all(package.overwritten for package in packages)
    yield propose(
        "tensorflow-builds-overlap",
        "Two builds of TensorFlow are installed over each other",
        f"{listed(f'{p.name} {p.version}' for p in packages)} write the same folder.",
        "It now holds files of both."
        if mixed
        else f"It holds {case.package.name} now. Upgrading or removing either one changes that.",
        install_build(
            case,
            "Remove both, and install one.",
            major_to_install(case) if case.wants_cuda else None,
        ),
        severity=Severity.ERROR if mixed else Severity.NOTE,
        breaks=FROM_IMPORT,
        device=Device.NONE,
        hint=Hint("undefined symbol|cannot import name"),
    )


@rule(Stage.PACKAGES)
def dependencies_are_met(case: Case) -> Iterator[Hypothesis]:
    def is_fatal(need: Requirement, version: str) -> bool:
        if need.name == "protobuf":
            return older(version, need.floor) and at_least(
                case.version, tables.CHECKS_PROTOBUF_FROM
            )
        return need.name == "numpy" and at_least(version, "2") and need.allows("1.26.4")

    yield from unmet_dependencies(case, ("numpy", "protobuf", "ml-dtypes"), is_fatal)


@rule(Stage.PACKAGES)
def metal_plugin_fits(case: Case) -> Iterator[Hypothesis]:
    version = case.installed.version("tensorflow-metal")
    fails_from = tables.METAL_FAILS_FROM.get(shorten(version))
    if fails_from is None or not at_least(case.version, fails_from):
        return
    remove = Action(Do.UNINSTALL, values=("tensorflow-metal",))
    fixes: tuple[Fix, ...] = (package_fix(case, "Remove it, to run on the CPU.", remove),)
    if case.session and case.session.managed:
        fixes = select_backend(case, "tensorflow", "Ask for the CPU instead.", gpu=False)
    yield propose(
        "tensorflow-metal-unfit",
        "tensorflow-metal is no longer maintained, and is too old for this TensorFlow",
        f"Users report that {version} stops `import tensorflow` from {fails_from} on. This is "
        f"{case.version}.",
        *fixes,
        Fix("For this Mac's GPU, use Keras's torch backend, which is maintained."),
        severity=Severity.WARNING,
        breaks=FROM_IMPORT,
        hint=Hint("metal"),
    )


@rule(Stage.SETTINGS, for_gpu=True)
def growth_is_as_meant(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(GROWTH)
    if variable is None or not case.gpu_build or grows(case):
        return
    if variable.value.strip(" \t\r\n\"'").lower() in _MEANS_ON:
        yield propose(
            "growth-still-off",
            "TensorFlow will still reserve nearly all of the GPU's memory",
            f'{setting(variable)} is not understood. TensorFlow takes only "true", in lower case.',
            *who_set(case, GROWTH),
            *change_variable(case, GROWTH, "true", 'Write it as "true".'),
            severity=Severity.WARNING,
        )


@rule(Stage.SETTINGS, for_gpu=True)
def xla_flags(case: Case) -> Iterator[Hypothesis]:
    """TensorFlow reads them only when it compiles with XLA, which Keras has it do on a GPU."""
    for found in option_values.xla_flags.apply(case) if case.gpu_build else ():
        yield replace(found, breaks=FROM_IMPORT, device=None)


@rule(Stage.BACKEND)
def its_noise_is_named(case: Case) -> Iterator[Hypothesis]:
    sound = Step.BACKEND in case.passed and not case.fell_back
    table = [*HARMLESS, *([] if case.wants_gpu else HARMLESS_WITHOUT_A_GPU)]
    if sound and (messages := find_messages(case.output.splitlines(), table)):
        yield propose(
            "harmless-message",
            "TensorFlow prints lines that look alarming as it starts. These are harmless",
            *dict.fromkeys(message.line for message in messages),
            Fix("Nothing needs doing. TF_CPP_MIN_LOG_LEVEL=2 hides most of them."),
            severity=Severity.NOTE,
        )


@rule(Stage.KERAS)
def keras_is_of_its_generation(case: Case) -> Iterator[Hypothesis]:
    version = case.installed.version("keras")
    wants_3 = at_least(case.version, tables.FIRST_WITH_KERAS_3)
    legacy = case.value(LEGACY_KERAS) in tables.LEGACY_KERAS_ON
    if case.options.keras and wants_3 and older(version, "3") and not legacy:
        yield propose(
            "keras-too-old",
            f"Keras {version} is too old for TensorFlow {case.version}",
            f"From {tables.FIRST_WITH_KERAS_3}, TensorFlow needs Keras 3. Keras 2 lives on as the "
            f"package tf-keras, which {LEGACY_KERAS}=1 selects.",
            install(case, "Upgrade Keras.", "keras>=3.10"),
            breaks=(Step.KERAS,),
            hides=("keras-missing",),
        )


@rule(Stage.KERAS)
def legacy_keras_is_there(case: Case) -> Iterator[Hypothesis]:
    variable = case.variable(LEGACY_KERAS)
    if variable is None or not case.options.keras or older(case.version, tables.FIRST_WITH_KERAS_3):
        return
    lacks_it = case.installed.get("tf-keras") is None and case.shows_absence
    if variable.value in tables.LEGACY_KERAS_ON and lacks_it and case.version:
        yield propose(
            "legacy-keras-missing",
            "tf.keras is sent to Keras 2, which is not installed",
            f"{setting(variable)} makes tf.keras load the package tf-keras. `import keras` and "
            "keras3 are not affected.",
            *who_set(case, LEGACY_KERAS),
            *change_variable(case, LEGACY_KERAS, None, "Unset it, to use Keras 3."),
            install(case, "Install Keras 2.", f"tf-keras=={shorten(case.version)}.*"),
            severity=Severity.WARNING,
        )
    elif (
        variable.value not in tables.LEGACY_KERAS_ON and variable.value.strip().lower() in _MEANS_ON
    ):
        yield propose(
            "legacy-keras-still-off",
            "tf.keras is still Keras 3",
            f"{setting(variable)} is not understood. TensorFlow takes only "
            f"{listed(tables.LEGACY_KERAS_ON, last='or')}.",
            *who_set(case, LEGACY_KERAS),
            *change_variable(
                case,
                LEGACY_KERAS,
                None if lacks_it else "1",
                "Unset it." if lacks_it else 'Write it as "1".',
            ),
            severity=Severity.WARNING,
        )
