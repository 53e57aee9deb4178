"""The rehearsal's work, done by JAX."""

from __future__ import annotations

import importlib
from typing import Any

from . import process
from .operations import Devices, Operations


class WithJax(Operations):
    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.jax: Any = importlib.import_module("jax")

    @staticmethod
    def variables(plan: dict[str, Any]) -> dict[str, str]:
        return {}  # JAX_PLATFORMS is enough

    @staticmethod
    def start(plan: dict[str, Any]) -> Devices:
        jax = importlib.import_module("jax")
        if plan["force_cpu"] and process.jax_option("jax_default_device") == "gpu":
            jax.config.update("jax_default_device", None)
        first, *others = devices = process.default_devices(jax.devices)
        names = [str(device.device_kind) for device in devices]
        return Devices(process.platform_of(first), names, [None, *others])  # users name no device

    def to_device(self, array: Any) -> Any:
        return self.jax.device_put(array, self.device)

    def multiply(self, a: Any, b: Any) -> Any:
        return self.jax.numpy.matmul(a, b, precision=self.jax.lax.Precision.HIGHEST)

    def matmul(self) -> None:
        super().matmul()
        # As users write it: their default precision, or a transfer guard, may stop just this.
        ones = self.jax.numpy.ones((2, 2))
        (ones @ ones).block_until_ready()

    def convolve(self, images: Any, kernels: Any) -> Any:
        lax = self.jax.lax
        return lax.conv(images, kernels, (1, 1), "VALID", precision=lax.Precision.HIGHEST)

    def solve_for(self, a: Any, b: Any) -> Any:
        return self.jax.numpy.linalg.solve(a, b)
