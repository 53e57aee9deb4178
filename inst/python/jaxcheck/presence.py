"""Is there a GPU, and is JAX expected to use one? The rehearsal and the rules must agree."""

from __future__ import annotations

from .snapshot import Snapshot


def has_card(snapshot: Snapshot) -> bool:
    """Any sign of an NVIDIA card. /dev/dxg is none: WSL has it with any make of GPU."""
    driver = snapshot.driver
    if driver is None:
        return False
    smi, rehearsal = driver.smi, snapshot.rehearsal
    return bool(
        driver.cards
        or driver.module_version
        or any("nvidia" in path for path in driver.device_files)
        or (smi and (smi.gpus or smi.status is None))
        or (driver.init and driver.init.uuids)
        or (rehearsal and rehearsal.platform == "gpu")
    )


def gpu_is_wanted(snapshot: Snapshot) -> bool:
    expect = snapshot.options.expect
    return has_card(snapshot) if expect == "auto" else expect != "cpu"


def gpu_is_within_reach(snapshot: Snapshot) -> bool:
    """Whether a `gpu-later` check can use a local GPU: not if it is about another machine."""
    options, driver = snapshot.options, snapshot.driver
    elsewhere = options.target_gpu or options.target_driver
    return bool(not elsewhere and driver and driver.init and driver.init.uuids)
