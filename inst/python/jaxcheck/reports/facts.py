"""A report's facts by name, as Markdown lists them and comparisons set them side by side."""

from __future__ import annotations

import re

from jaxcheck.model.backends import BACKENDS
from jaxcheck.model.kinds import Route, Source
from jaxcheck.model.report import Report

ABSENT = "(none)"
# These differ between jobs that are alike, so they count only where a finding names them.
INCIDENTAL = re.compile(r"SLURM_.*|CUDA_VISIBLE_DEVICES|NVIDIA_VISIBLE_DEVICES|free memory")


def facts_of(report: Report) -> dict[str, str]:
    if report.from_file == Source.PASTED:
        return report.facts and {"backend": report.backend, **report.facts}  # 0.1.0 left JAX out
    snapshot = report.snapshot
    python, driver, session = snapshot.python, snapshot.driver, snapshot.session
    smi = driver.smi if driver else None
    gpus = smi.gpus if smi else ()
    ptxas = snapshot.compiler.ptxas if snapshot.compiler else None
    facts: dict[str, object] = {
        "system": f"{snapshot.host.system} {snapshot.host.machine}".strip(),
        "backend": snapshot.backend,
        "container": snapshot.host.container,
        "R": session and session.r_version,
        "reticulate": session and session.reticulate,
        "keras3": session and session.keras3,
        "Python chosen by": session and session.chosen_by,
        "Python": python and f"{python.path} {python.version or python.failure}",
        "driver": smi and (smi.version or smi.message),
        "kernel module": driver and driver.module_version,
        "cuInit": driver and driver.init and driver.init.code,
        "device files": driver and driver.device_files and "present",
        "GPUs": ", ".join(gpu.name for gpu in gpus),
        "free memory": ", ".join(f"{gpu.free_mib} MiB" for gpu in gpus if gpu.free_mib is not None),
        "ptxas": ptxas and f"{ptxas.path} {ptxas.version}",
        "keras.json": snapshot.keras_file and snapshot.keras_file.backend,
        "ignored": ", ".join(sorted({f.id for f in report.findings if f.ignored_by})),
    }
    for package in snapshot.installation.packages if snapshot.installation else ():
        facts[package.name] = package.version + (" (damaged)" if package.damaged else "")
    for library in snapshot.libraries or ():
        file = library.loaded
        own = library.through == Route.ENVIRONMENT
        facts[library.soname] = file and (
            "the environment's own" if own else f"{file.path} {file.version or ''}".strip()
        )
    facts.update({variable.name: variable.value or '""' for variable in snapshot.variables})
    return {name: str(value) for name, value in facts.items() if value}


def resting_on(fact: str, report: Report) -> list[str]:
    word = "free" if fact == "free memory" else fact
    pattern = re.compile(
        rf"(?<![\w-]){re.escape(word)}(?![\w-])",
        re.IGNORECASE if word.islower() and word not in BACKENDS else 0,
    )
    return [f.id for f in report.serious if pattern.search(" ".join((f.title, *f.evidence)))]
