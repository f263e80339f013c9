"""A base policy within the ONNX model of its correction."""

import numpy as np

from acme_explore.base_policy import OnnxPolicy, Port, next_name
from acme_explore.onnx_export.episode import is_due
from acme_explore.onnx_export.graph import Graph, Value
from acme_explore.onnx_export.observations import OBSERVATION, input_name
from acme_explore.specs.task_spec import TaskSpec

BASE_ACTION = "base_action"


def base_action(graph: Graph, content: bytes | None, spec: TaskSpec, state: Value) -> Value:
    """Returns the base's [B, size] action in [-1, 1]. Without its model, that is an input."""
    if content:
        own = _inlined(graph, content, spec, state)
    else:
        own = graph.input(BASE_ACTION, "float32", [spec.action_size])
    low, high = np.array(spec.action_low), np.array(spec.action_high)
    return ((own - low) / ((high - low) / 2) - 1.0).clip(-1.0, 1.0)


def _inlined(graph: Graph, content: bytes, spec: TaskSpec, state: Value) -> Value:
    """The model runs at every step, and its result counts whenever a new chunk is due."""
    policy, size = OnnxPolicy(content), spec.action_size
    inputs = {port.name: _input(graph, policy, port, spec, state) for port in policy.inputs}
    for port in policy.memory:
        inputs[port.name] = graph.state(f"base/{port.name}", port.dtype.name, port.shape[1:])
    outputs = graph.call("base", *(inputs[port.name] for port in policy.ports))
    steps = policy.run({each.name: np.zeros(each.shape, each.dtype) for each in policy.inputs}).size
    steps //= size
    due = is_due(graph, steps)
    for port in policy.memory:
        new = outputs[str(next_name(port.name))]
        if steps > 1:
            new = graph.where(due.reshape(*[1] * (len(port.shape) - 1)), new, inputs[port.name])
        graph.carry(f"base/{port.name}", new)
    chunk = _shaped(outputs[policy.output].astype(np.float32), (-1, steps, size))
    chunk = graph.where(due.reshape(1, 1), chunk, graph.state("chunk", "float32", [steps, size]))
    graph.carry("chunk", chunk.take(np.roll(range(steps), -1), axis=1))
    return chunk.take(0, axis=1)


def _input(graph: Graph, policy: OnnxPolicy, port: Port, spec: TaskSpec, state: Value) -> Value:
    """An entry that the correction does not read, such as a camera, becomes another input."""
    keys = list(spec.observation_keys or ())
    if len(policy.inputs) > 1 or port.dtype == np.uint8:
        keys.append(port.name.replace(".", "/").removeprefix(f"{OBSERVATION}/"))
    if not (key := policy.entry_of(port, keys)):
        value = state
    elif (name := input_name(key)) in graph.inputs:
        value = Value(graph, name)
    else:
        value = graph.input(name, port.dtype.name, port.shape[port.shape[0] == 1 :])
    shape = (-1, *port.shape[1:]) if port.shape[0] == 1 else port.shape
    return _shaped(value.astype(port.dtype), shape)


def _shaped(value: Value, shape: tuple[int, ...]) -> Value:
    return value.graph.node("Reshape", value, np.array(shape, np.int64))
