"""What keeps a process from a GPU that is wanted. These exclude each other: the first stands."""

from __future__ import annotations

from jaxcheck.cuda.case import Case
from jaxcheck.model.kinds import Device
from jaxcheck.model.steps import Step
from jaxcheck.records.cause import At, Cause, Found
from jaxcheck.records.checks import SEE_SMI
from jaxcheck.records.remedies import longer_wait, root_fix


class Obstacle(Cause, at=At.DRIVER):
    breaks = (Step.BACKEND,)
    hides: tuple[str, ...] = ("cuinit-failed", "nvidia-smi-failed")

    def obstructs(self, case: Case) -> Found:
        return ()

    def can_tell(self, case: Case) -> bool:
        """A Jetson's driver has other files, and may have no nvidia-smi."""
        return case.shows_absence and case.on_linux and not case.host.jetson

    def test_for_gpu(self, case: Case) -> Found:
        driver = case.driver
        started = driver.init and driver.init.uuids and driver.device_files
        is_due = case.wants_cuda and not case.later and case.snapshot.driver and not started
        device = case.device_without_driver if driver.device_files else case.fallback
        for found in self.obstructs(case) if is_due and self.can_tell(case) else ():
            yield found._replace(device=found.device or device, exclusive=True)


class NotGiven(Obstacle):
    """Where a text shows such a place, it is the likeliest reason that no GPU is in sight."""

    also_from = dict.fromkeys(
        ("on-cpu", "no-gpu-found", "gpu-requested", "on-tf-cpu", "on-torch-cpu", "torch-no-gpu")
        + ("in-cuda-init", "smi-no-devices", "no-device", "no-libcuda", "no-kernel-driver")
        + ("no-visible", "no-smi"),
        9,
    )
    check = SEE_SMI

    def is_likely(self, case: Case) -> object:
        return True


class DriverNotAnswering(Obstacle, id="driver-not-answering"):
    title = "The NVIDIA driver does not answer"
    meaning = """nvidia-smi or the driver's first call did not return in time. A large machine can
    take tens of seconds. A driver that never answers is stuck."""
    advice = "Raise the timeout. If that does not help, reboot."
    device = Device.UNKNOWN
    hides = ("nvidia-smi-failed", "python-choice-failed")

    def obstructs(self, case: Case) -> Found:
        smi, init = case.driver.smi, case.driver.init
        silent = [smi.message] if smi and smi.status is None else []
        if init:
            silent = [*silent, init.message] if init.code is None else []
        if silent:
            stuck = root_fix("If it never answers, the driver is stuck: reboot.")
            yield self.found(*filter(None, silent), longer_wait(case), stuck)
