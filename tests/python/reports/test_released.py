"""What earlier releases stored opens whole. These fixtures were written by those releases."""

import json

import pytest

from jaxcheck import explain_finding, read_report
from staging import ROOT, write

RELEASED = ROOT / "tests/python/fixtures/released"


def essentials(report):
    findings = [(f["id"], f["severity"], f["title"], f["backend"]) for f in report["findings"]]
    return report["status"], report["device"], report["summary"], report["backends"], findings


@pytest.mark.parametrize(
    ("name", "judge"),
    [("running-session.json", False), ("two-backends.json", False), ("two-backends.json", True)],
)
def test_a_stored_report_keeps_its_verdict_and_findings(name, judge):
    stored, opened = json.loads((RELEASED / name).read_text()), read_report(RELEASED / name, judge)
    assert essentials(opened.to_dict()) == essentials(stored)
    assert [other.backend for other in opened.others] == [o["backend"] for o in stored["others"]]
    assert opened.findings[0].fixes[0].command == stored["findings"][0]["fixes"][0]["command"]


def test_judged_again_it_keeps_every_finding_and_notes_that_stop_training_get_graver():
    path = RELEASED / "running-session.json"
    stored, opened = json.loads(path.read_text()), read_report(path).to_dict()
    assert essentials(opened)[:3] == essentials(stored)[:3]
    assert essentials(opened)[4][:3] == essentials(stored)[4][:3]
    assert [f["id"] for f in opened["findings"]] == [f["id"] for f in stored["findings"]]
    # The last is about Keras's backend, and this session has imported JAX alone.
    assert [f["severity"] for f in opened["findings"][3:]] == ["error", "note"]
    assert len({report["findings"][0]["fixes"][0]["command"] for report in (stored, opened)}) == 1


def test_what_a_session_had_settled_is_carried_over():
    session = read_report(RELEASED / "running-session.json").snapshot.session
    assert session.others_with["jax"] == ("/home/user/.virtualenvs/other/bin/python",)
    assert (session.locks.imported, session.locks.start_of("jax").devices) == (("jax",), ("cpu",))
    assert session.locks.configured["JAX_PLATFORMS"] == "cpu"


@pytest.mark.parametrize("name", ["two-backends.md", "two-backends.txt"])
def test_two_verdicts_that_were_printed(name):
    stored, opened = read_report(RELEASED / "two-backends.json"), read_report(RELEASED / name)
    assert (opened.summary, opened.backend, opened.device) == (stored.summary, "jax", "gpu")
    assert [(f.id, f.severity) for f in opened.findings] == [
        (f.id, f.severity) for f in stored.findings
    ]
    assert "use_backend()" in opened.findings[-1].fixes[0].summary


def test_an_id_that_has_been_merged_is_still_explained(r_user):
    explanation = explain_finding("keras-backend-not-jax")
    assert explanation == explain_finding("keras-backend-other")
    in_r = r_user.r('jaxcheck::explain_finding("keras-backend-not-jax")').stdout
    assert in_r.split() == explanation.split()


def test_two_verdicts_are_known_by_more_than_their_words(tmp_path):
    stored = json.loads((RELEASED / "two-backends.json").read_text())
    edited = write(tmp_path / "edited.json", json.dumps({**stored, "summary": "Slow."}))
    assert read_report(edited).findings[0].id == "tensorflow-cpu-only"
