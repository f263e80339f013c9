"""The planner's policy in NumPy: it looks up a subgoal, and its clone walks towards that."""

from typing import Any

import numpy as np

from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.numpy_policy import network_input
from acme_explore.networks.policy_description import RoutedClone

STUCK = 0.4  # An agent that gets less far in two horizons is stuck.


def place_of(policy: RoutedClone, observation: Any) -> Any:
    """Takes a NumPy array or an ONNX value."""
    assert policy.network.scales
    return (observation - policy.network.scales["mean"]) @ policy.projection


def remoteness(policy: RoutedClone, place: Any) -> Any:
    """Returns [..., nodes] squared distances from a place, less a constant."""
    return np.einsum("ij,ij->i", policy.nodes, policy.nodes) - place @ (2 * policy.nodes.T)


def heading(xp: Any, policy: RoutedClone, offset: Any, distance: Any) -> Any:
    """Returns the clone's second input: the travel in one horizon that it is asked for."""
    return (offset / xp.maximum(distance / policy.speed, policy.lead)) @ policy.padding


class Route:
    """Follows the route during one episode. It checks for being stuck every second horizon."""

    def __init__(self) -> None:
        self._steps = 0
        self._mark: Any = np.inf  # The place at the last check.
        self._is_stuck: Any = False

    def act(self, weights: Weights, observation: np.ndarray) -> np.ndarray:
        policy = RoutedClone.of(weights)
        place, (turn, phase) = place_of(policy, observation), divmod(self._steps, policy.horizon)
        is_even = turn % 2 == 0
        if is_even and phase == 0:
            self._is_stuck, self._mark = _length(place - self._mark) < STUCK, place
        self._steps += 1

        node, turn = remoteness(policy, place).argmin(axis=-1), turn % len(policy.goals)
        aim = np.where(policy.has_arrived[node, None], policy.goals[turn], policy.subgoals[node])
        offset = np.where(self._is_stuck & is_even, policy.detours[turn], aim - place)
        inputs = network_input(policy.network, observation)
        asked = heading(np, policy, offset, _length(offset))
        action = forward(policy.network.mlp, np.concatenate([inputs, asked], axis=-1))
        return action.clip(-1.0, 1.0) * policy.effort


def _length(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt((vectors * vectors).sum(axis=-1, keepdims=True))
