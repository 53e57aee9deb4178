"""Each of the judge's passes alone, on hypotheses that are made for it."""

import pytest

import snapshots as m
from faults import locked
from jaxcheck.frameworks.table import case_of
from jaxcheck.judge.catalog import catalog
from jaxcheck.judge.passes import drop_consequences, explain_failures, read_messages, refute
from jaxcheck.model.kinds import Severity
from jaxcheck.model.steps import RUNNING, Step
from jaxcheck.records.cause import About


def propose(finding_id, **how):
    """With none of its record's own relations."""
    plain = {"severity": Severity.ERROR, "breaks": (), "device": None, "hides": (), "hint": None}
    return catalog()[finding_id].found()._replace(**{**plain, **how})


SYMPTOM = propose("import-failed", breaks=(Step.IMPORT,))
NUMPY_ABI = "A module that was compiled using NumPy 1.x cannot be run in NumPy 2.3.0"


def after(reconcile, hypotheses, *changes):
    return [(h.id, h.severity) for h in reconcile(case_of(m.machine(*changes)), hypotheses)]


@pytest.mark.parametrize(
    ("seen", "how", "severity"),
    [
        (m.rehearsal(), {}, "note"),
        (m.rehearsal("solve"), {}, "error"),
        (m.rehearsal(platform="cpu"), {}, "error"),
        (m.rehearsal(), {"about": About(target=True)}, "error"),
        (locked("gpu"), {"device": "cpu"}, "note"),
        (locked("gpu"), {}, "error"),
    ],
)
def test_refute(seen, how, severity):
    predicted = propose("gpu-too-new", breaks=RUNNING, **how)
    assert after(refute, [predicted], seen) == [("gpu-too-new", severity)]


@pytest.mark.parametrize(
    ("how", "left"),
    [
        ({}, [("wheel-too-old", "error")]),
        ({"about": About(("nvidia-cudnn",))}, [("wheel-too-old", "error")]),
        (
            {"about": About(("nvidia-cublas",))},
            [("wheel-too-old", "error"), ("wheel-missing", "error")],
        ),
        ({"severity": "warning"}, [("wheel-missing", "error"), ("wheel-too-old", "warning")]),
        ({"severity": "warning", "hint": "x"}, [("wheel-too-old", "error")]),
    ],
)
def test_drop_consequences(how, left):
    cause = propose("wheel-too-old", hides=("wheel-missing",), **how)
    effect = propose("wheel-missing", about=About(("nvidia-cudnn",)))
    assert after(drop_consequences, [cause, effect]) == left


def test_two_that_hide_each_other_do_not_both_go():
    pair = [
        propose("no-gpu", hides=("driver-missing",)),
        propose("driver-missing", hides=("no-gpu",)),
    ]
    assert after(drop_consequences, pair) == [("no-gpu", "error")]


@pytest.mark.parametrize(
    ("said", "added"),
    [
        (NUMPY_ABI, [("dependency-unmet", "error")]),
        ("Unable to load cuSPARSE. Is it installed?", []),  # a guess that the facts have ruled out
        (
            "No module named 'imp'",
            [],
        ),  # only in R, and only before Python starts, is that reticulate
        ("Unable to register cuDNN factory", []),
    ],
)
def test_read_messages(said, added):
    assert after(read_messages, [SYMPTOM], m.rehearsal("import", output=said))[1:] == added


@pytest.mark.parametrize(
    ("said", "left"),
    [("numpy", ["dependency-unmet"]), ("disk", ["dependency-unmet", "import-failed"])],
)
def test_explain_failures(said, left):
    suspect = propose("dependency-unmet", severity="warning", breaks=(Step.IMPORT,), hint="NumPy")
    standing = after(explain_failures, [suspect, SYMPTOM], m.rehearsal("import", detail=said))
    assert [name for name, _ in standing] == left and standing[-1][1] == "error"


def test_a_rehearsal_and_a_log_get_the_same_cause_from_the_same_line(user, scripted_jax):
    live = user.diagnose(scripted_jax(f"raise ImportError({NUMPY_ABI!r})"), "--no-trials")
    assert live.serious == ["dependency-unmet"]
    printed = user.jaxcheck("explain", "-", input=NUMPY_ABI).stdout
    assert f"{live.first['title']} [dependency-unmet]" in " ".join(printed.split())


def test_the_variable_behind_a_known_message_is_still_found(user, scripted_jax):
    code = f"import os\nif 'ODD' in os.environ: raise ImportError({NUMPY_ABI!r})"
    assert user.diagnose(scripted_jax(code), env={"ODD": "1"}).first["id"] == "variable-breaks-jax"
