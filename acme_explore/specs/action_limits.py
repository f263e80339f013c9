"""The limits on a robot's actions, which its policy carries as the entry `limits`.

Each is a flat array in the environment's own units, with a value for each of the action's:
  largest: The largest magnitude.
  change: The largest change from one action to the next.
  first_low, first_high: The range of an episode's first action, which has none before it.
  rest: A usual first action.
  pose_columns, pose_scale, pose_offset, pose_distance: Optional, for actions that are target
    positions. The pose is that column of the state, times the scale, plus the offset. The target
    stays within that distance of it. Other values have an infinite distance.
The optional `largest_reading` is one number: the largest magnitude of the data's states.
"""

from typing import Any

import numpy as np

from acme_explore.specs.task_spec import TaskSpec

# Drivers report "no reading" as the largest float, which overflows any network as infinity does.
LARGEST_VALUE = 1e15
LIMITS = "limits"
Limits = dict[str, np.ndarray]


def limited(
    xp: Any,
    limits: Limits,
    spec: TaskSpec,
    *,
    action: Any,
    previous: Any,
    is_first: Any,
    state: Any,
) -> Any:
    """Returns the nearest flat action within the limits. `xp` is NumPy or an ONNX graph.

    Where two limits conflict, the later one here wins, so that no reading causes a jump.
    """

    def clip(values: Any, low: Any, high: Any) -> Any:
        return xp.minimum(xp.maximum(values, low), high)

    action = clip(action, -limits["largest"], limits["largest"])
    if "pose_columns" in limits:
        seen, distance = state.take(limits["pose_columns"], axis=-1), limits["pose_distance"]
        pose = seen * limits["pose_scale"] + limits["pose_offset"]
        action = clip(action, pose - distance, pose + distance)
    low = xp.where(is_first, limits["first_low"], previous - limits["change"])
    high = xp.where(is_first, limits["first_high"], previous + limits["change"])
    return clip(clip(action, low, high), np.array(spec.action_low), np.array(spec.action_high))


def limits_without_data(spec: TaskSpec, change: float | np.ndarray) -> Limits:
    """Returns limits by which an episode's actions start from 0, or else from the nearest bound."""
    low, high = np.array([spec.action_low, spec.action_high], np.float64)
    change, rest = np.full(spec.action_size, change, np.float64), np.clip(0.0, low, high)
    return {
        "largest": np.maximum(np.abs(low), np.abs(high)),
        "change": change,
        "first_low": rest - change,
        "first_high": rest + change,
        "rest": rest,
    }


def state_of(spec: TaskSpec, observation: np.ndarray) -> np.ndarray:
    """Returns the values of flat observations that are no images. Of a stack, the newest."""
    if spec.cameras:
        return observation[..., spec.state_columns]
    if not spec.pixels:
        return observation
    start = observation.shape[-1] - 4 * spec.pixels.state_size
    return observation[..., start:].copy().view(np.float32)


class ActionLimiter:
    """Applies limits to the actions of one episode, or of a batch of episodes in step.

    Attributes:
      previous: The last action that was taken, flat, or None at the episode's start.
    """

    def __init__(self, limits: Limits, spec: TaskSpec) -> None:
        self.previous: np.ndarray | None = None
        self._limits, self._spec = limits, spec

    def __call__(self, env_action: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """Takes the environment's own action, and the flat observation that it answers."""
        spec, is_first = self._spec, self.previous is None
        action = limited(
            np,
            self._limits,
            spec,
            action=env_action.reshape(*observation.shape[:-1], spec.action_size),
            previous=0.0 if is_first else self.previous,
            is_first=is_first,
            state=state_of(spec, observation),
        )
        self.previous = action.astype(env_action.dtype)
        return self.previous.reshape(env_action.shape).copy()
