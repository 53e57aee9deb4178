"""Small computations on a device, checked against NumPy in float64 on the host."""

from __future__ import annotations

import contextlib
import importlib.util
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

# Ampere and later multiply in TF32, whose error is near 1e-3.
TOLERANCE = 1e-2
SIZE = 64


class WrongValuesError(Exception):
    pass


def relative_error(result: Any, reference: Any) -> float:
    np = importlib.import_module("numpy")
    values = np.asarray(result, dtype=np.float64)
    if values.shape != reference.shape:
        raise WrongValuesError(f"the result has shape {values.shape}, not {reference.shape}")
    with np.errstate(all="ignore"):
        return float(np.linalg.norm(values - reference) / np.linalg.norm(reference))


def check(result: Any, reference: Any) -> None:
    error = relative_error(result, reference)
    if not error <= TOLERANCE:  # NaN fails this test too
        raise WrongValuesError(f"the relative error is {error:.2g}; up to {TOLERANCE} is accepted")


class Devices(NamedTuple):
    platform: str  # of the default one
    names: list[str]
    handles: list[Any]  # the default one first


class Operations(ABC):
    """One method for each step of the compute stage. A framework supplies the arithmetic."""

    hooked_by_keras3 = True

    @staticmethod
    def variables(plan: dict[str, Any]) -> dict[str, str]:
        """Those that keep the rehearsal to itself, beside what every framework gets."""
        return {"CUDA_VISIBLE_DEVICES": "-1"} if plan["force_cpu"] else {}

    def __init__(self, device: Any) -> None:
        self.np: Any = importlib.import_module("numpy")
        self.device = device
        self.check: Callable[[Any, Any], None] = check  # a caller may measure instead
        self.generator = self.np.random.default_rng(0)

    @staticmethod
    @abstractmethod
    def start(plan: dict[str, Any]) -> Devices: ...

    @abstractmethod
    def to_device(self, array: Any) -> Any: ...

    @abstractmethod
    def multiply(self, a: Any, b: Any) -> Any: ...

    @abstractmethod
    def convolve(self, images: Any, kernels: Any) -> Any:
        """Both have their channels first, and so has the result."""

    @abstractmethod
    def solve_for(self, a: Any, b: Any) -> Any: ...

    def to_host(self, array: Any) -> Any:
        return array

    def _random(self, *shape: int) -> Any:
        return self.generator.standard_normal(shape)

    def _compute(self, operation: Any, *arrays: Any) -> Any:
        return self.to_host(operation(*(self.to_device(a.astype("float32")) for a in arrays)))

    def transfer(self) -> None:
        values = self._random(SIZE, SIZE)
        self.check(self._compute(lambda same: same, values), values)

    def matmul(self) -> None:
        for stack in ((), (2,)):  # attention multiplies stacks, for which BLAS has other routines
            a, b = self._random(*stack, SIZE, SIZE), self._random(*stack, SIZE, SIZE)
            self.check(self._compute(self.multiply, a, b), a @ b)

    def convolution(self) -> None:
        images, kernels = self._random(2, 4, 16, 16), self._random(8, 4, 3, 3)
        reference = sum(
            self.np.einsum("nchw,oc->nohw", images[..., i : i + 14, j : j + 14], kernels[..., i, j])
            for i in range(3)
            for j in range(3)
        )
        self.check(self._compute(self.convolve, images, kernels), reference)

    def solve(self) -> None:
        a = self._random(SIZE, SIZE) + SIZE * self.np.eye(SIZE)  # well conditioned
        b = self._random(SIZE, 4)
        self.check(self._compute(self.solve_for, a, b), self.np.linalg.solve(a, b))


def train_one_step(from_r: Any = None) -> None:
    """`from_r` is a matrix as reticulate converted it, or why it could not. None outside R."""
    keras = importlib.import_module("keras")
    np = importlib.import_module("numpy")
    with contextlib.suppress(AttributeError):  # which would hide Keras's own part in a failure
        keras.config.disable_traceback_filtering()
    if isinstance(from_r, str):
        raise TypeError(from_r)
    inputs = np.linspace(-1, 1, 32).reshape(8, 4) if from_r is None else from_r
    model = keras.Sequential([keras.Input((4,)), keras.layers.Dense(1)])
    model.compile(optimizer="sgd", loss="mse")
    loss = model.fit(inputs, inputs.sum(axis=1), epochs=1, verbose=0).history["loss"][0]
    model.get_weights()  # as saving does, which would otherwise fail only after the training
    if not np.isfinite(loss):
        raise WrongValuesError(f"the loss after one step is {loss}")


def make_a_batch() -> None:
    tf = importlib.import_module("tensorflow")
    rows = tf.data.Dataset.from_tensor_slices(importlib.import_module("numpy").arange(4))
    batch = next(iter(rows.map(lambda n: n + 1).batch(2))).numpy().tolist()
    if batch != [1, 2]:
        raise WrongValuesError(f"the first batch is {batch}, not [1, 2]")


def import_keras_hub() -> None:
    importlib.import_module("keras_hub")
    # keras-hub hides an ImportError of this, until a tokenizer needs it.
    if importlib.util.find_spec("tensorflow_text"):
        importlib.import_module("tensorflow_text")
