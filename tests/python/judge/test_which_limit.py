"""Which limit a session hit, in the cases that are too slow or too rare to stage."""

import pytest

import snapshots as m
from jaxcheck.fixes.commands import with_commands
from jaxcheck.frameworks.common.shortage import latest_shortage
from jaxcheck.judge.judging import judge
from jaxcheck.model import snapshot as s
from jaxcheck.render import text

TOTAL = m.GPU.total_mib
FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
ON_DEMAND = m.variable("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
GRAPH = "RESOURCE_EXHAUSTED: Underlying backend ran out of memory trying to instantiate CUDA graph"


def asks(mib, device=0):
    return f"Out of memory while trying to allocate {mib}.00MiB with allocator GPU_{device}_bfc"


def ran_out(error, held, limit, *changes, others=0, named=True, started=(), counted=True):
    users = (s.GpuUser(1, "R", held + 400), *[s.GpuUser(7, "python", others)] * bool(others))
    gpu = m.GPU._replace(free_mib=TOTAL - held - 400 - others, users=users * named)
    counters = (s.Counters("jax", 0, 100, 200, held, limit),) * counted
    locks = s.Locks(1, ("jax",), None, (s.Started("jax", "gpu", ("RTX",)), *started), counters)
    session = m.session(locks=locks, shortage=latest_shortage([error]))
    return judge(m.machine(m.smi(gpus=(gpu,)), session, *changes))


@pytest.mark.parametrize("named", [True, False], ids=["on a host", "in a container"])
@pytest.mark.parametrize(
    ("error", "held", "limit", "changes", "others", "cause"),
    [
        (asks(19000), 18432, 18432, (), 0, "memory-fraction-too-low"),
        (asks(19000), 18432, TOTAL, (), 0, "memory-fraction-too-low"),  # a pool that may grow
        (asks(19000), 18432, 18432, (), 900, "memory-fraction-too-low"),  # and a desktop
        (asks(900), 24000, TOTAL, (), 0, "work-too-large"),  # it has grown
        (asks(23900), 18432, 18432, (), 0, "work-too-large"),  # no safe fraction is enough
        (asks(23000), 22118, TOTAL, (m.variable(FRACTION, "1.00"),), 0, "work-too-large"),
        (asks(30000), 9000, 18432, (), 14000, "work-too-large"),
        (asks(12000), 9000, 18432, (), 14000, "gpu-memory-full"),
        (asks(12000), 2457, 2457, (m.variable(FRACTION, ".1"),), 14000, "memory-fraction-too-low"),
        (asks(3000), 2457, 2457, (m.variable(FRACTION, ".1"),), 14000, "memory-fraction-too-low"),
        (asks(19000), 18432, 18432, (), 5000, "memory-fraction-too-low"),
        (asks(12000), 9000, 18432, (), 0, "gpu-memory-full"),  # it has ended since
        (asks(3000), 256, 18432, (ON_DEMAND,), 0, "out-of-memory"),
        (GRAPH, 24084, 24084, (m.variable(FRACTION, ".98"),), 0, "memory-overcommitted"),
    ],
)
def test_the_limit_that_was_hit(error, held, limit, changes, others, cause, named):
    report = ran_out(error, held, limit, *changes, others=others, named=named)
    assert [finding.id for finding in report.findings if finding.severity != "note"] == [cause]
    assert (report.status, report.device) == ("warning", "gpu")
    assert len(text.render(report).splitlines()) <= 24


def test_a_higher_fraction_leaves_the_others_their_memory():
    report = ran_out(asks(3000), 2457, 2457, m.variable(FRACTION, ".1"), others=14000)
    (value,) = report.findings[0].fixes[0].actions[0].values
    assert 3100 < float(value) * TOTAL < TOTAL - 14000 - 400


def test_tensorflow_in_the_same_session_is_no_other_process():
    started = (s.Started("tensorflow", "gpu"),)
    report = ran_out(asks(3000), 1000, 18432, others=22000, named=False, started=started)
    assert report.findings[0].title == "TensorFlow holds GPU memory that JAX needed"


def test_without_figures_no_limit_is_named():
    report = ran_out(asks(3000), 20000, None, ON_DEMAND, named=False, counted=False)
    assert report.findings[0].id == "out-of-memory"


def test_another_frameworks_error_is_not_laid_on_jax():
    error = "torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 30.00 GiB"
    assert ran_out(error, 18432, 18432).status == "ok"


def test_the_error_names_its_gpu():
    assert latest_shortage([asks(5, device=3)]).device == 3


def test_where_both_limits_bind_neither_is_offered_as_the_cure():
    (finding,) = ran_out(asks(19000), 18432, 18432, others=5000).findings
    assert "others hold 5000 MiB" in " ".join(finding.evidence) and "pid 7" in str(finding.evidence)
    assert not any(fix.actions for fix in finding.fixes)


def test_a_higher_fraction_is_set_after_keras3_has_had_its_say():
    keras3 = m.session(keras3="1.5.1", packages_loaded=("keras3",))
    report = with_commands(ran_out(asks(3000), 2457, 2457, m.variable(FRACTION, ".1"), keras3))
    (finding,) = (finding for finding in report.findings if finding.stage == "memory")
    lines = finding.fixes[0].command.splitlines()
    assert lines[-2].startswith("use_backend") and FRACTION in lines[-1]
