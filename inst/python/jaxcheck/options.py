"""What the user asked for, and whether it makes sense."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from typing import Optional

from .errors import UsageError
from .knowledge.gpus import capability_of

EXPECTATIONS = ("auto", "gpu", "cpu", "gpu-later")
LONGEST_TIMEOUT = 86400


@dataclass(frozen=True)
class Options:
    quick: bool = False
    expect: str = "auto"
    target_gpu: Optional[str] = None
    target_driver: Optional[str] = None
    timeout: Optional[float] = None
    all_gpus: bool = False
    keras: bool = True
    trials: bool = True

    def checked(self) -> Options:
        """These options in their usual spelling, or a UsageError."""
        expect = self.expect.strip().lower().replace("_", "-")
        if expect not in EXPECTATIONS:
            raise UsageError(f"expect must be one of {', '.join(EXPECTATIONS)}: {self.expect!r}")
        if self.timeout is not None and not 0 < self.timeout <= LONGEST_TIMEOUT:
            raise UsageError(f"timeout must be above 0 and at most {LONGEST_TIMEOUT} seconds")
        if self.target_gpu is not None and capability_of(self.target_gpu) is None:
            raise UsageError(
                f"the GPU {self.target_gpu[:80]!r} is not in jaxcheck's table. Give its compute "
                "capability, such as 8.6: `nvidia-smi --query-gpu=compute_cap --format=csv` "
                "prints it."
            )
        driver = self.target_driver
        if driver is not None:
            driver = driver.strip(" \t\r\n\"'").lstrip("rRvV")
            if not re.fullmatch(r"\d{3,4}(\.\d{1,4}){0,2}", driver):
                raise UsageError(
                    "the target driver must be a driver version such as 580 or 535.104.05, "
                    f"not a CUDA version or a name: {self.target_driver!r}"
                )
        if expect == "auto" and (self.target_gpu or driver):
            expect = "gpu-later"
        return replace(self, expect=expect, target_driver=driver)

    def deadline(self, usual_seconds: float) -> float:
        return self.timeout or usual_seconds
