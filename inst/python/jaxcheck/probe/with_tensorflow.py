"""The rehearsal's work, done by TensorFlow."""

from __future__ import annotations

import importlib
from typing import Any

from . import process
from .operations import Devices, Operations


class WithTensorflow(Operations):
    hooked_by_keras3 = False

    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.tf: Any = importlib.import_module("tensorflow")

    @staticmethod
    def variables(plan: dict[str, Any]) -> dict[str, str]:
        """Without the logging, it falls back to the CPU and names no cause."""
        logging = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "dso_loader=1"}
        return {**Operations.variables(plan), **logging}

    @staticmethod
    def start(plan: dict[str, Any]) -> Devices:
        config = importlib.import_module("tensorflow").config
        # Listing the physical devices succeeds even on a driver that is too old to use them.
        handles = [device.name for device in config.list_logical_devices("GPU")]
        names = process.tensorflow_gpus()
        return Devices("gpu", names, handles) if handles else Devices("cpu", ["cpu"], ["/CPU:0"])

    def _compute(self, operation: Any, *arrays: Any) -> Any:
        with self.tf.device(self.device):
            return super()._compute(operation, *arrays)

    def to_device(self, array: Any) -> Any:
        return self.tf.identity(array)

    def multiply(self, a: Any, b: Any) -> Any:
        return self.tf.matmul(a, b)

    def convolve(self, images: Any, kernels: Any) -> Any:
        move = self.tf.transpose  # on the CPU it takes the channels only last
        result = self.tf.nn.conv2d(
            move(images, (0, 2, 3, 1)), move(kernels, (2, 3, 1, 0)), 1, "VALID"
        )
        return move(result, (0, 3, 1, 2))

    def solve_for(self, a: Any, b: Any) -> Any:
        return self.tf.linalg.solve(a, b)
