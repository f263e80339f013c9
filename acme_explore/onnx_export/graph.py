"""Builds an ONNX graph from arithmetic on its values, in the manner of NumPy."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper

# Old enough for the runtimes of robots and phones. IR version 7 is the one that goes with it.
OPSET, IR_VERSION = 13, 7
BATCH = "batch"
STATE, NEXT_STATE = "state/", "next_state/"


class Value:
    """A tensor of a graph. Its operators add nodes to that graph."""

    __array_ufunc__ = None  # Makes `array * value` call `__rmul__`.

    def __init__(self, graph: "Graph", name: str) -> None:
        self.graph, self.name = graph, name

    def __add__(self, other: Any) -> "Value":
        return self.graph.node("Add", self, other)

    def __radd__(self, other: Any) -> "Value":
        return self.graph.node("Add", other, self)

    def __sub__(self, other: Any) -> "Value":
        return self.graph.node("Sub", self, other)

    def __rsub__(self, other: Any) -> "Value":
        return self.graph.node("Sub", other, self)

    def __mul__(self, other: Any) -> "Value":
        return self.graph.node("Mul", self, other)

    def __rmul__(self, other: Any) -> "Value":
        return self.graph.node("Mul", other, self)

    def __truediv__(self, other: Any) -> "Value":
        return self.graph.node("Div", self, other)

    def __matmul__(self, other: Any) -> "Value":
        return self.graph.node("MatMul", self, other)

    def __getitem__(self, index: tuple[Any, Any]) -> "Value":
        """Takes `[..., columns]` or `[..., :stop]`."""
        _, columns = index
        return self.take(range(columns.stop) if isinstance(columns, slice) else columns)

    def clip(self, low: float, high: float) -> "Value":
        return self.graph.node("Clip", self, low, high)

    def astype(self, dtype: Any) -> "Value":
        return self.graph.node("Cast", self, to=_element_type(dtype))

    def reshape(self, *shape: int) -> "Value":
        """Gives each of the batch's elements this shape."""
        return self.graph.node("Reshape", self, np.array([0, *shape], np.int64))

    def take(self, indices: Any, axis: int = -1) -> "Value":
        return self.graph.node("Gather", self, np.asarray(indices, np.int64), axis=axis)


class Input(NamedTuple):
    """The type of an input, and its shape without the batch axis."""

    dtype: str
    shape: tuple[int, ...]


class Output(NamedTuple):
    name: str
    value: Value
    dtype: Any
    shape: tuple[int, ...]


class Graph:
    """A graph under construction. Every input and output has a leading batch axis.

    It also serves as `xp` for the functions in `networks` that take NumPy or `jax.numpy`, so the
    model shares its preprocessing, MLP, heads and GRU with the actors.

    Attributes:
      inputs: The inputs that are not states, by name.
      states: The states, by their names without a prefix.
    """

    def __init__(self) -> None:
        self.inputs: dict[str, Input] = {}
        self.states: dict[str, Input] = {}
        self._next_states: dict[str, Value] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._numbers = itertools.count()

    def input(self, name: str, dtype: str, shape: Sequence[int]) -> Value:
        self.inputs[name] = Input(dtype, tuple(map(int, shape)))
        return Value(self, name)

    def state(self, name: str, dtype: str, shape: Sequence[int]) -> Value:
        """Returns an input that is zero at an episode's start, and then what `carry` was given."""
        self.states[name] = Input(dtype, tuple(map(int, shape)))
        return Value(self, STATE + name)

    def carry(self, name: str, value: Value) -> None:
        self._next_states[name] = value

    def keep_states_unless(self, condition: Value) -> None:
        """Leaves the states of floats as they were in each row where [B] `condition` is false."""
        for name, (dtype, shape) in self.states.items():
            if dtype == "float32":
                is_new, old = condition.reshape(*[1] * len(shape)), Value(self, STATE + name)
                self.carry(name, self.where(is_new, self._next_states[name], old))

    def constant(self, array: np.ndarray) -> Value:
        name = f"constant_{next(self._numbers)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return Value(self, name)

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        """Applies an operator. Python's numbers and arrays of floats become float32 constants."""
        return self._node(operator, operands, 1, attributes)[0]

    def where(self, condition: Value, if_true: Any, if_false: Any) -> Value:
        return self.node("Where", condition, if_true, if_false)

    def concatenate(self, values: Sequence[Value], axis: int = -1) -> Value:
        return values[0] if len(values) == 1 else self.node("Concat", *values, axis=axis)

    def split(self, value: Value, parts: int, axis: int) -> list[Value]:
        return self._node("Split", [value], parts, {"axis": axis})

    def maximum(self, first: Value, second: Any) -> Value:
        return self.node("Max", first, second)

    def minimum(self, first: Value, second: Any) -> Value:
        return self.node("Min", first, second)

    def exp(self, value: Value) -> Value:
        return self.node("Exp", value)

    def tanh(self, value: Value) -> Value:
        return self.node("Tanh", value)

    def arcsinh(self, value: Value) -> Value:
        return self.node("Asinh", value)

    def to_model(self, first: Output, last: Output) -> onnx.ModelProto:
        """Returns the model with these two outputs, and between them the states in one order."""
        inputs = [_declaration(key, *each) for key, each in self.inputs.items()]
        inputs += [_declaration(STATE + key, *each) for key, each in self.states.items()]
        states = (Output(NEXT_STATE + k, self._next_states[k], *v) for k, v in self.states.items())
        results = first, *states, last
        outputs = [_declaration(each.name, each.dtype, each.shape) for each in results]
        naming = [helper.make_node("Identity", [each.value.name], [each.name]) for each in results]
        graph = helper.make_graph(self._nodes + naming, "policy", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid("", OPSET)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=IR_VERSION)

    def _node(
        self, operator: str, operands: Sequence[Any], results: int, attributes: dict[str, Any]
    ) -> list[Value]:
        inputs = [self._as_value(operand).name for operand in operands]
        names = [f"{operator}_{next(self._numbers)}" for _ in range(results)]
        self._nodes.append(helper.make_node(operator, inputs, names, names[0], **attributes))
        return [Value(self, name) for name in names]

    def _as_value(self, operand: Any) -> Value:
        if isinstance(operand, Value):
            return operand
        is_float = isinstance(operand, int) or np.asarray(operand).dtype.kind == "f"
        return self.constant(np.asarray(operand, np.float32 if is_float else None))


def _declaration(name: str, dtype: Any, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), [BATCH, *map(int, shape)])


def _element_type(dtype: Any) -> int:
    return numpy_helper.from_array(np.zeros(0, dtype)).data_type
