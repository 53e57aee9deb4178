"""What earlier releases stored opens whole. These fixtures were written by those releases."""

import json

import pytest

from jaxcheck import read_report
from staging import ROOT

RELEASED = ROOT / "tests/python/fixtures/released"


def essentials(report):
    findings = [(f["id"], f["severity"], f["title"], f["backend"]) for f in report["findings"]]
    return report["status"], report["device"], report["summary"], report["backends"], findings


@pytest.mark.parametrize("judge", [True, False])
@pytest.mark.parametrize("name", ["running-session.json", "two-backends.json"])
def test_a_stored_report_keeps_its_verdict_and_findings(name, judge):
    stored, opened = json.loads((RELEASED / name).read_text()), read_report(RELEASED / name, judge)
    assert essentials(opened.to_dict()) == essentials(stored)
    assert [other.backend for other in opened.others] == [o["backend"] for o in stored["others"]]
    assert opened.findings[0].fixes[0].command == stored["findings"][0]["fixes"][0]["command"]


def test_what_a_session_had_settled_is_carried_over():
    session = read_report(RELEASED / "running-session.json").snapshot.session
    assert session.others_with["jax"] == ("/home/user/.virtualenvs/other/bin/python",)
    assert (session.locks.imported, session.locks.start_of("jax").devices) == (("jax",), ("cpu",))
    assert session.locks.configured["JAX_PLATFORMS"] == "cpu"
