"""A whole exported policy as an ONNX model, from the environment's observation to its action."""

import json

import numpy as np
import onnx

from acme_explore.envs.spec import TaskSpec, leaves
from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.onnx_export.episode import act
from acme_explore.onnx_export.graph import NEXT_STATE, STATE, Graph, Value
from acme_explore.onnx_export.observations import input_name, read_observation

FORMAT_VERSION = 1
ACTION = "action"
_USAGE = (
    "Call this policy once for each step. Every input and output has a leading batch axis. Give "
    "each `observation` input the environment's own values, and the environment `action`. Each "
    f"input `{STATE}NAME` is all zeros at an episode's first step, and afterwards the previous "
    f"step's output `{NEXT_STATE}NAME`."
)


def onnx_bytes(policy: ExportedPolicy) -> bytes:
    """Returns the content of an `.onnx` file that gives the same actions as `policy`."""
    size = sum(np.asarray(array).nbytes for array in leaves(policy.weights).values())
    if size > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"The policy has {size / 1e9:.1f} GB of weights, and an ONNX file holds 2 GB. Export "
            "it to a .npz file."
        )
    graph, spec = Graph(), policy.spec
    action = act(graph, policy.weights, read_observation(graph, spec), spec)
    model = graph.to_model(
        ACTION, _env_action(action, spec), spec.env_action_type, spec.action_shape
    )
    model.producer_name, model.doc_string = "acme-explore", _USAGE
    onnx.helper.set_model_props(model, _metadata(graph, spec))
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


def _env_action(action: Value, spec: TaskSpec) -> Value:
    graph, dtype = action.graph, spec.env_action_type
    if spec.choices:
        best = graph.node("ArgMax", action, axis=-1, keepdims=0)
        return graph.node("Gather", np.array(spec.choices, dtype), best)
    low, high = np.array(spec.action_low), np.array(spec.action_high)
    scaled = action * ((high - low) / 2) + (high + low) / 2
    # The bounds are applied in a type that holds them exactly, so that no rounding passes them.
    exact = np.promote_types(dtype, np.float32)
    lowest, highest = (graph.constant(bound.astype(exact)) for bound in (low, high))
    clipped = graph.node("Min", graph.maximum(scaled.astype(exact), lowest), highest)
    return clipped.astype(dtype).reshape(*spec.action_shape)


def _metadata(graph: Graph, spec: TaskSpec) -> dict[str, str]:
    """Returns, as JSON, what a program needs in order to call any of these models."""
    observations = {
        input_name(key): {"key": key or None, **graph.inputs[input_name(key)]._asdict()}
        for key in spec.observation_keys or ("",)
    }
    states = {
        STATE + name: {"next": NEXT_STATE + name, **state._asdict()}
        for name, state in graph.states.items()
    }
    bounds = {
        "low": np.reshape(spec.action_low, -1).tolist(),
        "high": np.reshape(spec.action_high, -1).tolist(),
    }
    values = {
        "format_version": FORMAT_VERSION,
        "observations": observations,
        "states": states,
        "action": {"choices": spec.choices} if spec.choices else bounds,
    }
    return {name: json.dumps(value) for name, value in values.items()}
