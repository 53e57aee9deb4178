"""keras-hub and what it imports, which the book's later chapters use on every backend."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.tensorflow.builds import package_of
from jaxcheck.frameworks.tensorflow.tables import UNUSABLE_TEXT
from jaxcheck.model.fix import Action, Do
from jaxcheck.model.kinds import Severity
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.cause import At, Cause, Fixes, Found, Slots
from jaxcheck.records.checks import Check
from jaxcheck.records.messages import Guess, Proof, Vague
from jaxcheck.records.remedies import install, package_fix

from .causes import severity_if_in_use
from .tables import HUBS_THAT_NEED_MASKS, KERAS_WITHOUT_MASKS


class TensorflowTextMismatch(Cause, id="tensorflow-text-mismatch", at=At.KERAS):
    title = "tensorflow-text {fault:was built for another TensorFlow}"
    meaning = """tensorflow-text links to the insides of one release of TensorFlow, and fails with
    an undefined symbol beside another. keras-hub needs it for its tokenizers. keras3 cancels the
    requirement that keeps the two in step when it installs tensorflow-cpu."""
    advice = "Install the tensorflow-text whose first two numbers are TensorFlow's."
    breaks = (Step.HUB,)
    hint = "tensorflow_text"
    check = Check('python -c "import tensorflow_text"')

    other_text = Proof(
        r"tensorflow_text/.{0,120}?\.so: undefined symbol|"
        r"_regex_split_ops\.so: undefined symbol",
        "_regex_split_ops.so: undefined symbol: _ZN3tsl5mutexC1Ev",
    )
    no_text = Guess(
        r"requires (?:the )?(?:`tensorflow` and )?`tensorflow-text`",
        "requires the `tensorflow-text` package.",
        vague=Vague.PLACE,
        fault="is missing, or cannot be imported",
    )

    def test(self, case: Case) -> Found:
        text, tensorflow = case.installed.version("tensorflow-text"), package_of(case.installed)
        if text is None or tensorflow is None or not case.options.keras:
            return
        agrees = shorten(text) == shorten(tensorflow.version)
        evidence = [
            f"It is {text}, and {tensorflow.name} is {tensorflow.version}. The first two numbers "
            f"must agree, and {UNUSABLE_TEXT} works with none."
        ]
        severity = Severity.WARNING if case.package is tensorflow else Severity.NOTE
        if case.installed.get("keras-hub"):
            severity = severity_if_in_use(case)
            evidence.append("keras-hub needs it for its tokenizers.")
        if not agrees or text == UNUSABLE_TEXT:
            fault = f"{text} cannot be imported" if agrees else None
            yield self.found(*evidence, severity=severity, fault=fault)

    def remedy(self, case: Case, slots: Slots) -> Fixes:
        if tensorflow := package_of(case.installed):
            series = shorten(tensorflow.version)
            wanted = f"tensorflow-text=={series}.*"
            wanted += f",!={UNUSABLE_TEXT}" if shorten(UNUSABLE_TEXT) == series else ""
            # Its dependency on `tensorflow` would write the CUDA build over tensorflow-cpu.
            action = Action(Do.REINSTALL, values=(wanted,))
            if case.session and case.session.managed:
                action = Action(Do.INSTALL, values=(wanted, f"{tensorflow.name}=={series}.*"))
            yield package_fix(case, "Install the one that belongs to this TensorFlow.", action)


class KerasHubMismatch(Cause, id="keras-hub-mismatch", at=At.KERAS):
    title = "{hub:keras-hub} cannot be imported with {keras:this Keras}"
    meaning = """keras-hub imports internal functions of Keras, and declares no upper limit on its
    version. A new Keras can therefore stop its import."""
    advice = "Go back to the Keras before, or upgrade keras-hub once it has caught up."
    breaks = (Step.HUB,)
    hint = "get_keras_mask"

    hub_internals = Proof(
        r"keras_hub/.{0,600}?cannot import name '(\w{1,60})' from 'keras\.src",
        'keras_hub/__init__.py", line 7, in <module>\nImportError: cannot import name '
        "'get_keras_mask' from 'keras.src.backend'",
    )

    def test(self, case: Case) -> Found:
        hub, keras = case.installed.version("keras-hub"), case.installed.version("keras")
        first, last = HUBS_THAT_NEED_MASKS
        affected = at_least(hub, first) and not older(last, hub)
        if affected and case.options.keras and shorten(keras, 3) == KERAS_WITHOUT_MASKS:
            yield self.found(
                "It uses get_keras_mask, an internal function that this Keras has moved.",
                install(case, "Go back to the Keras before it.", f"keras<{shorten(keras)}"),
                severity=severity_if_in_use(case),
                hub=f"keras-hub {hub}",
                keras=f"Keras {keras}",
            )
