"""Errors in the user's own code. The tracebacks are real ones, from keras3 on each backend."""

import io
import re
from pathlib import Path

import pytest

import snapshots as m
from faults import absent
from jaxcheck import explain_log
from jaxcheck.fixes.commands import with_commands
from jaxcheck.judge.catalog import known_messages
from jaxcheck.judge.judging import judge
from jaxcheck.logs.reading import snapshot_of
from jaxcheck.logs.stream import clean_lines
from jaxcheck.model.snapshot import Locks

ERRORS = Path(__file__).parents[1] / "fixtures" / "errors"
OWN_CODE = {"model-error", "call-refused", "r-error"}
IN_KERAS = """Traceback (most recent call last):
  File "/v/site-packages/keras/src/backend/jax/nn.py", line 9, in {where}
    return work(x)
{error}
"""
IN_A_LAYER = "{}: Exception encountered when calling Conv2D.call().\n\n{}"


def recorded(name):
    return (ERRORS / f"{name}.txt").read_text(encoding="utf-8")


def pasted(text):
    return explain_log(io.BytesIO(text.encode())).findings


def in_session(text, *changes):
    log = snapshot_of(clean_lines(text), is_whole=True).log._replace(knows_backend=True)
    return with_commands(judge(m.machine(m.session(), *changes)._replace(log=log))).findings


@pytest.mark.parametrize(
    ("name", "explanation"),
    [
        ("jax-shape", "expected axis -1 of input shape to have value 10"),
        ("jax-broadcast", "incompatible shapes for broadcasting"),
        ("jax-r-layer", 'could not find function "nosuch"'),
        ("jax-tracer", "was called on traced array"),
        ("jax-uncompiled", "You must call `compile()`"),
        ("tensorflow-label", "Received a label value of 8"),
        ("tensorflow-matmul", "Matrix size-incompatible"),
        ("tensorflow-r-function", "cannot coerce type"),
        ("tensorflow-strings", "Cast string to float"),
        ("torch-broadcast", "must match the size of tensor b"),
        ("torch-label", "Target 8 is out of bounds"),
    ],
)
def test_an_error_in_the_model_keeps_its_explanation(name, explanation):
    text = recorded(name)
    on_a_gpu = text.replace("device:CPU", "device:GPU").replace("/venv/", "/cuda-env/")
    for [found] in (pasted(text), pasted(on_a_gpu), in_session(text)):
        assert found.id == "model-error" and explanation in " ".join(found.gist)
    assert pasted(text)[0].title.startswith("Probably")
    assert not in_session(text)[0].title.startswith("Probably")


@pytest.mark.parametrize(
    "error",
    [
        IN_A_LAYER.format("RuntimeError", "cuDNN error: a new one, for shape (3,)"),
        IN_A_LAYER.format("RuntimeError", "CUDA out of memory. Tried to allocate 2.00 GiB"),
        IN_A_LAYER.format("ValueError", "INTERNAL: a tensor could not be copied"),
        IN_A_LAYER.format("XlaRuntimeError", "the array was not ready"),
        IN_A_LAYER.format("ImportError", "cannot import name 'shape' from 'jax.core'"),
        IN_A_LAYER.format("TypeError", "reshape() got an unexpected keyword argument 'shape'"),
        "InvalidArgumentError: No OpKernel was registered to support Op 'Rnn' with dtype half",
        "AttributeError: 'Array' object has no attribute 'device_buffer'",
        "OSError: [Errno 5] Input/output error in a file of size 3",
        "FileNotFoundError: No such file: '/v/site-packages/keras/data.json'",
        "RuntimeError: something new",
    ],
)
def test_a_fault_of_the_set_up_is_not_laid_to_the_model(error):
    text = IN_KERAS.format(where="conv", error=error)
    for findings in (pasted(text), in_session(text)):
        assert findings[0].severity == "error" and not OWN_CODE & {f.id for f in findings}


def test_the_same_error_is_not_the_models_during_an_import_or_after_a_fault():
    error = "ValueError: bad shape"
    plain = IN_KERAS.format(where="conv", error=error)
    fault = IN_KERAS.format(where="conv", error="RuntimeError: the driver has gone")
    chained = f"{fault}\nDuring handling of the above exception, another occurred:\n\n{plain}"
    importing = IN_KERAS.format(where="<module>", error=error)
    assert in_session(plain)[0].id == "model-error"
    then_another = f"{plain}RuntimeError: something new"
    for text in (chained, importing, then_another, recorded("jax-numpy-memory")):
        assert in_session(text)[0].id == "unexplained-error"


@pytest.mark.parametrize(
    ("text", "expected", "words"),
    [
        ("Error in x[30, 1] : subscript out of bounds", "r-error", "plain R"),
        ("Error in start() : Python did not answer", "unexplained-error", "does not show"),
        ('Error in f() : could not find function "layer_dense"',
         "r-package-not-attached", "library"),
        ("Error: 'k_mean' is not an exported object from 'namespace:keras3'",
         "keras-2-code", "op_"),
        ("Error in image_load(f, a = 1) :\n unused arguments (a = 1, grayscale = T)",
         "keras-2-code", "color_mode"),
        ("Error in mine(grayscale = T) : unused argument (grayscale = T)", "r-error", "plain R"),
        ("ValueError: Argument(s) not recognized: {'lr': 0.1}", "keras-2-code", "learning_rate"),
        ("ValueError: Unrecognized keyword arguments passed to GRU: {'time_major': True}",
         "keras-2-code", "batch first"),
        ("TypeError: ModelCheckpoint.__init__() got an unexpected keyword argument 'period'",
         "keras-2-code", "save_freq"),
        ("AttributeError: module 'keras.backend' has no attribute 'pow'",
         "keras-2-code", "op_power"),
        ("AttributeError: 'SVC' object has no attribute 'predict_proba'", "unexplained-error", ""),
        ("ValueError: Keras 3 only supports V3 `.keras` files", "keras-2-code", "layer_tfsm"),
        ("ImportError: You must install pydot (`pip install pydot`)", "module-missing", "Graphviz"),
        ('OSError: "dot" not found in path.\n/opt/homebrew/bin',
         "graphviz-missing", "brew install"),
        ("ImportError: It needs more. Run `pip install h5py`.",
         "module-missing", "pip install h5py"),
        ("The keras backend must be set before keras has", "keras-backend-other", "Restart R"),
    ],
)  # fmt: skip
def test_everyday_errors_in_a_pasted_text(text, expected, words):
    found = pasted(text)[0]
    assert found.id == expected
    assert words in " ".join((found.title, *(f"{f.summary} {f.command}" for f in found.fixes)))


def test_a_fault_of_the_session_leads_only_if_the_error_points_to_it():
    def ids(text):
        return [(found.id, found.severity) for found in in_session(text, m.CPU_ONLY)]

    assert ids(recorded("jax-shape")) == [("model-error", "error"), ("jax-cpu-only", "warning")]
    assert ids("Error in x[30, 1] : subscript out of bounds") == [("r-error", "error")]
    lacking = "RuntimeError: Unknown backend: 'gpu' requested, but no platforms that are instances"
    assert ids(f"{lacking} of gpu are present.")[0] == ("jax-cpu-only", "error")


def test_the_session_rules_out_a_guess():
    error = "ValueError: Only input tensors may be passed as positional arguments."
    assert pasted(error)[0].id == "r-keras-outdated"
    assert [found.id for found in in_session(error)] == ["model-error"]
    both = m.session(packages_loaded=("keras", "keras3"))
    assert in_session(error, both)[0].id == "keras-and-keras3"


def test_the_install_line_suits_the_sessions_python():
    def command(*changes):
        [found] = in_session("ModuleNotFoundError: No module named 'sklearn'", *changes)
        return found.fixes[0].command

    assert m.machine().python.path in command()
    managed = m.session(managed=True, locks=Locks())
    assert command(managed).endswith('reticulate::py_require("scikit-learn")')


def test_no_known_message_sends_a_session_elsewhere_or_passes_it():
    for known in known_messages().values():
        findings = in_session(f"Error: {known.example}")
        words = " ".join(fix.summary for found in findings for fix in found.fixes)
        assert not re.search("that machine|send back|jaxcheck there", words), known.kind
        assert findings or known.severity == "note", known.kind


def test_on_a_gpu_a_missing_framework_has_the_cure_of_a_diagnosis():
    lacking = (m.TORCH, absent("torch"))
    diagnosed = with_commands(judge(m.machine(m.session(), *lacking))).findings[0]
    found = in_session("ModuleNotFoundError: No module named 'torch'", *lacking)[0]
    assert (found.id, found.fixes) == ("torch-missing", diagnosed.fixes)
