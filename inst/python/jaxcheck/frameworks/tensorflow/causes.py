"""Causes in TensorFlow's packages and settings."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.cuda.chooser import install_build, major_to_install
from jaxcheck.frameworks.common.families import CpuOnly, Missing
from jaxcheck.frameworks.keras.choice import select_backend
from jaxcheck.model.fix import Action, Do, Fix
from jaxcheck.model.kinds import Device, Severity
from jaxcheck.model.steps import FROM_IMPORT
from jaxcheck.model.variables import GROWTH, LEGACY_KERAS, tidied
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import SEE_PACKAGES
from jaxcheck.records.messages import Guess, Mention, Proof, Said, Vague
from jaxcheck.records.remedies import change_variable, corrected, install, package_fix
from jaxcheck.records.wording import blamed, listed

from .builds import distributions, grows, package_of
from .tables import FIRST_WITH_KERAS_3, LEGACY_KERAS_ON, METAL_FAILS_FROM

_MEANS_ON = ("true", "t", "1", "yes", "y", "on")


class OfTensorflow(Cause):
    backend = "tensorflow"


class TensorflowMissing(Missing, OfTensorflow, id="tensorflow-missing"):
    meaning = "The chosen Python has no TensorFlow."
    advice = """Install "tensorflow[and-cuda]" for an NVIDIA GPU on Linux, or else tensorflow. Or
    choose a Python that has it."""
    also_from = {"no-tensorflow": 2, "tf-not-valid": 2}

    needs_tensorflow = Proof(
        r"ImportError:.{0,120}?requires TensorFlow\. Install it",
        "ImportError: Layer TextVectorization requires TensorFlow. Install it via",
        by="",  # on every backend
    )


class TensorflowBuildsOverlap(OfTensorflow, id="tensorflow-builds-overlap", at=At.PACKAGES):
    title = "Two builds of TensorFlow are installed over each other"
    meaning = """tensorflow and tensorflow-cpu are two builds that write the same folder, so the
    later install replaces the earlier, and removing either deletes both. Packages that depend on
    tensorflow, such as tensorflow-text, bring this about. A folder with files of both cannot be
    trusted."""
    advice = "Remove both, and install one."
    breaks = FROM_IMPORT
    device = Device.NONE
    hint = "undefined symbol|cannot import name"

    two_tensorflows = Proof(
        r"Found conflicting TensorFlow installations",
        "Found conflicting TensorFlow installations in this environment",
        by="",
    )

    def test(self, case: Case) -> Found:
        # On Windows and macOS, `tensorflow` used to be an empty package that asked for another.
        packages = distributions(case.installed)
        if len(packages) < 2 or not (case.on_linux and case.shows_absence and case.package):
            return
        mixed = all(package.overwritten for package in packages)
        holds = f"It holds {case.package.name} now. Upgrading or removing either one changes that."
        yield self.found(
            f"{listed(f'{p.name} {p.version}' for p in packages)} write the same folder.",
            "It now holds files of both." if mixed else holds,
            install_build(case, self.advice, major_to_install(case) if case.wants_cuda else None),
            severity=None if mixed else Severity.NOTE,
        )


class TensorflowMetalUnfit(OfTensorflow, id="tensorflow-metal-unfit", at=At.DEPENDENCIES):
    title = "tensorflow-metal is no longer maintained, and is too old for this TensorFlow"
    meaning = """tensorflow-metal, Apple's GPU plugin, stopped at 1.2.0. TensorFlow loads it as it
    is imported, and users report that later releases then fail."""
    advice = "Remove it to run on the CPU, or use Keras's torch backend for the GPU."
    severity = Severity.WARNING
    breaks = FROM_IMPORT
    hint = "metal"
    check = SEE_PACKAGES

    tf_metal = Proof(
        r"NotFoundError: dlopen\(.{0,300}?libmetal_plugin|"
        r"platform is already registered with name: \"METAL\"",
        "NotFoundError: dlopen(.../tensorflow-plugins/libmetal_plugin.dylib, 0x0006):",
        shows=Device.NONE,
    )
    tf_metal_xla = Guess(
        r"could not find registered platform with id|libmetal_plugin\.dylib",
        "could not find registered platform with id: 0x298f09bc0",
    )

    def test(self, case: Case) -> Found:
        version = case.installed.version("tensorflow-metal")
        first = METAL_FAILS_FROM.get(shorten(version))
        if first and at_least(case.version, first):
            reported = f"Users report that {version} stops `import tensorflow` from {first} on."
            yield self.found(f"{reported} This is {case.version}.")

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if case.session and case.session.managed:
            yield from select_backend(case, case.backend, "Ask for the CPU instead.", gpu=False)
        else:
            remove = Action(Do.UNINSTALL, values=("tensorflow-metal",))
            yield package_fix(case, "Remove it, to run on the CPU.", remove)
        yield Fix("For this Mac's GPU, use Keras's torch backend, which is maintained.")


class TensorflowCpuOnly(CpuOnly, OfTensorflow, id="tensorflow-cpu-only"):
    meaning = """This build of TensorFlow has no CUDA code, and says nothing of the GPU that it
    passes over. keras3's install_keras() installs it beside a CUDA JAX, while Keras's default
    backend is TensorFlow."""
    advice = """Uninstall it, and install "tensorflow[and-cuda]". Where JAX has its CUDA build,
    use_backend("jax") gets the GPU with no download. For ARM Linux, PyPI has no CUDA build."""
    device = Device.CPU
    hides = ("tensorflow-builds-overlap",)

    on_tf_gpu = Mention(
        r"PhysicalDevice\(name='/physical_device:GPU:\d|(?:Created device|Created TensorFlow "
        r"device \() (?:/job:localhost|/device:GPU)",
        "[PhysicalDevice(name='/physical_device:GPU:0', device_type='GPU')]",
        shows=Device.GPU,
        lists_devices=True,
    )
    on_tf_cpu = Guess(
        r"list_physical_devices\([\"']GPU[\"']\)\)?\"?(?:\[\]|list\(\))|"
        r"Num GPUs(?: Available)?: 0|\[PhysicalDevice\(name='/physical_device:CPU:0', "
        r"device_type='CPU'\)\]|is_gpu_available\(\)\)?(?:\[1\])?F(?:alse|ALSE)",
        "[PhysicalDevice(name='/physical_device:CPU:0', device_type='CPU')]",
        shows=Device.CPU,
        vague=Vague.OUTCOME,
        lists_devices=True,
    )

    def test_for_gpu(self, case: Case) -> Found:
        build, package = case.installed.build(case.backend), case.package
        if not (case.wants_cuda and case.on_linux and package and build) or build.accelerator:
            return
        evidence = [
            f"{package.name} {package.version} has no CUDA code, and says nothing of a GPU."
        ]
        others = (other.name for other in distributions(case.installed) if other is not package)
        if hidden := [name for name in others if "cpu" not in name]:
            evidence.append(f"It was installed over {listed(hidden)}: they share one folder.")
        if case.python and case.python.prefix.endswith("r-keras"):
            evidence.append("keras3's install_keras() chooses this build, unless told the backend.")
        yield self.found(*evidence)


class LegacyKerasMissing(OfTensorflow, id="legacy-keras-missing", at=At.KERAS):
    title = "{who:tf.keras is sent to} Keras 2, which is not installed"
    meaning = """TF_USE_LEGACY_KERAS sends tf.keras to the package tf-keras, which is not installed.
    The old R package keras sets it as it loads."""
    advice = """Install the tf-keras that matches TensorFlow. If TF_USE_LEGACY_KERAS asks for it and
    you do not need it, unset that."""
    severity = Severity.WARNING
    check = SEE_PACKAGES

    tf_legacy = Proof(
        r"TF_USE_LEGACY_KERAS set to True, but you do not have the tf_keras|"
        r"install the backwards-compatible tf-keras|No module named 'tf_keras'|"
        r"Keras cannot be imported\. Check that it is installed",
        "install the backwards-compatible tf-keras package with `pip install tf-keras`.",
        who="The code needs",
    )
    keras_3 = Guess(
        r"is not (?:available|supported) (?:with|in) Keras 3|"
        r"No module named '(?:tensorflow\.)?keras\.(?:engine|utils\.vis_utils|wrappers|legacy)",
        "ModuleNotFoundError: No module named 'keras.engine'",
        by="",
        who="The code was written for",
    )

    def allows(self, case: Case, said: Said) -> object:
        has_keras_2 = case.backend == self.backend and older(case.version, FIRST_WITH_KERAS_3)
        return not (said.is_guess and has_keras_2)

    def test(self, case: Case) -> Found:
        is_on = case.value(LEGACY_KERAS) in LEGACY_KERAS_ON
        if is_on and _reads_legacy_switch(case) and _lacks_keras_2(case) and case.version:
            effect = "makes tf.keras load tf-keras. `import keras` and keras3 are not affected."
            parts = corrected(case, LEGACY_KERAS, effect, None, "Unset it, to use Keras 3.")
            yield self.found(*parts, *self.remedy(case, {}))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        tensorflow = package_of(case.installed)
        pin = f"=={shorten(tensorflow.version)}.*" if tensorflow else ""
        yield install(case, "Install Keras 2.", f"tf-keras{pin}")


def _reads_legacy_switch(case: Case) -> bool:
    return case.options.keras and not older(case.version, FIRST_WITH_KERAS_3)


def _lacks_keras_2(case: Case) -> bool:
    return case.shows_absence and not case.installed.get("tf-keras")


class LegacyKerasStillOff(OfTensorflow, id="legacy-keras-still-off", at=At.KERAS):
    title = "tf.keras is still Keras 3"
    meaning = """TensorFlow takes only true, True or 1 for TF_USE_LEGACY_KERAS. R writes TRUE, which
    leaves tf.keras at Keras 3."""
    advice = 'Write it as "1", or unset it.'
    severity = Severity.WARNING

    def test(self, case: Case) -> Found:
        value = case.value(LEGACY_KERAS)
        if (
            value not in LEGACY_KERAS_ON
            and tidied(value) in _MEANS_ON
            and _reads_legacy_switch(case)
        ):
            effect = (
                f"is not understood. TensorFlow takes only {listed(LEGACY_KERAS_ON, last='or')}."
            )
            meant, summary = (
                (None, "Unset it.") if _lacks_keras_2(case) else ("1", 'Write it as "1".')
            )
            yield self.found(*corrected(case, LEGACY_KERAS, effect, meant, summary))


class GrowthStillOff(OfTensorflow, id="growth-still-off", at=At.UNHEEDED):
    title = "TensorFlow will still reserve nearly all of the GPU's memory"
    meaning = """TensorFlow reserves nearly all of the GPU's memory unless TF_FORCE_GPU_ALLOW_GROWTH
    is exactly true. R writes TRUE, which it does not understand."""
    advice = 'Write it as the text "true".'
    severity = Severity.WARNING

    tf_growth = Proof(
        r"ALLOW_GROWTH environment variable is set but could not be parsed",
        "The TF_FORCE_GPU_ALLOW_GROWTH environment variable is set but could not be parsed",
        severity=Severity.WARNING,
    )

    def test_for_gpu(self, case: Case) -> Found:
        effect = 'is not understood. TensorFlow takes only "true", in lower case.'
        if case.gpu_build and tidied(case.value(GROWTH)) in _MEANS_ON and not grows(case):
            yield self.found(*blamed(case, GROWTH, effect))

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        return change_variable(case, GROWTH, "true", 'Write it as "true".')
