"""On JAX: compiles Keras's training step for shapes alone, and reads XLA's plan for its memory."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import math
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from .footprint import variables_of
from .jax_pool import jax_device, room_on_jax
from .room import MIB
from .step import CONVOLUTION_SHARE, Step, Variant, Work
from .unknown import CannotTellError

# On the CPU the compiler shares the memory, and keeps some for each line of the program.
COMPILER_START, COMPILER_PER_LINE = 50 * MIB, 100 << 10
_CONVOLUTION = re.compile(
    r"stablehlo\.convolution.*?\]x\[(?P<kernel>[^\]]+)\].*?batch_group_count = (?P<batches>\d+)"
    r".*?feature_group_count = (?P<features>\d+).*: \((?P<types>.*)"
)


class JaxStep(Step):
    find_room = staticmethod(room_on_jax)
    batches_held = 2  # fit() sends the next one while this one is in use

    def shapes_only(self) -> contextlib.AbstractContextManager[object]:
        self.jax = importlib.import_module("jax")
        return contextlib.nullcontext()  # that needs a trace, which `_traced` opens

    def why_eager(self) -> str | None:
        if self.model.jit_compile and not self.model.run_eagerly:
            return None
        for layer in self.model._flatten_layers():
            if not layer.supports_jit:
                return f"Keras does not compile a model that has a {type(layer).__name__} layer"
        return "`run_eagerly` or `jit_compile` keeps this model from being compiled"

    def outputs_of(self, inputs: Any) -> Any:
        return self._traced(functools.partial(super().outputs_of, inputs))

    def _traced(self, work: Callable[[], Any]) -> Any:
        """Inside a trace, a new variable gets a shape and no memory."""
        results = []

        def trace() -> None:
            for variable in (*variables_of(self.model), *self.model.metrics_variables):
                # After a fit() that ran out of memory, the real values are gone.
                variable._value = self.jax.numpy.zeros(variable.shape, variable.dtype)
            results.append(work())

        self.jax.eval_shape(trace)
        return results[0]

    def stacked_steps(self) -> int:
        """Newer Keras sends the batches of one execution as one array. Older Keras loops."""
        adapters = importlib.import_module("keras.src.trainers.data_adapters.data_adapter")
        parameters = inspect.signature(adapters.DataAdapter.get_jax_iterator).parameters
        return int(self.model.steps_per_execution) if "super_batch" in parameters else 1

    def work(self, batch: Any, variant: Variant) -> Work:
        self._traced(lambda: self.model._symbolic_build(data_batch=self._abstract(batch, 1)))
        sent = self._abstract(batch, self.stacked_steps())
        lowered = self._lower(sent)
        plan, program = self._plan(lowered, variant.options), lowered.as_text()
        # The new state is written over the old, which is donated. XLA calls that an alias.
        results = plan.output_size_in_bytes - plan.alias_size_in_bytes
        size = plan.temp_size_in_bytes + results + plan.generated_code_size_in_bytes
        scratches = list(_scratches(program))
        if self.on_gpu:
            return Work(size, more=round(CONVOLUTION_SHARE * size) if scratches else 0)
        likely, most = map(max, zip((0, 0), *scratches))
        slices = 2 * sum(math.prod(a.shape) * a.dtype.itemsize for a in self.jax.tree.leaves(sent))
        compiler = COMPILER_START + COMPILER_PER_LINE * program.count("\n")
        unplanned = likely + slices + compiler
        return Work(size + unplanned, more=most - likely, less=unplanned)

    def _abstract(self, batch: Any, steps: int) -> Any:
        def abstract(layout: Any) -> Any:
            shape = (steps, *layout.shape) if steps > 1 else layout.shape
            return self.jax.ShapeDtypeStruct(
                shape, self.jax.dtypes.canonicalize_dtype(layout.dtype)
            )

        return self.keras.tree.map_structure(lambda layout: layout and abstract(layout), batch)

    def _lower(self, batch: Any) -> Any:
        model = self.model
        groups = {
            "trainable": model.trainable_variables,
            "non_trainable": model.non_trainable_variables,
            "optimizer": model.optimizer.variables,
            "metrics": model.metrics_variables,
        }
        abstract = self.jax.ShapeDtypeStruct
        state = tuple([abstract(v.shape, v.dtype) for v in group] for group in groups.values())
        here = self.jax.sharding.SingleDeviceSharding(jax_device())
        for name, group in groups.items():  # older Keras's fit() notes these for its step
            vars(model)[f"_{name}_variable_shardings"] = [here] * len(group)
        # JAX keeps traces by function, so a new one shares none with the user's own fit().
        vars(model)["train_step"] = functools.partial(model.train_step)
        model.make_train_function(force=True)

        def train(state: Any, batch: Any) -> Any:
            return model.train_function(state, iter([batch]))

        return self.jax.jit(train, donate_argnums=0).lower(state, batch)

    def _plan(self, lowered: Any, options: Mapping[str, Any]) -> Any:
        if jax_device().platform == "gpu":  # autotuning tries kernels on buffers of the real size
            options = {**options, "xla_gpu_autotune_level": 0}
        plan = lowered.compile(compiler_options=options or None).memory_analysis()
        if plan is None:
            raise CannotTellError("This device's compiler does not say how much memory it needs.")
        return plan


def _scratches(program: str) -> Iterator[tuple[int, int]]:
    """What the CPU's library takes for each convolution, outside XLA's plan.

    That is a copy of the operands, and at most, by release and shape, one of every patch too.
    """
    for match in _CONVOLUTION.finditer(program):
        types = re.findall(r"tensor<([\dx]+)x", match["types"])
        image, kernel, result = ([*map(int, sizes.split("x"))] for sizes in types)
        axes = match["kernel"].split(", ")
        groups, filters = int(match["batches"]) * int(match["features"]), kernel[axes.index("o")]
        patches = math.prod(result) * math.prod(kernel) * groups // filters**2
        if axes[-2:] == ["o", "i"] or int(match["features"]) > 1:  # these never copy them
            patches = 0
        operands = math.prod(image) + math.prod(kernel)
        yield 4 * operands, 4 * (operands + patches)
