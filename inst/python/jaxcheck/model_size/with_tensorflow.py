"""On TensorFlow: traces Keras's training step, then asks XLA if fit() would, or walks the graph."""

from __future__ import annotations

import contextlib
import functools
import importlib
import os
from typing import Any
from unittest import mock

from . import card
from .footprint import layouts_in, size_of, variables_of
from .room import LIBRARIES, Room, check_memory_is_its_own, in_ram
from .step import CONVOLUTION_SHARE, CPU_START, Step, Variant, Work
from .tensorflow_graph import Census
from .unknown import SEVERAL_DEVICES, CannotTellError

ERROR_SHARE = 0.25  # the order in which a graph's operations run is not fixed
PLAN_SHARE = 0.1  # its pool does not say where its gaps are, and XLA needs one block
CUDNN_RNN_OUTPUTS = 8  # a guess at what cuDNN keeps for the gradient, in units of its output
UNSEEN = 1.25  # for what an operation takes inside, and the gaps in the pool
WORTH_COMPILING = 3  # times the limit. XLA tries kernels on arrays of the real size


class TensorFlowStep(Step):
    batches_held, keeps_dataset, takes_text = 2, True, True

    @staticmethod
    def find_room(model: Any) -> Room:
        config = importlib.import_module("tensorflow").config
        own = size_of(variables_of(model))
        if model._distribute_strategy:
            raise CannotTellError(SEVERAL_DEVICES)
        gpus = config.get_visible_devices("GPU")
        if not gpus:
            room, idle = in_ram(own), 0
            with contextlib.suppress(ValueError):  # only oneDNN's allocator keeps what is freed
                used = config.experimental.get_memory_info("CPU:0")
                idle = used["peak"] - used["current"]
            return room._replace(limit=room.limit + idle)
        name = config.experimental.get_device_details(gpus[0]).get("device_name", "GPU")
        check_memory_is_its_own(name)
        free = card.free_bytes(int(gpus[0].name.rpartition(":")[2]))
        used = config.experimental.get_memory_info("GPU:0")
        allowed, others = _allowed_bytes(), max(used["current"] - own, 0)
        asked = os.environ.get("TF_FORCE_GPU_ALLOW_GROWTH", "").lower() == "true"
        if not (asked or config.experimental.get_memory_growth(gpus[0])):
            return Room("gpu", name, allowed - others, "share", others)
        # It does not say how large its pool is. That grows by doubling, and never shrinks.
        most = min(allowed, 2 * used["peak"] + free)
        doubt = max(most - (used["current"] + free - LIBRARIES), 0)
        set_by = "share" if most == allowed else "card"
        return Room("gpu", name, most - others, set_by, others, doubt, growing_from=own)

    def why_eager(self) -> str | None:
        return (
            "`run_eagerly` keeps this model from being traced" if self.model.run_eagerly else None
        )

    def shapes_only(self) -> contextlib.AbstractContextManager[object]:
        self.tf = importlib.import_module("tensorflow")
        variables = importlib.import_module("tensorflow.python.ops.resource_variable_ops")
        self.empty: list[Any] = []

        def leave_empty(variable: Any, _: Any) -> None:
            variable._value = variables.UninitializedVariable(
                variable.trainable, shape=variable.shape, dtype=self.tf.as_dtype(variable.dtype)
            )
            self.empty.append(variable._value)

        backend = importlib.import_module("keras.src.backend")
        return mock.patch.object(backend.Variable, "_initialize_with_initializer", leave_empty)

    def work(self, batch: Any, variant: Variant) -> Work:
        tf, tree, model = self.tf, self.keras.tree, self.model
        specs = [tf.TensorSpec(x.shape, x.dtype) for x in layouts_in(batch)]

        def train(*arrays: Any) -> Any:
            remaining = list(arrays)
            return model.train_step(tree.map_structure(lambda x: x and remaining.pop(0), batch))

        step = tf.function(train, jit_compile=bool(model.jit_compile))
        census = Census(step.get_concrete_function(*specs).graph, specs[0].shape[0])
        size = round(UNSEEN * census.peak)
        more = less = round(ERROR_SHARE * size)
        if model.jit_compile:
            state = size_of(variables_of(model))
            is_near = self.room and state + size < WORTH_COMPILING * self.room.limit
            planned = self._planned(step, specs) if is_near else None
            if planned is None:
                more, less = size, size // 2
            else:
                size, more, less = planned, round(PLAN_SHARE * planned), 0
        if census.convolves and (self.on_gpu or model.jit_compile):
            more += round(CONVOLUTION_SHARE * size)
        start = 0 if self.on_gpu else CPU_START
        guess = CUDNN_RNN_OUTPUTS * census.cudnn_outputs
        return Work(size + start + guess, more + guess, less + start + guess)

    def _planned(self, step: Any, specs: list[Any]) -> int | None:
        """None if there was too little memory even to compile it."""
        tf = self.tf
        zeros = functools.cache(tf.zeros)  # XLA wants values, and variables share what they get
        try:
            for variable in self.empty:
                variable.assign(zeros(tuple(variable.shape), variable.dtype))
            device = f"/device:{'GPU' if self.on_gpu else 'CPU'}:0"
            compiled = step.experimental_get_compiler_ir(*specs)
            plan = compiled(stage="optimized_hlo_proto_serialized", device_name=device)
        except (tf.errors.ResourceExhaustedError, ValueError) as error:
            if isinstance(error, ValueError) and "out of memory" not in str(error).lower():
                raise
            return None
        messages = importlib.import_module("tensorflow.compiler.xla.service.hlo_pb2")
        buffers = messages.HloProto.FromString(plan).buffer_assignment.buffer_allocations
        return (
            sum(b.size for b in buffers if not b.is_entry_computation_parameter)
            if buffers
            else None
        )


@functools.cache
def _allowed_bytes() -> int:
    """What its pool on the first GPU may grow to, which is settled once."""
    listing = importlib.import_module("tensorflow.python.client.device_lib").list_local_devices
    context = importlib.import_module("tensorflow.python.eager.context").context()
    return next(int(d.memory_limit) for d in listing(context.config) if d.device_type == "GPU")
