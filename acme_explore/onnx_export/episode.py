"""`networks/numpy_episode.py` as parts of an ONNX graph, with what it remembers as states.

A graph has no branches here: both sides are computed, and each episode of the batch picks its own.
"""

import math

import numpy as np

from acme_explore.networks.numpy_episode import CHOICE_LIMIT, edited, gru_step, subgoal_input
from acme_explore.networks.numpy_mlp import output_size
from acme_explore.networks.numpy_route import STUCK, heading, place_of, remoteness
from acme_explore.networks.policy_description import (
    Chain,
    Description,
    EditedClone,
    Feedforward,
    Recurrent,
    RoutedClone,
    SkillChooser,
    Subtasks,
)
from acme_explore.onnx_export.graph import Graph, Value
from acme_explore.onnx_export.observations import Frames, step_in_episode
from acme_explore.onnx_export.policy import best_action, forward, mean_action, network_input
from acme_explore.specs.task_spec import TaskSpec


def act(graph: Graph, policy: Description, observation: Value | Frames, spec: TaskSpec) -> Value:
    """Returns the [B, size] mean actions of one step, before they are scaled to their bounds."""
    match policy:
        case Subtasks():
            assert isinstance(observation, Value)
            return _chained(graph, policy, observation, spec.observation_size)
        case SkillChooser():
            return _held(graph, policy, observation, spec.action_size)
        case EditedClone():
            return _open_loop(graph, policy, observation, spec.action_size)
        case RoutedClone():
            assert isinstance(observation, Value)
            return _routed(graph, policy, observation)
        case Recurrent():
            return _recurrent(graph, policy, observation)
        case Feedforward():
            return mean_action(graph, policy, observation)


def _recurrent(graph: Graph, policy: Recurrent, observation: Value | Frames) -> Value:
    network, inputs, size = policy.network, policy.input_size, policy.hidden_size
    x = network_input(graph, network, observation)
    hidden = gru_step(graph, policy.gru, graph.state("hidden", "float32", [size]), x[..., :inputs])
    graph.carry("hidden", hidden)
    if fused := range(inputs, inputs + len(network.mlp["layer_0"]["w"]) - size):
        hidden = graph.concatenate([hidden, x.take(fused)])
    return best_action(network, forward(network.mlp, hidden))


def _open_loop(graph: Graph, policy: EditedClone, observation: Value | Frames, size: int) -> Value:
    steps, x = policy.steps, network_input(graph, policy.network, observation)
    planned = forward(policy.network.mlp, x)[..., : steps * size].reshape(steps, size)
    plan = edited(graph, policy, planned, forward(policy.edit, x).reshape(1, size), 0.0)
    due = is_due(graph, steps).reshape(1, 1)
    plan = graph.where(due, plan, graph.state("plan", "float32", [steps, size]))
    graph.carry("plan", plan.take(np.roll(range(steps), -1), axis=1))
    return plan.take(0, axis=1)


def _routed(graph: Graph, policy: RoutedClone, observation: Value) -> Value:
    def length(vectors: Value) -> Value:
        return graph.node("ReduceL2", vectors, axes=[-1])

    place, step = place_of(policy, observation), step_in_episode(graph)
    mark = graph.state("mark", "float32", policy.nodes.shape[1:])
    due, is_first = is_due(graph, 2 * policy.horizon), graph.node("Equal", step, np.int64(0))
    is_still = graph.node("Less", length(place - mark), STUCK).astype(np.float32).reshape()
    was_stuck = graph.state("is_stuck", "float32", ())
    is_stuck = graph.where(is_first, 0.0, graph.where(due, is_still, was_stuck))
    graph.carry("is_stuck", is_stuck)
    graph.carry("mark", graph.where(due.reshape(1), place, mark))

    turn = step / np.int64(policy.horizon)
    is_even = graph.node("Equal", graph.node("Mod", turn, np.int64(2)), np.int64(0))
    is_freeing = graph.node("And", is_stuck.astype(bool), is_even).reshape(1)
    turn = graph.node("Mod", turn, np.int64(len(policy.goals)))
    goal, detour = (graph.node("Gather", table, turn) for table in (policy.goals, policy.detours))
    node = graph.node("ArgMin", remoteness(policy, place), axis=-1, keepdims=0)
    has_arrived = graph.node("Gather", policy.has_arrived[:, None], node)
    aim = graph.where(has_arrived, goal, graph.node("Gather", policy.subgoals, node))
    offset = graph.where(is_freeing, detour, aim - place)
    inputs = network_input(graph, policy.network, observation)
    asked = heading(graph, policy, offset, length(offset))
    action = forward(policy.network.mlp, graph.concatenate([inputs, asked]))
    return action.clip(-1.0, 1.0) * policy.effort


def _held(graph: Graph, policy: SkillChooser, observation: Value | Frames, actions: int) -> Value:
    network, horizon, decoder = policy
    due = is_due(graph, horizon).reshape(1)

    def hold(choice: Value, size: int) -> Value:
        held = graph.where(due, choice, graph.state("skill", "float32", [size]))
        graph.carry("skill", held)
        return held

    if not decoder:
        return hold(mean_action(graph, network, observation), actions)
    # The decoder reads the arctanh of the squashed mean, which is the mean within a limit.
    x, limit = network_input(graph, network, observation), math.atanh(CHOICE_LIMIT)
    size = output_size(network.mlp) // 2
    skill = hold(forward(network.mlp, x)[..., :size].clip(-limit, limit), size)
    return forward(decoder, graph.concatenate([x, skill]))[..., :actions]


def is_due(graph: Graph, every: int) -> Value:
    """Returns [B] whether each episode's step is a multiple of `every`."""
    phase = graph.node("Mod", step_in_episode(graph), np.int64(every))
    return graph.node("Equal", phase, np.int64(0))


def _chained(graph: Graph, policy: Subtasks, observation: Value, observation_size: int) -> Value:
    skills, chain = [Feedforward.of(skill) for skill in policy.skills], policy.chain
    if not chain:
        return mean_action(graph, skills[0], observation)
    step = observation.take(chain.progress[:1])
    seen = [observation] * len(skills)
    if chain.is_on:
        subgoal, is_chosen = _subgoal(graph, chain, observation, step)
        for index, is_free in enumerate(chain.is_free):
            # For each column of the observation, the position that replaces it, or else -1.
            source = np.full(observation_size, -1)
            source[chain.desired[index, : len(is_free)][is_free]] = np.flatnonzero(is_free)
            is_replaced = graph.node("And", is_chosen.reshape(1), source >= 0)
            seen[index] = graph.where(is_replaced, subgoal.take(source.clip(0)), observation)
    action = mean_action(graph, skills[0], seen[0])
    for index in range(1, len(skills)):
        is_earlier = graph.node("Less", step, float(chain.starts[index]))
        action = graph.where(is_earlier, action, mean_action(graph, skills[index], seen[index]))
    return action


def _subgoal(graph: Graph, chain: Chain, observation: Value, step: Value) -> tuple[Value, Value]:
    """Returns the [B, size] positions chosen for the current subtask, and [B] whether any were."""
    size = chain.is_free.shape[-1]
    subgoal = graph.state("subgoal", "float32", [size])
    is_chosen = graph.state("has_subgoal", "float32", ()).reshape(1)
    is_chained = graph.node("Equal", observation.take(chain.progress[1:]), 0.0)
    state = observation.take(chain.state)
    for index, start in enumerate(chain.starts):
        begins = graph.node("Equal", step, float(start))
        policy = chain.choosers.get(str(index))
        is_chosen = graph.where(begins, is_chained.astype(np.float32) if policy else 0.0, is_chosen)
        if policy:
            values = forward(policy, subgoal_input(policy, state)).take(range(size))
            subgoal = graph.where(begins, chain.bound * graph.tanh(values), subgoal)
    graph.carry("subgoal", subgoal)
    graph.carry("has_subgoal", is_chosen.reshape())
    return subgoal, is_chosen.astype(bool)
