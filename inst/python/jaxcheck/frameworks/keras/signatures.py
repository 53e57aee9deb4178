"""Messages of Keras."""

from __future__ import annotations

from jaxcheck.records.signatures import SEE_PIP, SEE_R, Cause, Hint, seen_in_script, signature

_WRONG_PYTHON = Cause(
    "python-request-ignored",
    "reticulate chose another Python than the one that has your packages",
    SEE_R,
)
_NO_TENSORFLOW = (
    Cause(
        "keras-backend-other",
        "Keras chose TensorFlow, because KERAS_BACKEND did not name {name} when it was imported",
        seen_in_script("KERAS_BACKEND"),
    ),
    Cause("tensorflow-missing", "TensorFlow is not installed in the Python that is used", SEE_PIP),
    _WRONG_PYTHON,
)

SIGNATURES = (
    signature("no-tensorflow", r"No module named '?tensorflow(?![\w.]{1,60}')|"
        r"This requires the tensorflow module", *_NO_TENSORFLOW),
    # R says this whatever stopped the import.
    signature("tf-not-valid", r"[Ii]nstallation of TensorFlow not found|"
        r"Python module tensorflow[\w.]{0,20} was not found", *_NO_TENSORFLOW,
        vague=True),
    signature("keras-locked", r"(backend) must be set before keras has",
        Cause("keras-backend-other", "Keras was imported before use_backend() ran")),
    signature("bad-backend",
        r"(?:Unsupported backend|Unable to import backend) ?: ?'?([A-Za-z]{1,12})",
        Cause("keras-backend-invalid",
              "KERAS_BACKEND or keras.json names a backend that Keras does not have")),
    signature("hub-internals",
        r"keras_hub/.{0,600}?cannot import name '(\w{1,60})' from 'keras\.src",
        Cause("keras-hub-mismatch", "keras-hub needs {0}, which this Keras does not have")),
    signature("keras-3-frames",
        r"(keras.src.(?:backend.__init__|tree.optree_impl|backend.tensorf))"),
    signature("no-keras",
        r"No module named '?keras(?![\w.]{1,60}')|Python module keras was not found",
        Cause("keras-missing", "Keras is not installed in the Python that is used", SEE_PIP),
        _WRONG_PYTHON, vague=True),
    signature("keras-2", r"cannot import name '(?:ops|tree|random)' from 'keras' |"
        r"module 'keras(?:\.api\._v2\.keras)?' has no attribute '(?:ops|tree|config)'|"
        r"Keras loaded from .{0,200}?however version",
        Cause("keras-too-old", "This is Keras 2, and the code needs Keras 3", SEE_PIP)),
    signature("keras-3", r"is not (?:available|supported) (?:with|in) Keras 3|"
        r"No module named '(?:tensorflow\.)?keras\.(?:engine|utils\.vis_utils|wrappers|legacy)",
        Cause("legacy-keras-missing", "The code was written for Keras 2, and this is Keras 3",
              SEE_PIP, install=("tf-keras",))),
    signature("keras-json", r"Invalid `(?:floatx|epsilon|image_data_format)` configuration",
        Cause("keras-json-invalid", "keras.json holds a value that Keras rejects")),
    signature("keras-scipy", r"keras.{0,400}?No module named 'scipy'|requires the scipy module",
        Cause("keras-needs-scipy", "Keras needs SciPy", install=("scipy",))),
    signature("spmd-mode", r"has no attribute 'spmd_mode'",
        Cause("keras-too-old", "This Keras is too old for this JAX")),
)  # fmt: skip

OF_KERAS = Hint("keras|tensorflow")
