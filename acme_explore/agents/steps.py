"""Joins a recipe's parts into the pure step that each kind of node repeats."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp

from acme_explore.agents.interfaces import AuxiliaryModel, Labeler, State
from acme_explore.agents.spec import AgentSpec, PretrainStage, ReplaySource
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics, update_if
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.samplers import SkipsSteps

States = dict[str, State]
Shard = Callable[[Batch], Batch]  # Divides a batch among devices.


class Inputs(NamedTuple):
    """What a step reads. `weights` are the observer's, and those of labelers in other nodes."""

    online: BufferView | None = None
    prior: BufferView | None = None
    weights: Mapping[str, Params] = {}


# (states by model name, inputs, the step's number, its key) -> (states, metrics by model name)
Step = Callable[[States, Inputs, jax.Array, jax.Array], tuple[States, dict[str, Metrics]]]


def _whole(batch: Batch) -> Batch:
    return batch


def key_for(key: jax.Array, name: str) -> jax.Array:
    """Gives a model the same random numbers in whichever node it runs."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()) >> 1)


def apply_labels(labelers: Sequence[Labeler], weights: Mapping[str, Params], batch: Batch) -> Batch:
    for labeler in labelers:
        batch = labeler.label(weights[labeler.name], batch)
    return batch


def learner_step(agent_spec: AgentSpec, *, with_labelers: bool, shard: Shard = _whole) -> Step:
    """Draws, labels and updates. Without the labelers, prior rows have come labeled."""
    rule, own_labelers = agent_spec.rule, agent_spec.labelers if with_labelers else ()
    prior = agent_spec.prior and (
        agent_spec.prior if with_labelers else ReplaySource(agent_spec.prior.sampler)
    )

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        parts = *own_labelers, *agent_spec.auxiliary_models
        weights = {part.name: part.weights(states[part.name]) for part in parts}
        weights.update(inputs.weights)
        inputs = _with_context(inputs._replace(weights=weights))

        def draw(stream: ReplaySource, rows: BufferView | None, key: jax.Array) -> Batch:
            assert rows is not None
            batch = shard(stream.sampler(rows, index, key))
            return apply_labels(stream.labelers, weights, batch)

        def update(state: State) -> tuple[State, Metrics]:
            online_key, prior_key, update_key = jax.random.split(key_for(key, rule.name), 3)
            batch, seen = draw(agent_spec.online, inputs.online, online_key), {}
            if prior:
                prior_batch = draw(prior, inputs.prior, prior_key)
                seen["prior_reward"] = prior_batch.reward.mean()
                batch = jax.tree.map(lambda *p: jnp.concatenate(p, axis=1), prior_batch, batch)
            state, metrics = rule.update(state, shard(batch), update_key)
            return state, metrics | seen

        state, every = states[rule.name], agent_spec.schedule.update_every
        results = {
            rule.name: update(state) if every == 1 else update_if(index % every == 0, update, state)
        }
        for labeler in own_labelers:
            due = _is_due(labeler, inputs, index)
            results[labeler.name] = _train(labeler, due, states, inputs, index, key, shard)
        for helper in agent_spec.auxiliary_models:
            due = index % helper.every == 0
            results[helper.name] = _train(helper, due, states, inputs, index, key)
        return tuple({name: pair[part] for name, pair in results.items()} for part in range(2))

    return step


def labeler_step(labeler: Labeler) -> Step:
    """Updates a labeler on online rows, once it is due."""

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        due = _is_due(labeler, inputs, index)
        state, metrics = _train(labeler, due, states, inputs, index, key)
        return {labeler.name: state}, {labeler.name: metrics}

    return step


def _is_due(labeler: Labeler, inputs: Inputs, index: jax.Array) -> jax.Array:
    has_started = index >= labeler.start_step
    if inputs.online and isinstance(labeler.sampler, SkipsSteps):
        return has_started & labeler.sampler.is_due(inputs.online, index)
    return has_started


def _with_context(inputs: Inputs) -> Inputs:
    online, prior = (rows and rows._replace(context=inputs) for rows in inputs[:2])
    return Inputs(online, prior, inputs.weights)


def _train(
    model: Labeler | AuxiliaryModel,
    due: jax.Array,
    states: States,
    inputs: Inputs,
    index: jax.Array,
    key: jax.Array,
    shard: Shard = _whole,
) -> tuple[State, Metrics]:
    def update(state: State) -> tuple[State, Metrics]:
        assert inputs.online is not None
        sample_key, update_key = jax.random.split(key_for(key, model.name))
        batch = model.sampler(inputs.online, index, sample_key)
        return model.update(state, shard(batch), update_key)

    return update_if(due, update, states[model.name])


def stage_step(stage: PretrainStage) -> Step:
    """Updates a stage's model on prior rows."""
    name = stage.model.name

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        assert inputs.prior is not None
        sample_key, update_key = jax.random.split(key_for(key, name))
        batch = stage.sampler(inputs.prior, index, sample_key)
        state, metrics = stage.model.update(states[name], batch, update_key)
        return {name: state}, {name: metrics}

    return step
