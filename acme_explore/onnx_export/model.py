"""A whole exported policy as an ONNX model, from the environment's observation to its action."""

import dataclasses
import json

import numpy as np
import onnx

from acme_explore.base_policy import NEXT_STATE, STATE
from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy, own_base
from acme_explore.networks.image_features import FrozenEncoder, open_session
from acme_explore.networks.policy_description import describe
from acme_explore.onnx_export.base import BASE_ACTION, base_action
from acme_explore.onnx_export.episode import act
from acme_explore.onnx_export.graph import Graph, Output, Value
from acme_explore.onnx_export.observations import Frames, read_cameras, read_observation
from acme_explore.specs.action_limits import LARGEST_VALUE, LIMITS, Limits, limited
from acme_explore.specs.relative_actions import RELATIVE, commanded
from acme_explore.specs.task_spec import TaskSpec, leaves

FORMAT_VERSION = 2
ACTION, IS_FINITE = "action", "is_finite"
_USAGE = (
    "Call this policy once for each step. Every input and output has a leading batch axis. Give "
    "each `observation` input the environment's own values, and the environment `action`. Each "
    f"input `{STATE}NAME` is all zeros at an episode's first step, and afterwards the previous "
    f"step's output `{NEXT_STATE}NAME`. Stop if the output `{IS_FINITE}` is false: the observation "
    "was not finite, and the action is only a placeholder."
)


def onnx_bytes(policy: ExportedPolicy) -> bytes:
    """Returns the content of an `.onnx` file that gives the same actions as `policy`."""
    size = sum(np.asarray(array).nbytes for array in leaves(policy.weights).values())
    if size > onnx.checker.MAXIMUM_PROTOBUF:
        raise InputError(
            f"The policy has {size / 1e9:.1f} GB of weights, and an ONNX file holds 2 GB. Export "
            "it to a .npz file."
        )
    spec, features = policy.spec, policy.image_features
    base = _base_model(policy)
    included = {"encoder": features and _model_of(features.encoder), "base": base}
    graph = Graph(**{name: onnx.load_from_string(each) for name, each in included.items() if each})
    observation: Value | Frames
    if features:
        observation, states = read_cameras(graph, features)
    else:
        observation = read_observation(graph, spec)
        states = observation.states if isinstance(observation, Frames) else [observation]
    action = act(graph, describe(policy.weights), observation, spec)
    if policy.is_correction or RELATIVE in policy.weights:
        state = graph.concatenate(states) if states else action
        frozen = base_action(graph, base, spec, state) if policy.is_correction else None
        action = commanded(policy.weights, action, state, frozen)
    is_finite = _is_finite(graph.concatenate([*states, action]))
    action = graph.where(is_finite.reshape(1), action, 0.0)
    if spec.choices:
        best = graph.node("ArgMax", action, axis=-1, keepdims=0)
        own = graph.node("Gather", np.array(spec.choices, spec.env_action_type), best)
    else:
        low, high = np.array(spec.action_low), np.array(spec.action_high)
        own = action * ((high - low) / 2) + (high + low) / 2
        own = _rounded(own, spec)
        if limits := policy.weights.get(LIMITS):
            own = _rounded(_limited(own, limits, spec, states, is_finite), spec)
        own = _within_bounds(own, spec)
    graph.keep_states_unless(is_finite)
    model = graph.to_model(
        Output(ACTION, own, spec.env_action_type, spec.action_shape),
        Output(IS_FINITE, is_finite, bool, ()),
    )
    model.producer_name, model.doc_string = "acme-explore", _USAGE
    onnx.helper.set_model_props(model, _metadata(graph, policy))
    content = model.SerializeToString()
    if features or base:  # Those may be of a version that only ONNX Runtime knows.
        open_session(
            content, f"the policy with {features.encoder.name if features else 'its base'}"
        )
    else:
        onnx.checker.check_model(model, full_check=True)
    return content


def _model_of(encoder: FrozenEncoder) -> bytes:
    if callable(encoder.model):
        raise InputError(
            f"image_encoder={encoder.name} is a function, which an ONNX file cannot hold. Export "
            "to a .npz file, or train with the encoder as an .onnx file."
        )
    return encoder.model


def _base_model(policy: ExportedPolicy) -> bytes | None:
    """Returns the base policy as an ONNX model. A function has none."""
    if not isinstance(policy.base, bytes):
        return None
    if not (own := own_base(policy.base)):
        return policy.base
    if own.spec != policy.spec:
        raise InputError(
            "The base policy reads other observations than its correction. Export to a .npz file, "
            "or export the base to .onnx and give that as base_policy."
        )
    return onnx_bytes(dataclasses.replace(own, spec=policy.spec))  # The file lacks the shapes.


def _rounded(action: Value, spec: TaskSpec) -> Value:
    if not spec.is_discrete.any():
        return action
    return action.graph.where(
        action.graph.constant(spec.is_discrete), action.graph.node("Round", action), action
    )


def _is_finite(values: Value) -> Value:
    """Returns [B] whether all of a row's values are of a size that a network can read."""
    graph = values.graph
    is_fine = graph.node("Less", graph.node("Abs", values), LARGEST_VALUE).astype(np.float32)
    return graph.node("ReduceMin", is_fine, axes=[-1], keepdims=0).astype(bool)


def _limited(
    action: Value, limits: Limits, spec: TaskSpec, states: list[Value], is_finite: Value
) -> Value:
    """Applies a robot's limits. Without a finite observation it repeats the last action."""
    graph = action.graph
    previous = graph.state("action", "float32", [spec.action_size])
    is_first = graph.node("Equal", graph.state("has_acted", "float32", ()), 0.0).reshape(1)
    state = graph.concatenate(states) if states else None
    now = limited(
        graph, limits, spec, action=action, previous=previous, is_first=is_first, state=state
    )
    graph.carry("action", now)
    graph.carry("has_acted", is_finite.astype(np.float32))
    return graph.where(is_finite.reshape(1), now, graph.where(is_first, limits["rest"], previous))


def _within_bounds(scaled: Value, spec: TaskSpec) -> Value:
    graph, dtype = scaled.graph, spec.env_action_type
    low, high = np.array(spec.action_low), np.array(spec.action_high)
    # The bounds are applied in a type that holds them exactly, so that no rounding passes them.
    exact = np.promote_types(dtype, np.float32)
    lowest, highest = (graph.constant(bound.astype(exact)) for bound in (low, high))
    clipped = graph.minimum(graph.maximum(scaled.astype(exact), lowest), highest)
    return clipped.astype(dtype).reshape(*spec.action_shape)


def _metadata(graph: Graph, policy: ExportedPolicy) -> dict[str, str]:
    """Returns, as JSON, what a program needs in order to call any of these models."""
    spec = policy.spec
    observations = {
        name: {"key": name.partition("/")[2] or None, **each._asdict()}
        for name, each in graph.inputs.items()
        if name != BASE_ACTION
    }
    states = {
        STATE + name: {"next": NEXT_STATE + name, **state._asdict()}
        for name, state in graph.states.items()
    }
    bounds: dict[str, object] = {
        "low": np.reshape(spec.action_low, -1).tolist(),
        "high": np.reshape(spec.action_high, -1).tolist(),
    }
    if spec.action_parts:
        fields = "key", "shape", "is_discrete"
        bounds["parts"] = [dict(zip(fields, part, strict=True)) for part in spec.action_parts]
    values = {
        "format_version": FORMAT_VERSION,
        "observations": observations,
        "states": states,
        "action": {"choices": spec.choices} if spec.choices else bounds,
        "cameras": [
            name
            for name, each in graph.inputs.items()
            if len(each.shape) > 1 and (each.dtype == "uint8" or spec.pixels)
        ],
        **policy.about,
    }
    return {name: json.dumps(value) for name, value in values.items()}
