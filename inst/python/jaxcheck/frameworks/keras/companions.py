"""keras-hub and what it imports, which the book's later chapters use on every backend."""

from __future__ import annotations

from collections.abc import Iterator

from jaxcheck.cuda.case import Case
from jaxcheck.frameworks.tensorflow.builds import package_of
from jaxcheck.frameworks.tensorflow.tables import UNUSABLE_TEXT
from jaxcheck.model.fix import Action, Do
from jaxcheck.model.kinds import Severity, Stage
from jaxcheck.model.steps import Step
from jaxcheck.model.versions import at_least, older, shorten
from jaxcheck.records.hypothesis import Hypothesis, propose, rule
from jaxcheck.records.remedies import install, package_fix
from jaxcheck.records.signatures import Hint

from .choice import backend_of, uses_keras
from .tables import HUBS_THAT_NEED_MASKS, KERAS_WITHOUT_MASKS


def _severity(case: Case) -> Severity:
    """Whoever checks a framework that Keras does not run on has no use for keras-hub."""
    on_this = backend_of(case).name == case.backend or case.options.backend == case.backend
    return Severity.ERROR if uses_keras(case) and on_this else Severity.NOTE


@rule(Stage.KERAS)
def text_fits_tensorflow(case: Case) -> Iterator[Hypothesis]:
    text, tensorflow = case.installed.version("tensorflow-text"), package_of(case.installed)
    if text is None or tensorflow is None or not case.options.keras:
        return
    series = shorten(tensorflow.version)
    if shorten(text) == series and text != UNUSABLE_TEXT:
        return
    wanted = f"tensorflow-text=={series}.*" + f",!={UNUSABLE_TEXT}" * UNUSABLE_TEXT.startswith(
        series
    )
    # Its dependency on `tensorflow` would write the CUDA build over tensorflow-cpu.
    action = Action(Do.REINSTALL, values=(wanted,))
    if case.session and case.session.managed:
        action = Action(Do.INSTALL, values=(wanted, f"{tensorflow.name}=={series}.*"))
    has_hub = case.installed.get("keras-hub") is not None
    yield propose(
        "tensorflow-text-mismatch",
        f"tensorflow-text {text} cannot be imported"
        if shorten(text) == series
        else "tensorflow-text was built for another TensorFlow",
        f"It is {text}, and {tensorflow.name} is {tensorflow.version}. The first two numbers must "
        f"agree, and {UNUSABLE_TEXT} works with none.",
        *["keras-hub needs it for its tokenizers."] * has_hub,
        package_fix(case, "Install the one that belongs to this TensorFlow.", action),
        severity=_severity(case)
        if has_hub
        else Severity.WARNING
        if case.backend == "tensorflow"
        else Severity.NOTE,
        breaks=(Step.HUB,),
        hint=Hint("tensorflow_text"),
    )


@rule(Stage.KERAS)
def hub_fits_keras(case: Case) -> Iterator[Hypothesis]:
    hub, keras = case.installed.version("keras-hub"), case.installed.version("keras")
    first, last = HUBS_THAT_NEED_MASKS
    affected = at_least(hub, first) and not older(last, hub)
    if affected and case.options.keras and shorten(keras, 3) == KERAS_WITHOUT_MASKS:
        yield propose(
            "keras-hub-mismatch",
            f"keras-hub {hub} cannot be imported with Keras {keras}",
            "It uses get_keras_mask, an internal function that this Keras has moved.",
            install(case, "Go back to the Keras before it.", f"keras<{shorten(keras)}"),
            severity=_severity(case),
            breaks=(Step.HUB,),
            hint=Hint("get_keras_mask"),
        )
