"""On PyTorch: runs Keras's training step on fake tensors, and counts those that are alive."""

from __future__ import annotations

import contextlib
import gc
import importlib
import itertools
import weakref
from collections.abc import Iterator
from typing import Any
from unittest import mock

from .footprint import size_of, variables_of
from .rollback import stateful_objects
from .room import LIBRARIES, MIB, Room, check_memory_is_its_own, in_ram
from .step import CONVOLUTION_SHARE, CPU_START, Step, Variant, Work
from .unknown import CannotTellError

ERROR_SHARE = 0.15  # what an operation takes inside, and the allocator's gaps
GAPS = {4 * MIB: 0.6, 32 * MIB: 0.25}  # that malloc() leaves beside a block of up to that size
MOST_GUESSES = 1000
_NEEDS_VALUES = "What this model's step does depends on the values in its data."


class TorchStep(Step):
    @staticmethod
    def find_room(model: Any) -> Room:
        cuda = importlib.import_module("torch").cuda
        device = importlib.import_module("keras").ops.zeros(()).device
        own = size_of(variables_of(model))
        if device.type == "cpu":
            return in_ram(own)
        if device.type != "cuda":
            raise CannotTellError(f"The memory of a device of type {device.type} is not known.")
        name = cuda.get_device_name(device)
        check_memory_is_its_own(name)
        (free, total), stats = cuda.mem_get_info(device), cuda.memory_stats(device)
        pool, in_use = stats["reserved_bytes.all.current"], stats["allocated_bytes.all.current"]
        allowed = int(total * getattr(cuda, "get_per_process_memory_fraction", lambda _: 1)(device))
        most, others = min(pool + free, allowed), max(in_use - own, 0)
        doubt = stats["inactive_split_bytes.all.current"] + max(most + LIBRARIES - pool - free, 0)
        return Room(
            "gpu", name, most - others, "share" if most == allowed else "card", others, doubt
        )

    @contextlib.contextmanager
    def shapes_only(self) -> Iterator[None]:
        self.torch = torch = importlib.import_module("torch")
        fakes = importlib.import_module("torch._subclasses.fake_tensor")
        mode = fakes.FakeTensorMode(allow_non_fake_inputs=True)
        for item in stateful_objects():  # or else a real weight would get a fake gradient
            tables = (vars(item).get(name, {}) for name in ("_parameters", "_buffers"))
            for table in (vars(item), *tables):
                for key, value in list(table.items()):
                    if issubclass(type(value), torch.Tensor):
                        table[key] = mode.from_tensor(value, static_shapes=True)
        random = importlib.import_module("keras.src.backend.torch.random")
        self.census = _Census(torch, self.on_gpu)
        with (
            mock.patch.object(random, "torch_seed_generator", lambda seed: None),
            mock.patch.object(fakes.FakeTensor, "numpy", _guessed_array, create=True),
            torch.backends.cudnn.flags(enabled=False),  # it would hide what an RNN keeps
            _uncollected(),
            mode,
            _watched(self.census),
        ):
            yield

    def work(self, batch: Any, variant: Variant) -> Work:
        model, ops, census = self.model, self.keras.ops, self.census
        tensors = self.keras.tree.map_structure(lambda x: x and ops.zeros(x.shape, x.dtype), batch)
        model._symbolic_build(data_batch=batch)
        before = census.peak = census.now
        for weight in model.trainable_weights:  # left from the step before
            weight.value.grad = self.torch.empty_like(weight.value)
        model.train()
        model.train_step(tensors)
        size = census.peak - before + (0 if self.on_gpu else CPU_START)
        more = less = round(ERROR_SHARE * size)
        if self.on_gpu and census.is_for_cudnn:
            more += round(CONVOLUTION_SHARE * size)
        if model.jit_compile:  # what torch.compile() saves cannot be known without running it
            less = size // 2
        return Work(size, more, less)


class _Census:
    """The bytes of the tensors that each operation makes, for as long as they live."""

    def __init__(self, torch: Any, on_gpu: bool) -> None:
        self.torch, self.on_gpu = torch, on_gpu
        self.alive: dict[int, Any] = {}
        self.now = self.peak = 0
        self.is_for_cudnn, self.guesses = False, itertools.count(1)

    def run(self, operation: Any, arguments: Any, keywords: Any) -> Any:
        name = operation.overloadpacket.__name__
        if name == "_local_scalar_dense" and getattr(arguments[0], "constant", None) is None:
            return self._guess(arguments[0].dtype)
        result = operation(*arguments, **keywords)
        given, made = self._storages((arguments, keywords)), self._storages(result)
        for key in made.keys() - given.keys() - self.alive.keys():
            self._count(key, made[key])
        scratch = 0
        self.is_for_cudnn |= "convolution" in name or name.endswith("_cell")
        if "convolution" in name and not self.on_gpu:  # oneDNN copies into a layout of its own
            scratch = sum(storage.nbytes() for storage in {**given, **made}.values())
        self.peak = max(self.peak, self.now + scratch)
        return result

    def _guess(self, dtype: Any) -> bool | float:
        """Keras asks whether the gradients are finite, and whether to apply them now."""
        if dtype.is_floating_point:
            return 1.0
        if dtype == self.torch.bool and next(self.guesses) < MOST_GUESSES:
            return True
        raise CannotTellError(_NEEDS_VALUES)

    def _storages(self, nest: Any) -> dict[int, Any]:
        leaves = self.torch.utils._pytree.tree_leaves(nest)
        found = (leaf.untyped_storage() for leaf in leaves if isinstance(leaf, self.torch.Tensor))
        return {id(storage): storage for storage in found}

    def _count(self, key: int, storage: Any) -> None:
        size = storage.nbytes()
        if not self.on_gpu:
            size += round(size * next((gap for most, gap in GAPS.items() if size <= most), 0))

        def freed(_: object) -> None:
            self.now -= size
            del self.alive[key]

        self.now += size
        self.alive[key] = weakref.ref(storage, freed)


@contextlib.contextmanager
def _uncollected() -> Iterator[None]:
    """Some tensors die only when the collector runs, and fit() cannot count on that."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _guessed_array(tensor: Any, **_: Any) -> Any:
    if tensor.ndim:
        raise CannotTellError(_NEEDS_VALUES)
    return importlib.import_module("numpy").array(tensor.item())


def _watched(census: _Census) -> Any:
    def dispatch(_: Any, operation: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return census.run(operation, args, kwargs or {})

    mode = importlib.import_module("torch.utils._python_dispatch").TorchDispatchMode
    return type("Watched", (mode,), {"__torch_dispatch__": dispatch})()
