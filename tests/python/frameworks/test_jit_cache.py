"""A GPU that the build has no machine code for starts slowly, once."""

import os

import pytest

import snapshots as m
from jaxcheck.collect.rehearsal import aim_of
from jaxcheck.judge.judging import judge
from jaxcheck.probe.containment import Containment
from staging import write

BY_PTX = m.both(m.TENSORFLOW, m.RTX_5080)


def cache_in_rehearsal(monkeypatch, scratch, env, *changes):
    monkeypatch.setattr(os, "environ", env)
    containment = Containment(
        {**aim_of(m.machine(*changes))._asdict(), "scratch": str(scratch)}, {}
    )
    containment.apply()
    containment.apply()
    folder = scratch / os.path.relpath(env["CUDA_CACHE_PATH"], scratch)
    assert folder.resolve().parent == scratch
    return sorted(str(file.relative_to(folder)) for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize("named", [False, True])
def test_the_rehearsal_starts_from_a_copy_of_the_users_cache(monkeypatch, tmp_path, named):
    own = tmp_path / ("shared" if named else ".nv/ComputeCache")
    for name in ("index", "3/a/5c1e0f", "data/images.tar"):
        write(own / name, name)
    env = {"HOME": str(tmp_path), **({"CUDA_CACHE_PATH": str(own)} if named else {})}
    copied = cache_in_rehearsal(monkeypatch, tmp_path / "a", dict(env), BY_PTX)
    assert copied == ["3/a/5c1e0f", "index"]
    assert cache_in_rehearsal(monkeypatch, tmp_path / "b", dict(env), m.TENSORFLOW) == []


def test_no_cache_is_no_trouble(monkeypatch, tmp_path):
    assert cache_in_rehearsal(monkeypatch, tmp_path / "a", {"HOME": str(tmp_path)}, BY_PTX) == []


@pytest.mark.parametrize("step", ["backend", "matmul", "keras"])
def test_a_timeout_is_put_down_to_the_compiling(step):
    slow = m.rehearsal(step, "timeout", "did not answer in 120 s")
    (finding,) = judge(m.machine(BY_PTX, slow)).findings
    assert (finding.id, finding.severity) == ("gpu-code-missing", "error")
    assert "likely cause" in " ".join(finding.evidence)
    assert any("--timeout" in fix.summary for fix in finding.fixes)
    assert "cannot do its work" not in judge(m.machine(BY_PTX, slow)).summary
    assert judge(m.machine(m.TENSORFLOW, slow)).findings[0].id.endswith("-failed")
