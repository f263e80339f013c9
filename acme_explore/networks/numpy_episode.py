"""Policies that remember something during an episode: a GRU's state, a subgoal or a skill.

The classes take the weights at every step, since an actor's change in the course of an episode.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from acme_explore.networks.numpy_mlp import Weights, forward
from acme_explore.networks.numpy_policy import (
    RAW_LIMIT,
    best_action,
    mean_action,
    network_input,
    normalized,
    outputs,
)
from acme_explore.networks.numpy_route import Route
from acme_explore.networks.policy_description import (
    EditedClone,
    Feedforward,
    Recurrent,
    RoutedClone,
    SkillChooser,
    Subtasks,
    describe,
)

Choose = Callable[[np.ndarray], np.ndarray]  # From a subgoal policy's outputs to [-1, 1].
CHOICE_LIMIT = float(np.float32(1 - 1e-5))


def begin_episode(weights: Weights) -> Callable[[np.ndarray], np.ndarray]:
    """Returns the function that gives the mean action at each step of one episode."""
    match describe(weights):
        case Subtasks():
            hierarchy = Hierarchy()
            return lambda observation: mean_action(*hierarchy.delegate(weights, observation))
        case SkillChooser(decoder=decoder):
            choose = _exact_choice if decoder else mean_action
            return functools.partial(HeldSkill().act, weights, choose=choose)
        case EditedClone():
            return functools.partial(OpenLoop().act, weights)
        case RoutedClone():
            return functools.partial(Route().act, weights)
        case Recurrent(network):
            memory = Memory(weights)
            return lambda observation: best_action(network, memory.outputs(weights, observation))
        case Feedforward():
            return functools.partial(mean_action, weights)


def _exact_choice(weights: Weights, observation: np.ndarray) -> np.ndarray:
    """Returns the mean action in float64. In float32, undoing its tanh would lose up to 3e-3."""
    policy = Feedforward.of(weights)
    return best_action(policy, outputs(policy, observation).astype(np.float64))


def gru_step(xp: Any, gru: Weights, hidden: Any, x: Any) -> Any:
    """Returns a GRU's next state (Cho et al., 2014). `xp` is NumPy or `jax.numpy`."""
    new, old = (
        xp.split(values @ gru[side]["w"] + gru[side]["b"], 3, axis=-1)
        for side, values in (("input", x), ("hidden", hidden))
    )
    reset, keep = (0.5 + 0.5 * xp.tanh(0.5 * (new[gate] + old[gate])) for gate in range(2))
    return keep * hidden + (1 - keep) * xp.tanh(new[2] + reset * old[2])


class Memory:
    """The GRU state of a recurrent policy during one episode."""

    def __init__(self, weights: Weights) -> None:
        self.hidden = np.zeros(Recurrent.of(weights).hidden_size, np.float32)

    def outputs(self, weights: Weights, observation: np.ndarray) -> np.ndarray:
        """Advances the state by one observation, and returns the MLP's outputs."""
        policy = Recurrent.of(weights)
        x = network_input(policy.network, observation)
        recurrent, fused = np.split(x, [policy.input_size], axis=-1)
        self.hidden = gru_step(np, policy.gru, self.hidden, recurrent)
        return forward(policy.network.mlp, np.concatenate([self.hidden, fused], axis=-1))


class HeldSkill:
    """Runs one skill after another during an episode, each for `horizon` steps.

    `choice` is the current high-level action, in [-1, 1]. Without a `decoder` it is the action.
    """

    choice: np.ndarray

    def __init__(self) -> None:
        self._steps = 0

    def act(
        self,
        weights: Weights,
        observation: np.ndarray,
        choose: Callable[[Weights, np.ndarray], np.ndarray],
    ) -> np.ndarray:
        """Returns the next action. Calls `choose` whenever a new skill is due."""
        network, horizon, decoder = SkillChooser.of(weights)
        if self._steps % horizon == 0:
            self.choice = choose(weights, observation)
        self._steps += 1
        if not decoder:
            return self.choice
        skill = np.arctanh(self.choice.clip(-CHOICE_LIMIT, CHOICE_LIMIT)).astype(np.float32)
        inputs = np.concatenate([network_input(network, observation), skill], axis=-1)
        values = forward(decoder, inputs)
        return values[..., : values.shape[-1] // 2].clip(-1.0, 1.0)


def edited(xp: Any, policy: EditedClone, planned: Any, edit: Any, noise: Any) -> Any:
    """Returns [..., steps, size] actions from a clone's outputs and one [..., 1, size] edit."""
    actions = policy.actions
    change = (xp.tanh(edit) * policy.bound + noise) * (policy.unit * actions["std"])
    return (squashed(xp, actions, planned) + change).clip(-1.0, 1.0)


def squashed(xp: Any, actions: Weights, outputs: Any) -> Any:
    """Returns the actions in [-1, 1] for a clone's outputs.

    Demonstrations often switch from one bound to the other, which a tanh makes easy to learn. Near
    the data's mean an output counts in its standard deviations, however narrow those are.
    """
    return xp.tanh(outputs * actions["slope"] + actions["offset"])


class OpenLoop:
    """Plans `steps` actions at a time, and takes them all. `noise` gives a plan's [size] noise."""

    def __init__(self, noise: Callable[[int], Any] = lambda size: 0.0) -> None:
        self._noise = noise
        self._plan: list[np.ndarray] = []

    def act(self, weights: Weights, observation: np.ndarray) -> np.ndarray:
        if not self._plan:
            policy = EditedClone.of(weights)
            x, size = network_input(policy.network, observation), len(policy.actions["std"])
            planned = forward(policy.network.mlp, x).reshape(*x.shape[:-1], -1, size)
            edit = forward(policy.edit, x)[..., None, :]
            plan = edited(np, policy, planned[..., : policy.steps, :], edit, self._noise(size))
            self._plan = list(np.moveaxis(plan, -2, 0))
        return self._plan.pop(0)


class Hierarchy:
    """Gives each subtask to its skill, with a subgoal that is chosen as the subtask begins."""

    def __init__(self) -> None:
        self.choice: np.ndarray | None = None

    def delegate(
        self, weights: Weights, observation: np.ndarray, choose: Choose | None = None
    ) -> tuple[Weights, np.ndarray]:
        """Returns the current skill's weights, and the observation with its subgoal in place."""
        skills, chain = Subtasks.of(weights)
        if not chain:
            return skills[0], observation
        step, is_alone = observation[chain.progress]
        index = int(np.searchsorted(chain.starts, step, side="right")) - 1
        size = chain.is_free.shape[-1]
        if step == chain.starts[index]:
            self.choice = None
            if chain.is_on and not is_alone and (policy := chain.choosers.get(str(index))):
                values = forward(policy, subgoal_input(policy, observation[chain.state]))
                self.choice = choose(values) if choose else np.tanh(values[:size])
        if self.choice is not None:
            is_free, observation = chain.is_free[index], observation.copy()
            chosen = chain.bound * self.choice
            observation[chain.desired[index, :size][is_free]] = chosen[is_free]
        return skills[index], observation


def subgoal_input(policy: Weights, state: Any) -> Any:
    """Returns the input of a subgoal policy, for a NumPy or JAX `state`."""
    normalizer = Feedforward.of(policy).normalizer
    return normalized(normalizer, state) if normalizer else state.clip(-RAW_LIMIT, RAW_LIMIT)
