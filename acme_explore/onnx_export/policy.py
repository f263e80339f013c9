"""A feedforward policy in an ONNX graph: the parts for which NumPy's code does not serve."""

import numpy as np

from acme_explore.networks import numpy_mlp
from acme_explore.networks.frames import STRIDE, convolution_name
from acme_explore.networks.numpy_mlp import NORM_EPSILON, Weights, output_size
from acme_explore.networks.numpy_policy import continuous_action, preprocessed
from acme_explore.networks.policy_description import Feedforward, Head
from acme_explore.onnx_export.graph import Graph, Value
from acme_explore.onnx_export.observations import Frames


def mean_action(graph: Graph, policy: Feedforward, observation: Value | Frames) -> Value:
    """Returns [B, size] actions. An ensemble's members are on a leading axis until the mean."""
    action = best_action(policy, forward(policy.mlp, network_input(graph, policy, observation)))
    return graph.node("ReduceMean", action, axes=[0], keepdims=0) if policy.is_ensemble else action


def best_action(policy: Feedforward, values: Value) -> Value:
    graph, size = values.graph, output_size(policy.mlp)
    if policy.head == Head.ACTION_VALUES:
        best = graph.node("ArgMax", values, axis=-1)
        return graph.node("Equal", best, np.arange(size, dtype=np.int64)).astype(np.float32)
    return continuous_action(graph, policy.head, values, size)


def network_input(graph: Graph, policy: Feedforward, observation: Value | Frames) -> Value:
    if isinstance(observation, Frames):
        assert policy.encoder
        return _encoded(graph, policy.encoder, observation)
    return preprocessed(graph, policy, observation)


def forward(mlp: Weights, x: Value) -> Value:
    return numpy_mlp.forward(mlp, x, x.graph, _layer_norm)


def _layer_norm(norm: Weights, x: Value) -> Value:
    return x.graph.layer_norm(x, norm["scale"], norm["offset"], NORM_EPSILON)


def _encoded(graph: Graph, encoder: Weights, frames: Frames) -> Value:
    features = []
    for camera, x in enumerate(frames.images):
        for index in range(len(encoder["convolutions"]) // len(frames.images)):
            layer = encoder["convolutions"][convolution_name(camera, index)]
            kernel = layer["w"].transpose(3, 2, 0, 1)  # ONNX puts the channels first.
            x = graph.node("Relu", graph.node("Conv", x, kernel, layer["b"], strides=[STRIDE] * 2))
        features.append(graph.node("Flatten", graph.node("Transpose", x, perm=[0, 2, 3, 1])))
    projection = encoder["projection"]
    projected = graph.concatenate(features) @ projection["w"] + projection["b"]
    return graph.concatenate([graph.tanh(_layer_norm(encoder["norm"], projected)), *frames.states])
