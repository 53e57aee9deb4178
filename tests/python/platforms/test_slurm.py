"""Real Slurm, whose nodes have simulated GPUs or none."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from r_user import rscript
from staging import BUSY_3090, LAUNCH, ROOT, Report, cached, cpu_python, need, write

pytestmark = pytest.mark.platforms


@pytest.fixture
def cluster(r_user):
    need(shutil.which("slurmctld", path="/usr/sbin") and os.geteuid() == 0, "Slurm and root")
    command = write(r_user.tmp / "bin/jaxcheck", f"#!{sys.executable}\n{LAUNCH}\n", 0o755)
    r_user.env["PATH"] = f"{command.parent}:{Path(rscript()).parent}:/usr/bin:/usr/sbin"

    def run(script, gpus):
        r_user.gpu = BUSY_3090 * gpus or None
        apart = ("unshare", "--net", "--uts", "--pid", "--fork", "--mount-proc")
        slurm = Path(__file__).with_name("slurm.sh")
        done = r_user.run(*apart, slurm, r_user.tmp / "slurm", gpus, script)
        return {p.stem: Report(json.loads(p.read_text())) for p in r_user.cwd.glob("*.json")}, done

    return run


def quick(python, more=""):
    return f"jaxcheck --quick --no-keras --format json --python {python} {more}"


def test_a_job_on_a_node_without_gpus(cluster):
    cuda = cached("envs/cuda12")
    jobs = {
        "cuda": f"srun {quick(cuda)}",
        "cpu": f"srun {quick(cpu_python())}",
        "meant": f"srun {quick(cuda, '--expect cpu')}",
        "wanted": f"srun {quick(cuda, '--expect gpu')}",
        "login": quick(cuda, "--expect gpu"),
        "salloc": f"salloc --quiet {quick(cuda, '--expect gpu')}",
    }
    reports, done = cluster("\n".join(f"{job} >{name}.json" for name, job in jobs.items()), 0)
    assert {name: (r["status"], r.serious) for name, r in reports.items()} == {
        "cuda": ("warning", ["slurm-job-without-gpu"]),
        "cpu": ("ok", []),
        "meant": ("ok", []),
        "wanted": ("error", ["slurm-job-without-gpu"]),
        "login": ("error", ["slurm-login-node"]),
        "salloc": ("error", ["slurm-login-node"]),
    }, done.stderr
    assert "--gres=gpu:1" in reports["cuda"].command and "salloc" in reports["salloc"].evidence


def test_a_job_that_sees_gpus_it_was_not_given(cluster, r_user):
    job = quick(cached("envs/cuda12"))
    script = f"""srun {job} >without.json
        srun --gres=gpu:1 {job} >with.json
        sbatch --quiet --wait --gres=gpu:1 --output=batch.json --wrap '{job}'"""
    reports, done = cluster(script, 2)
    assert {name: (r["status"], r.serious) for name, r in reports.items()} == {
        "without": ("error", ["slurm-job-without-gpu"]),
        "with": ("ok", []),
        "batch": ("ok", []),
    }, done.stderr
    assert "cannot do its work" not in reports["without"]["summary"]


def test_the_vignettes_recipe(cluster, r_user):
    vignette = (ROOT / "vignettes/docker-ci-clusters.Rmd").read_text()
    recipe = re.search(r"```sh\n(srun .*?)```", vignette, re.DOTALL)[1]
    r_user.env["RETICULATE_PYTHON"] = str(cached("envs/cuda12/bin/python"))
    recipe = recipe.replace("--nodes=4", "--nodes=2").replace("(format", "(trials = FALSE, format")
    reports, done = cluster(recipe, 2)
    assert {name: r["device"] for name, r in reports.items()} == {"node1": "gpu", "node2": "gpu"}
    assert done.returncode == 0 and "node1" in done.stdout and "node2" in done.stdout
