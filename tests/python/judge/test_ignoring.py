"""Ignoring a finding changes what counts, and never what is so."""

import io

import pytest

import snapshots as m
from faults import FAULTS, FRACTION
from jaxcheck.api import explain_log
from jaxcheck.envs.blame import fault_of_environment
from jaxcheck.envs.dialogue import Dialogue
from jaxcheck.envs.pinning import write_pin
from jaxcheck.envs.repairing import package_fix_of
from jaxcheck.model.errors import InstallError
from jaxcheck.model.snapshot import Gap
from jaxcheck.render.text import Style, render
from jaxcheck.reports.saved import parse_report
from screens import height, report_of

LIVE = [name for name, (place, fault, _) in FAULTS.items() if not m.machine(place, fault).log]
ON_CPU = m.variable("JAX_PLATFORMS", "cpu")
GREEDY = m.variable(FRACTION, "0.99")


def ignoring(*ids):
    return m.options(ignore=ids)


def weights(report):
    return {finding.id: (finding.severity, finding.would_be) for finding in report.findings}


@pytest.mark.parametrize("name", LIVE)
def test_no_fault_is_made_to_look_sound(name):
    fault = FAULTS[name][:2]
    plain = report_of(*fault)
    report = report_of(*fault, ignoring(*weights(plain)))
    assert (report.device, report.summary) == (plain.device, plain.summary)
    for before, after in zip(plain.stages, report.stages):
        assert after.status in (before.status, "failed") or before.status in ("passed", "skipped")
    assert weights(plain).keys() <= weights(report).keys()
    if plain.status != "ok":
        text = render(report, Style())
        assert text[0] != "✔" and "ignored by the argument" in " ".join(text.split())
        assert height(text) <= max(23, height(render(plain, Style())) + 1)
        assert package_fix_of(report) is None
    if plain.status == "error" and report.status != "error":
        assert (report.device, report.snapshot.options.expect) == ("cpu", "auto")
        assert report.snapshot.rehearsal is None or report.snapshot.rehearsal.platform == "cpu"
    if plain.status == "warning":
        assert weights(report)[name] == ("note", "warning")
    saved = parse_report(report.to_json(), "saved")
    assert saved.to_dict() == {**report.to_dict(), "from_file": "judged"}


@pytest.mark.parametrize(
    ("expect", "status"), [("auto", "ok"), ("gpu", "error"), ("gpu-later", "error")]
)
def test_the_cpu_is_accepted_only_where_no_gpu_is_demanded(expect, status):
    report = report_of(ON_CPU, m.options(expect=expect), ignoring("jax-platforms-cpu"))
    assert (report.status, report.findings[0].ignored_by) == (status, "the argument")


def test_an_error_beside_the_ignored_one_leads():
    report = report_of(ON_CPU, *FAULTS["keras-too-old"][:2], ignoring("jax-platforms-cpu"))
    assert list(weights(report).items()) == [
        ("keras-too-old", ("error", None)),
        ("jax-platforms-cpu", ("note", "error")),
    ]


def test_a_warning_that_the_ignored_one_stood_for_now_counts():
    faults = GREEDY, m.variable("XLA_PYTHON_CLIENT_PREALLOCATE", "FALSE")
    assert list(weights(report_of(*faults))) == ["preallocate-still-on"]
    report = report_of(*faults, ignoring("preallocate-still-on"))
    assert (report.status, report.findings[0].id) == ("warning", "memory-overcommitted")
    assert next(stage.status for stage in report.stages if stage.name == "memory") == "warning"
    assert report_of(*faults, ignoring(*weights(report))).status == "ok"


def test_what_follows_from_an_accepted_cpu_need_not_be_ignored_too():
    faults = m.variable("CUDA_VISIBLE_DEVICES", ""), m.cuinit(100)
    report = report_of(*faults, ignoring("visible-devices-none"))
    assert (report.status, weights(report)["cuinit-failed"]) == ("ok", ("note", "error"))


def test_an_ignored_error_does_not_excuse_what_was_not_checked():
    faults = ON_CPU, m.facts(gaps=(Gap("settings", "OSError: no"),))
    assert "not-checked" not in weights(report_of(*faults))
    report = report_of(*faults, ignoring("jax-platforms-cpu"))
    assert (report.status, report.findings[0].id) == ("warning", "not-checked")


def test_what_was_not_checked_is_not_pinned(tmp_path):
    report = report_of(m.facts(gaps=(Gap("settings", "OSError: no"),)), ignoring("not-checked"))
    assert (report.status, report.device) == ("ok", "unknown")
    with pytest.raises(InstallError, match="could not tell"):
        write_pin(report, str(tmp_path), Dialogue(print, print, print, None))


def test_a_build_still_tries_other_packages():
    report = report_of(*FAULTS["jax-cpu-only"][:2], ignoring("jax-cpu-only"))
    assert (report.status, fault_of_environment(report).id) == ("ok", "jax-cpu-only")


@pytest.mark.parametrize("form", [str, lambda report: report.to_markdown()])
def test_a_pasted_report_keeps_the_fact_and_gets_no_tick(form):
    projects = m.options(project_ignores={"jax-platforms-cpu": "/p/.jaxcheck-ignore:3"})
    pasted = explain_log(io.BytesIO(form(report_of(ON_CPU, projects)).encode()))
    assert (pasted.status, pasted.device) == ("ok", "cpu")
    assert weights(pasted) == {"jax-platforms-cpu": ("note", "error")}
    assert "/p/.jaxcheck-ignore:3" in pasted.findings[0].title
    assert render(pasted, Style())[0] == "i"
