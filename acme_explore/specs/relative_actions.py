"""Target positions that are learned relative to the pose. A policy carries this as `relative`.

Each entry has a value for each of the action's. An action in [-1, 1] is a centre plus `reach` times
what the networks give. The centre is the state's `columns`, times `scale`, plus `offset`. A value
that is no target has a centre of 0 and a reach of 1.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

CORRECTION = "correction"  # The entry of a policy's weights that joins it to a base policy.
RELATIVE = "relative"
Relative = dict[str, np.ndarray]
_LIMIT = 1.0 - 1e-5  # A tanh policy cannot reach the bounds themselves.


def from_lists(entries: Mapping[str, Any]) -> Relative:
    return {k: np.array(v, np.int64 if k == "columns" else np.float32) for k, v in entries.items()}


def to_absolute(relative: Relative, action: Any, state: Any) -> Any:
    """Takes NumPy's arrays or an ONNX graph's values, as do the other functions."""
    return (_centre(relative, state) + action.clip(-1.0, 1.0) * relative["reach"]).clip(-1.0, 1.0)


def to_relative(relative: Relative, action: Any, state: Any) -> Any:
    return ((action - _centre(relative, state)) / relative["reach"]).clip(-_LIMIT, _LIMIT)


def commanded(policy: Mapping[str, Any], action: Any, state: Any, base_action: Any = None) -> Any:
    """Returns the action in [-1, 1] for what a policy's networks give.

    Given the action of a base policy, it moves that by a bounded share of the way to theirs.
    """
    relative = policy.get(RELATIVE)
    if base_action is not None:
        base_action = to_relative(relative, base_action, state) if relative else base_action
        share, bound = policy[CORRECTION]["share"], policy[CORRECTION]["bound"]
        action = base_action + ((action - base_action) * (share / bound)).clip(-1.0, 1.0) * bound
    return to_absolute(relative, action, state) if relative else action


def _centre(relative: Relative, state: Any) -> Any:
    return state.take(relative["columns"], axis=-1) * relative["scale"] + relative["offset"]
