"""Builds an ONNX graph from arithmetic on its values, in the manner of NumPy."""

import copy
import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import helper, numpy_helper, version_converter

from acme_explore.base_policy import NEXT_STATE, STATE

# Old enough for the runtimes of robots and phones. IR version 7 is the one that goes with it.
OPSET, IR_VERSION = 13, 7
_OPSET_OF_AXES_AS_INPUTS = 18
BATCH = "batch"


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

    def __init__(self, **included: onnx.ModelProto) -> None:
        """`included` are models that `call` applies. The graph takes their versions, if newer."""
        stated = ((each.domain, each.version) for m in included.values() for each in m.opset_import)
        self._opsets = dict(sorted([("", OPSET), *stated]))
        self._included = {k: _in_opset(model, self._opsets[""]) for k, model in included.items()}
        self.inputs: dict[str, Input] = {}
        self.states: dict[str, Input] = {}
        self._next_states: dict[str, Value] = {}
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        for name, model in self._included.items():
            for tensor in map(copy.deepcopy, model.graph.initializer):
                tensor.name = f"{name}/{tensor.name}"
                self._constants.append(tensor)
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

    def call(self, model: str, *arguments: Value) -> dict[str, Value]:
        """Returns an included model's outputs, for its inputs in order. Calls share its weights."""
        graph, own = self._included[model].graph, f"call_{next(self._numbers)}/"
        names = {"": "", **{tensor.name: f"{model}/{tensor.name}" for tensor in graph.initializer}}
        inputs = [each.name for each in graph.input if each.name not in names]
        names |= {name: value.name for name, value in zip(inputs, arguments, strict=True)}

        def renamed(name: str) -> str:
            return names.get(name, own + name)

        nodes = list(map(copy.deepcopy, graph.node))
        _rename(nodes, renamed)
        self._nodes += nodes
        return {each.name: Value(self, renamed(each.name)) for each in graph.output}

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

    def layer_norm(self, x: Value, scale: np.ndarray, offset: np.ndarray, epsilon: float) -> Value:
        x = x - self.node("ReduceMean", x, axes=[-1])
        deviation = self.node("Sqrt", self.node("ReduceMean", x * x, axes=[-1]) + epsilon)
        return x / deviation * scale + offset

    def to_model(self, first: Output, *last: Output) -> onnx.ModelProto:
        """Returns the model with these outputs, and after the first the states in one order."""
        inputs = [_declaration(key, *each) for key, each in self.inputs.items()]
        inputs += [_declaration(STATE + key, *each) for key, each in self.states.items()]
        states = (Output(NEXT_STATE + k, self._next_states[k], *v) for k, v in self.states.items())
        results = first, *states, *last
        outputs = [_declaration(each.name, each.dtype, each.shape) for each in results]
        naming = [helper.make_node("Identity", [each.value.name], [each.name]) for each in results]
        graph = helper.make_graph(self._nodes + naming, "policy", inputs, outputs, self._constants)
        opsets = [helper.make_opsetid(*each) for each in self._opsets.items()]
        version = max([IR_VERSION, *(each.ir_version for each in self._included.values())])
        model = helper.make_model(graph, opset_imports=opsets, ir_version=version)
        model.functions.extend(f for each in self._included.values() for f in each.functions)
        return model

    def _node(
        self, operator: str, operands: Sequence[Any], results: int, attributes: dict[str, Any]
    ) -> list[Value]:
        if self._opsets[""] >= _OPSET_OF_AXES_AS_INPUTS:
            if "axes" in attributes:
                operands = *operands, np.array(attributes.pop("axes"), np.int64)
            attributes |= {"num_outputs": results} if operator == "Split" else {}
        inputs = [self._as_value(operand).name for operand in operands]
        names = [f"{operator}_{next(self._numbers)}" for _ in range(results)]
        self._nodes.append(helper.make_node(operator, inputs, names, names[0], **attributes))
        return [Value(self, name) for name in names]

    def _as_value(self, operand: Any) -> Value:
        if isinstance(operand, Value):
            return operand
        is_float = isinstance(operand, int) or np.asarray(operand).dtype.kind == "f"
        return self.constant(np.asarray(operand, np.float32 if is_float else None))


def _in_opset(model: onnx.ModelProto, version: int) -> onnx.ModelProto:
    is_older = any(not each.domain and each.version < version for each in model.opset_import)
    return version_converter.convert_version(model, version) if is_older else model


def _rename(nodes: Iterable[onnx.NodeProto], renamed: Callable[[str], str]) -> None:
    """Also renames within the bodies of loops and branches, which read the values around them."""
    for node in nodes:
        node.name = ""
        for edges in node.input, node.output:
            edges[:] = list(map(renamed, edges))
        for body in (each.g for each in node.attribute if each.HasField("g")):
            for value in *body.input, *body.output, *body.initializer, *body.value_info:
                value.name = renamed(value.name)
            _rename(body.node, renamed)


def _declaration(name: str, dtype: Any, shape: Sequence[int]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, _element_type(dtype), [BATCH, *map(int, shape)])


def _element_type(dtype: Any) -> int:
    return numpy_helper.from_array(np.zeros(0, dtype)).data_type
