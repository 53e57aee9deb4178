"""Walks a TensorFlow graph in order, and counts the tensors that are alive at once."""

from __future__ import annotations

import importlib
import math
import re
from typing import Any

from .unknown import CannotTellError

_VIEWS = re.compile(
    r"Identity|Reshape|ExpandDims|Squeeze|StopGradient|EnsureShape|Bitcast|ReadVariableOp|"
    r"BroadcastTo|TensorListFromTensor"
)
_GIVEN = ("Placeholder", "Const")
_READS_SHAPE = ("Shape", "ShapeN", "Size", "Rank", "ZerosLike", "OnesLike")
_INNER_GRAPHS = {  # an attribute that names one, and where TensorFlow keeps it
    "body": "_body_graph",
    "then_branch": "_true_graph",
    "else_branch": "_false_graph",
    "f": "",
}


class Census:
    """In bytes. Arguments and variables are not counted."""

    def __init__(self, graph: Any, batch_size: int) -> None:
        self.tf = importlib.import_module("tensorflow")
        self.batch_size = batch_size
        self.convolves = self.has_text = False
        self.cudnn_outputs = 0
        self.peak = self._walk(graph)

    def _walk(self, graph: Any) -> int:
        operations = _needed(graph)
        last_use = {self._owner(t): op for op in operations for t in self._operands(op)}
        last_use.update({self._owner(tensor): None for tensor in graph.outputs})
        sizes: dict[str, int] = {}
        alive: dict[str, int] = {}
        peak = 0
        for op in operations:
            inner, kept = self._inside(op)
            largest = max((sizes.get(tensor.name, 0) for tensor in op.inputs), default=0)
            for tensor in op.outputs:
                size = sizes[tensor.name] = self._size(tensor, largest)
                if not (self._is_view(op) or op.type in _GIVEN):
                    alive[self._owner(tensor)] = kept if tensor.dtype.name == "variant" else size
            peak = max(peak, sum(alive.values()) + inner)
            for owner in map(self._owner, (*op.inputs, *op.outputs)):
                if last_use.get(owner, op) is op:
                    alive.pop(owner, None)
            self.convolves |= "Conv" in op.type
            if re.fullmatch(r"CudnnRNN(V\d)?", op.type):
                self.cudnn_outputs += sizes[op.outputs[0].name]
        return peak

    def _owner(self, tensor: Any) -> str:
        """Names the memory that it is a view of. All of a loop's lists count as one."""
        tensor = self._viewed(tensor)
        return str(tensor.op.name if tensor.dtype.name == "variant" else tensor.name)

    def _operands(self, op: Any) -> list[Any]:
        """A shape that is known is folded into a constant, and holds nothing alive."""
        is_folded = op.type in _READS_SHAPE and op.inputs[0].shape.is_fully_defined()
        return [] if is_folded else list(op.inputs)

    def _is_view(self, op: Any) -> bool:
        if op.type in ("Cast", "Sum", "AddN", "Pack"):
            (first, *others), result = op.inputs, op.outputs[0]
            count = first.shape.num_elements()
            is_alone = op.type == "Sum" or not others
            return is_alone and (count, first.dtype) == (result.shape.num_elements(), result.dtype)
        return bool(_VIEWS.match(op.type))

    def _size(self, tensor: Any, largest_operand: int) -> int:
        shape, dtype = tensor.shape, tensor.dtype
        self.has_text |= dtype.name == "string"
        if not (dtype.is_numeric or dtype.is_bool):
            return 0
        if shape.is_fully_defined():
            return int(shape.num_elements() * dtype.size)
        sizes = list(shape) if shape.rank else [None]
        is_embedded = "Gather" in tensor.op.type and dtype.is_floating
        if self.has_text and is_embedded and None in sizes[1:]:
            raise CannotTellError(
                "The memory depends on the longest text. Give the layer that reads the text an "
                "`output_sequence_length`."
            )
        rows = self.batch_size * math.prod(size or 1 for size in sizes[1:]) * dtype.size
        return max(largest_operand, int(rows))

    def _inside(self, op: Any) -> tuple[int, int]:
        """The peak of a loop's body or a branch, and what a loop keeps for the gradient."""
        utilities = importlib.import_module("tensorflow.python.ops.control_flow_util_v2")
        inner = kept = 0
        for key in _INNER_GRAPHS.keys() & set(op.node_def.attr):
            shapes = [tensor.shape for tensor in op.inputs[key.endswith("_branch") :]]
            graph = getattr(op, _INNER_GRAPHS[key], None)  # a rebuilt one knows fewer shapes
            graph = graph or utilities.get_func_graph(op, shapes, op.get_attr(key).name)
            inner = max(inner, self._walk(graph))
            if key == "body" and (each := self._kept_each_turn(graph)):
                kept = each * self._turns(op)
        return inner, kept

    def _turns(self, loop: Any) -> int:
        """Its stated most, or the length of a sequence that it reads."""
        makers = (tensor.op for tensor in loop.inputs)
        lengths = [op.inputs[0].shape[0] for op in makers if op.type == "TensorListFromTensor"]
        turns = max(n or 0 for n in (self.tf.get_static_value(loop.inputs[1]), *lengths))
        if turns <= 0:
            raise CannotTellError("This model has a loop whose length depends on its data.")
        return int(turns)

    def _kept_each_turn(self, body: Any) -> int:
        carried = {before.name: after for before, after in zip(body.inputs, body.outputs)}
        kept = {}
        for op in _needed(body):
            if op.type in ("TensorListPushBack", "TensorListSetItem"):
                tensor = self._viewed(op.inputs[-1])
                tensor = self._viewed(carried.get(tensor.name, tensor))
                if tensor.op.type not in _GIVEN:
                    kept[tensor.name] = self._size(tensor, 0)
        return sum(kept.values())

    def _viewed(self, tensor: Any) -> Any:
        while self._is_view(tensor.op):
            tensor = tensor.op.inputs[tensor.value_index]
        return tensor


def _needed(graph: Any) -> list[Any]:
    """TensorFlow drops an operation that leads to no result and changes no variable."""
    pending = [*(tensor.op for tensor in graph.outputs), *graph.control_outputs]
    found = set()
    while pending:
        op = pending.pop()
        if op not in found:
            found.add(op)
            pending += [*(tensor.op for tensor in op.inputs), *op.control_inputs]
    return [op for op in graph.get_operations() if op in found]
