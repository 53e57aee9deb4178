"""A CUDA release is rows in tables. Until it has them, it costs no finding."""

import pytest
from test_rules import report_of, serious

import snapshots as m
from jaxcheck.cuda import releases
from jaxcheck.cuda.framework import LINUX, Offer
from jaxcheck.envs.recipes import recipes
from jaxcheck.frameworks.table import FRAMEWORKS, case_of

CUDA14 = m.both(
    m.CPU_ONLY, m.package("jax-cuda14-plugin", "0.10.2"), m.package("jax-cuda14-pjrt", "0.10.2")
)
NEW_DRIVER = m.driver_version("700.12")


@pytest.fixture
def rows(monkeypatch):
    monkeypatch.setitem(releases.MAJORS, 14, releases.Major("700", "8.0", {}))
    for name, offer in {
        "jax": Offer(14, "jax[cuda{}]", LINUX, first="0.10"),
        "tensorflow": Offer(14, "tensorflow[and-cuda]>=2.30", LINUX, first="2.30"),
        "torch": Offer(14, "torch>=2.30", LINUX, first="2.30"),
    }.items():
        offers = (offer, *FRAMEWORKS[name].offers)
        monkeypatch.setitem(FRAMEWORKS, name, FRAMEWORKS[name]._replace(offers=offers))


def command(*changes):
    return report_of(*changes).findings[0].fixes[0].command


@pytest.mark.parametrize(
    ("backend", "wanted"),
    [
        ("jax", "jax[cuda14]"),
        ("tensorflow", "tensorflow[and-cuda]>=2.30"),
        ("torch", "torch>=2.30"),
    ],
)
def test_a_build_and_a_fix_both_take_it_up(rows, backend, wanted):
    empty = m.both(m.NO_JAX, m.facts(backend=backend), NEW_DRIVER)
    best = recipes(case_of(m.machine(empty)))[0]
    assert (best.major, best.requirements[0]) == (14, wanted)
    assert wanted in command(empty)


def test_several_backends_take_it_up_together(rows):
    best = recipes(case_of(m.machine(m.NO_JAX, NEW_DRIVER)), (), ("tensorflow", "torch"))[0]
    assert (best.major, best.without_cuda) == (14, ())


@pytest.mark.parametrize("lacking", [m.both(), m.both(NEW_DRIVER, m.gpu(capability="7.5"))])
def test_an_older_driver_or_gpu_gets_the_cuda_before(rows, lacking):
    assert "jax[cuda13]==0.10.2" in command(m.CPU_ONLY, lacking)
    report = report_of(CUDA14, lacking)
    assert serious(report) in (["driver-too-old"], ["gpu-too-old"])
    assert "jax[cuda13]==0.10.2" in report.findings[0].fixes[0].command


def test_without_its_rows_it_loses_no_finding():
    plugin = m.both(m.package("jax", "0.10.2"), m.package("jaxlib", "0.10.2"), CUDA14)
    beside_keras = report_of(m.KERAS_ON_TENSORFLOW, m.CPU_BUILD, plugin)
    assert serious(beside_keras) == ["tensorflow-cpu-only"]
    stale = m.both(CUDA14, m.package("jaxlib", "0.10.0"))
    assert "jax[cuda14]==0.10.2" in command(stale)
    assert serious(report_of(CUDA14, m.cuinit(0, "13.0"))) == ["driver-too-old"]
