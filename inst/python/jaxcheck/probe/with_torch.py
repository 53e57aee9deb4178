"""The rehearsal's work, done by PyTorch."""

from __future__ import annotations

import importlib
import os
from typing import Any

from .operations import Devices, Operations


class WithTorch(Operations):
    def __init__(self, device: Any) -> None:
        super().__init__(device)
        self.torch: Any = importlib.import_module("torch")

    @staticmethod
    def variables(plan: dict[str, Any]) -> dict[str, str]:
        caches = dict.fromkeys(("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR"), plan["scratch"])
        return {**Operations.variables(plan), **caches}

    @staticmethod
    def start(plan: dict[str, Any]) -> Devices:
        """torch has no default but the CPU, so this picks a device as Keras does."""
        torch = importlib.import_module("torch")
        name = os.environ.get("KERAS_TORCH_DEVICE") if plan["keras"] else None
        if name is None:
            kinds = {"mps": torch.backends, "cuda": torch, "xpu": torch}
            present = (k for k in kinds if hasattr(kinds[k], k))
            name = next((k for k in present if getattr(kinds[k], k).is_available()), "cpu")
        device = torch.device(name)
        if device.type not in ("cuda", "xpu"):
            torch.empty(1, device=device)
            is_mps = device.type == "mps"
            return Devices(
                "gpu" if is_mps else device.type, ["Apple GPU" if is_mps else name], [name]
            )
        gpus = getattr(torch, device.type)
        gpus.init()
        first = device.index or 0
        order = [first, *(index for index in range(gpus.device_count()) if index != first)]
        handles = [f"{device.type}:{index}" for index in order]
        return Devices("gpu", [gpus.get_device_name(index) for index in order], handles)

    def to_device(self, array: Any) -> Any:
        return self.torch.tensor(array.tolist()).to(self.device)

    def to_host(self, array: Any) -> Any:
        return array.cpu().numpy()

    def multiply(self, a: Any, b: Any) -> Any:
        return a @ b

    def convolve(self, images: Any, kernels: Any) -> Any:
        return self.torch.nn.functional.conv2d(images, kernels)

    def solve_for(self, a: Any, b: Any) -> Any:
        if a.device.type == "mps":  # many releases have no solver there, and training needs none
            a, b = a.cpu(), b.cpu()
        return self.torch.linalg.solve(a, b)
