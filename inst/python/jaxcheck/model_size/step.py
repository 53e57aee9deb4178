"""Compiles Keras's training step on JAX for shapes alone, and reads XLA's plan for its memory."""

from __future__ import annotations

import contextlib
import functools
import importlib
import inspect
import os
import warnings
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from .footprint import Footprint, size_of, variables_of
from .rollback import rolled_back
from .samples import Data
from .targets import targets_for
from .unknown import CannotTellError

BATCHES_HELD = 2  # fit() sends the next one while this one is in use
LARGEST_BATCH_BYTES = 1 << 40


class Variant(NamedTuple):
    """A way of training other than the model's own."""

    label: str = ""
    change: Callable[[Any], None] = lambda model: None
    options: Mapping[str, Any] = {}  # for the compiler


AS_IT_IS = Variant()


class Step:
    """A model's training step on one device, for samples of one shape."""

    def __init__(self, model: Any, data: Data, device: Any) -> None:
        self._jax = importlib.import_module("jax")
        self._keras = importlib.import_module("keras")
        self._model, self._data, self._device = model, data, device

    def footprint(
        self, batch_size: int, variant: Variant = AS_IT_IS, most: int | None = None
    ) -> Footprint:
        """A batch of over `most` bytes is not compiled: its sizes might overflow in XLA."""
        model = self._model
        with rolled_back(model), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            variant.change(model)
            data = self._build(batch_size)
            batch = self._batch(data, (*self._stacked_steps(), batch_size))
            known = Footprint(
                weights=size_of(model.variables),
                optimizer=size_of(model.optimizer.variables),
                batch=size_of(self._jax.tree.leaves(batch)),
                dataset=size_of(self._keras.tree.flatten(self._given_arrays())),
            )
            if known.batch > (LARGEST_BATCH_BYTES if most is None else most):
                return known._replace(working=BATCHES_HELD * known.batch)
            lowered = self._lower(batch)
            plan = self._plan(lowered, variant.options)
            # The new state is written over the old, which is donated. XLA calls that an alias.
            results = plan.output_size_in_bytes - plan.alias_size_in_bytes
            working = plan.temp_size_in_bytes + results + plan.generated_code_size_in_bytes
            working += BATCHES_HELD * known.batch + size_of(model.metrics_variables)
            return known._replace(working=working, convolves=_convolves(lowered), compiled=True)

    def _given_arrays(self) -> list[Any]:
        layouts = () if self._data.batched else self._keras.tree.flatten(self._data[:3])
        return [layout for layout in layouts if layout and layout.shape[0] is not None]

    def _batch(self, data: Data, leading: tuple[int, ...]) -> Any:
        def abstract(layout: Any) -> Any:
            if layout is None:
                return None
            dtype = self._jax.dtypes.canonicalize_dtype(layout.dtype)
            return self._jax.ShapeDtypeStruct((*leading, *layout.shape[1:]), dtype)

        parts = self._keras.tree.map_structure(abstract, data[:3])
        return self._keras.utils.pack_x_y_sample_weight(*parts)

    def _build(self, batch_size: int) -> Data:
        """Builds what fit() would, inside a trace, where a new variable gets a shape and no memory.

        Returns the data with its targets.
        """
        model, data = self._model, self._data

        def build() -> None:
            nonlocal data
            for variable in (*variables_of(model), *model.metrics_variables):
                # After a fit() that ran out of memory, the real values are gone.
                variable._value = self._jax.numpy.zeros(variable.shape, variable.dtype)
            if data.y is None and model.loss is not None:
                inputs = self._keras.tree.map_structure(
                    lambda x: x and self._keras.KerasTensor((batch_size, *x.shape[1:]), x.dtype),
                    data.x,
                )
                backend = importlib.import_module("keras.src.backend")
                outputs = backend.compute_output_spec(model, inputs)
                data = data._replace(y=targets_for(model, outputs))
            model._symbolic_build(data_batch=self._batch(data, (batch_size,)))

        self._jax.eval_shape(build)
        return data

    def _stacked_steps(self) -> tuple[int, ...]:
        """Newer Keras sends the batches of one execution as one array. Older Keras loops."""
        adapters = importlib.import_module("keras.src.trainers.data_adapters.data_adapter")
        stacks = (
            "super_batch" in inspect.signature(adapters.DataAdapter.get_jax_iterator).parameters
        )
        steps = self._model.steps_per_execution
        return (steps,) if stacks and steps > 1 else ()

    def _lower(self, batch: Any) -> Any:
        model = self._model
        groups = {
            "trainable": model.trainable_variables,
            "non_trainable": model.non_trainable_variables,
            "optimizer": model.optimizer.variables,
            "metrics": model.metrics_variables,
        }
        abstract = self._jax.ShapeDtypeStruct
        state = tuple([abstract(v.shape, v.dtype) for v in group] for group in groups.values())
        here = self._jax.sharding.SingleDeviceSharding(self._device)
        for name, group in groups.items():  # older Keras's fit() notes these for its step
            vars(model)[f"_{name}_variable_shardings"] = [here] * len(group)
        # JAX keeps traces by function, so a new one shares none with the user's own fit().
        vars(model)["train_step"] = functools.partial(model.train_step)
        model.make_train_function(force=True)

        def train(state: Any, batch: Any) -> Any:
            return model.train_function(state, iter([batch]))

        return self._jax.jit(train, donate_argnums=0).lower(state, batch)

    def _plan(self, lowered: Any, options: Mapping[str, Any]) -> Any:
        if self._device.platform == "gpu":  # autotuning tries kernels on buffers of the real size
            options = {**options, "xla_gpu_autotune_level": 0}
        with _native_log_hidden():
            plan = lowered.compile(compiler_options=options or None).memory_analysis()
        if plan is None:
            raise CannotTellError("This device's compiler does not say how much memory it needs.")
        return plan


def _convolves(lowered: Any) -> bool:
    return "stablehlo.convolution" in lowered.as_text()


@contextlib.contextmanager
def _native_log_hidden() -> Iterator[None]:
    """XLA warns at length about each size that is too large, and Python cannot turn that off."""
    try:
        usual = os.dup(2)
    except OSError:  # a Windows GUI has no such stream
        yield
        return
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(usual, 2)
        os.close(usual)
