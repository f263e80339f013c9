"""`networks/numpy_mlp.py` and `networks/numpy_policy.py`, as parts of an ONNX graph."""

import itertools

import numpy as np

from acme_explore.networks.frames import STRIDE, convolution_name
from acme_explore.networks.numpy_mlp import ACTIVATIONS, NORM_EPSILON, Weights
from acme_explore.networks.numpy_policy import Head, filtered, is_ensemble, normalized, standardized
from acme_explore.onnx_export.graph import Graph, Value
from acme_explore.onnx_export.observations import Frames


def mean_action(graph: Graph, weights: Weights, observation: Value | Frames) -> Value:
    """Returns [B, size] actions. An ensemble's members are on a leading axis until the mean."""
    values = forward(weights, network_input(graph, weights, observation))
    action = best_action(weights, values)
    return (
        graph.node("ReduceMean", action, axes=[0], keepdims=0) if is_ensemble(weights) else action
    )


def best_action(weights: Weights, values: Value) -> Value:
    graph, head = values.graph, Head(weights.get("head", Head.GAUSSIAN))
    if head == Head.ACTION_VALUES:
        best = graph.node("ArgMax", values, axis=-1)
        indices = np.arange(output_size(weights), dtype=np.int64)
        return graph.node("Equal", best, indices).astype(np.float32)
    if head == Head.UNSQUASHED:
        return first_half(weights, values)
    return graph.tanh(values if head == Head.DETERMINISTIC else first_half(weights, values))


def first_half(weights: Weights, values: Value) -> Value:
    """Returns the mean among a Gaussian's outputs."""
    return values.take(range(output_size(weights) // 2))


def output_size(weights: Weights) -> int:
    layers = sum(name.startswith("layer_") for name in weights)
    return weights[f"layer_{layers - 1}"]["w"].shape[-1]


def network_input(graph: Graph, weights: Weights, observation: Value | Frames) -> Value:
    if isinstance(observation, Frames):
        return _encoded(graph, weights["encoder"], observation)
    if "inputs" in weights:
        return normalized(weights["inputs"], observation.take(weights["inputs"]["columns"]))
    if "scales" in weights:
        return standardized(graph, weights["scales"], observation)
    x = filtered(weights["filter"], observation) if "filter" in weights else observation
    return x.take(weights["columns"]) if "columns" in weights else x


def forward(weights: Weights, x: Value) -> Value:
    activate = list(ACTIVATIONS.values())[weights.get("activation", 0)]
    for index in itertools.count():
        x = _linear(weights[f"layer_{index}"], x)
        if f"layer_{index + 1}" not in weights:
            break
        norm = weights.get(f"norm_{index}")
        x = activate(x.graph, _layer_norm(norm, x) if norm else x)
    return x


def _linear(layer: Weights, x: Value) -> Value:
    return x @ layer["w"] + layer["b"]


def _layer_norm(norm: Weights, x: Value) -> Value:
    graph = x.graph
    x = x - graph.node("ReduceMean", x, axes=[-1])
    deviation = graph.node("Sqrt", graph.node("ReduceMean", x * x, axes=[-1]) + NORM_EPSILON)
    return x / deviation * norm["scale"] + norm["offset"]


def _encoded(graph: Graph, encoder: Weights, frames: Frames) -> Value:
    features = []
    for camera, x in enumerate(frames.images):
        for index in range(len(encoder["convolutions"]) // len(frames.images)):
            layer = encoder["convolutions"][convolution_name(camera, index)]
            kernel = layer["w"].transpose(3, 2, 0, 1)  # ONNX puts the channels first.
            x = graph.node("Relu", graph.node("Conv", x, kernel, layer["b"], strides=[STRIDE] * 2))
        features.append(graph.node("Flatten", graph.node("Transpose", x, perm=[0, 2, 3, 1])))
    projected = _linear(encoder["projection"], graph.concatenate(features))
    return graph.concatenate([graph.tanh(_layer_norm(encoder["norm"], projected)), *frames.states])
