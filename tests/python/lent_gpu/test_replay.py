"""Every saved run of tools/check_real_gpu.py, against today's rules and parsers."""

import pytest
from real_gpu.comparison import disagreements
from real_gpu.origin import origin_of
from real_gpu.record import FORMAT, Operation, dumps, loads
from real_gpu.replay import misreadings
from real_gpu.table import complaints

from staging import ROOT

FIXTURES = ROOT / "tests/python/fixtures"
FILES = sorted(
    path
    for path in FIXTURES.rglob("*.json")
    if path.parent.name == "gpu-runs" or FORMAT in path.read_text()
)
SIMULATED = FIXTURES / "gpu-runs/simulator-rtx3090-jax-0.6.1.json"
every_file = pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)


@every_file
def test_the_name_the_label_and_the_evidence_give_one_origin(path):
    run = loads(path.read_text())
    assert path.name.partition("-")[0] == run.origin == origin_of(run)


@every_file
def test_todays_parsers_read_what_the_driver_said(path):
    answers = loads(path.read_text()).answers
    assert answers.smi or answers.inits
    assert misreadings(answers) == []


@every_file
def test_todays_rules_foretell_what_happened(path):
    run = loads(path.read_text())
    found = {(o.case, o.backend): disagreements(run, o) for o in run.outcomes}
    assert {case: texts for case, texts in found.items() if texts} == {}


def test_a_file_survives_being_read_and_written():
    run = loads(SIMULATED.read_text())
    assert loads(dumps(run)) == run
    assert len({o.quick.snapshot.variables for o in run.outcomes}) > 5


# ---- The replay can fail. These runs are made up from the simulator's, and are never saved. ----


def with_outcome(run, case, **changes):
    return run._replace(
        outcomes=tuple(o._replace(**changes) if o.case == case else o for o in run.outcomes)
    )


def with_reality(run, case, **changes):
    real = next(o.real for o in run.outcomes if o.case == case)
    return with_outcome(run, case, real=real._replace(**changes))


@pytest.fixture
def hardware():
    """As a sound GPU would have left it."""
    run = loads(SIMULATED.read_text())
    for outcome in (o for o in run.outcomes if o.real.device == "gpu"):
        snapshot = outcome.full.snapshot
        right = tuple(Operation(op.name, 1e-6) for op in outcome.real.operations)
        step = snapshot.rehearsal.steps[0]
        names = ("import", "backend", *(op.name for op in right))
        steps = tuple(step._replace(name=type(step.name)(name)) for name in names)
        snapshot = snapshot._replace(
            options=snapshot.options._replace(keras=False),
            rehearsal=snapshot.rehearsal._replace(steps=steps, output=""),
        )
        run = with_outcome(run, outcome.case, full=outcome.full._replace(snapshot=snapshot))
        run = with_reality(run, outcome.case, operations=right)
    return run._replace(answers=run.answers._replace(simulator_marks=()))


def test_only_a_right_product_with_no_mark_is_hardware(hardware):
    simulated = loads(SIMULATED.read_text())
    assert (origin_of(hardware), list(complaints(hardware))) == ("hardware", [])
    assert origin_of(hardware._replace(answers=simulated.answers)) == "unconfirmed"
    unmarked = simulated._replace(origin="hardware", answers=hardware.answers)
    assert origin_of(unmarked) == "unconfirmed"
    assert "healthy, jax: matmul has a relative error" in "\n".join(complaints(unmarked))


@pytest.mark.parametrize(
    ("case", "happened", "complaint"),
    [
        ("hidden", {"device": "cpu"}, "quick mode says none, but the device was cpu"),
        ("listed-twice", {"device": "gpu"}, "the diagnosis reports visible-devices-none, but"),
        ("default-share", {"pool_mib": 18432}, "should be 18144 MiB, but was 18432"),
        ("default-share", {"pool_mib": 16330}, "should be 18144 MiB, but was 16330"),
        ("default-share", {"pool_mib": None, "free_started_mib": 23000}, "but was 1192"),
        ("healthy", {"pool_mib": 18144}, "should be 0 MiB, but was 18144"),
        ("second-process", {"pool_mib": 18144}, "should not fit"),
        ("healthy", {"operations": (Operation("solve", 0.02),)}, "relative error of 0.02"),
        ("default-share", {"operations": (Operation("solve", None, "OOM"),)}, "did not foresee"),
    ],
)
def test_hardware_that_does_otherwise_fails_the_replay(hardware, case, happened, complaint):
    run = loads(dumps(with_reality(hardware, case, **happened)))
    found = [text for text in complaints(run) if text.startswith(f"{case}, jax: ")]
    assert any(complaint in text for text in found), found


def test_the_right_device_for_the_wrong_reason_fails_the_replay(hardware):
    run = with_outcome(hardware, "hidden", cause="libcuda-stub")
    assert "hidden, jax: quick mode does not name libcuda-stub" in complaints(run)


def test_the_replay_judges_afresh(hardware, monkeypatch):
    monkeypatch.setattr("jaxcheck.frameworks.jax.reservation.DEFAULT_FRACTION", 0.9)
    assert [text.partition(",")[0] for text in complaints(hardware)] == ["default-share"]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        (", 384", ", [N/A]", "CUDA's total should be 24576 MiB, but is 24192"),
        ("8.6", "8.9", "the capability is read as 8.9"),
        ("3090,", "3090, Ti,", "the name is read as"),
        (", ", "; ", "no GPU is read"),
    ],
)
def test_a_misread_answer_fails_the_replay(hardware, old, new, complaint):
    smi = tuple(a._replace(output=a.output.replace(old, new)) for a in hardware.answers.smi)
    assert complaint in "\n".join(misreadings(hardware.answers._replace(smi=smi)))


def test_a_driver_that_reads_the_variable_otherwise_fails_the_replay(hardware):
    works = hardware.answers.inits[0].init
    inits = tuple(
        a._replace(init=works) if a.visible_devices == "0,0" else a for a in hardware.answers.inits
    )
    (found,) = misreadings(hardware.answers._replace(inits=inits))
    assert "'0,0' should show 0 GPUs" in found
