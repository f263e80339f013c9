"""Joins the parts of an `AgentSpec` into the pure step that each kind of node repeats."""

import zlib
from collections.abc import Callable, Mapping, Sequence

import jax
import jax.numpy as jnp

from acme_explore.agents.core.spec import (
    AgentSpec,
    AuxiliaryModel,
    Labeler,
    PretrainStage,
    ReplaySource,
    State,
)
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics, update_if
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.samplers import Inputs, SkipsSteps

States = dict[str, State]
Shard = Callable[[Batch], Batch]  # Divides a batch among devices.


# (states by model name, inputs, the step's number, its key) -> (states, metrics by model name)
Step = Callable[[States, Inputs, jax.Array, jax.Array], tuple[States, dict[str, Metrics]]]


def _unsharded(batch: Batch) -> Batch:
    return batch


def key_for(key: jax.Array, name: str) -> jax.Array:
    """Returns the key for `name`, so that a model's random numbers are the same in any node."""
    return jax.random.fold_in(key, zlib.crc32(name.encode()) >> 1)


def apply_labels(labelers: Sequence[Labeler], weights: Mapping[str, Params], batch: Batch) -> Batch:
    """Returns the batch as labeled by each labeler in turn."""
    for labeler in labelers:
        batch = labeler.label(weights[labeler.name], batch)
    return batch


def learner_step(
    agent_spec: AgentSpec,
    *,
    with_labelers: bool,
    with_interventions: bool = False,
    shard: Shard = _unsharded,
) -> Step:
    """Returns the learner's step, which samples a batch, labels it and updates the models.

    Without `with_labelers`, the labelers are trained in other nodes, and the prior transitions
    arrive labeled. `with_interventions`, an operator's steps join the prior data with their
    rewards, which are kept as known labels are.
    """
    rule, own_labelers = agent_spec.rule, agent_spec.labelers if with_labelers else ()
    prior = agent_spec.prior and (
        agent_spec.prior if with_labelers else ReplaySource(agent_spec.prior.sampler)
    )
    keeps_labels = with_interventions or agent_spec.prior_spec.reads_known_labels

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        models = *own_labelers, *agent_spec.auxiliary_models
        weights = {model.name: model.weights(states[model.name]) for model in models}
        weights.update(inputs.weights)
        inputs = inputs._replace(weights=weights)

        def sample(source: ReplaySource, buffer: BufferView | None, key: jax.Array) -> Batch:
            assert buffer is not None
            batch = shard(source.sampler(buffer, index, key, inputs))
            labeled = apply_labels(source.labelers, weights, batch)
            keeps = keeps_labels and source is prior and source.labelers
            return _with_known_labels(labeled, batch) if keeps else labeled

        def update(state: State) -> tuple[State, Metrics]:
            online_key, prior_key, update_key = jax.random.split(key_for(key, rule.name), 3)
            batch, batch_metrics = sample(agent_spec.online, inputs.online, online_key), {}
            if prior:
                prior_batch = sample(prior, inputs.prior, prior_key)
                batch_metrics["prior_reward"] = prior_batch.reward.mean()
                batch = jax.tree.map(lambda *p: jnp.concatenate(p, axis=1), prior_batch, batch)
            state, metrics = rule.update(state, shard(batch), update_key)
            return state, metrics | batch_metrics

        state, every = states[rule.name], agent_spec.schedule.update_every
        results = {
            rule.name: update(state) if every == 1 else update_if(index % every == 0, update, state)
        }
        for labeler in own_labelers:
            due = _is_due(labeler, inputs, index)
            results[labeler.name] = _update_if_due(labeler, due, states, inputs, index, key, shard)
        for model in agent_spec.auxiliary_models:
            due = index % model.every == 0
            results[model.name] = _update_if_due(model, due, states, inputs, index, key)
        new_states = {name: state for name, (state, _) in results.items()}
        return new_states, {name: metrics for name, (_, metrics) in results.items()}

    return step


def _with_known_labels(labeled: Batch, stored: Batch) -> Batch:
    """Restores the stored labels wherever the reward is known. Those get no bonus."""
    is_known = ~jnp.isnan(stored.reward)
    return labeled._replace(
        reward=jnp.where(is_known, stored.reward, labeled.reward),
        mask=jnp.where(is_known, stored.mask, labeled.mask),
    )


def labeler_step(labeler: Labeler) -> Step:
    """Returns the step that updates a labeler on online transitions, whenever it is due."""

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        due = _is_due(labeler, inputs, index)
        state, metrics = _update_if_due(labeler, due, states, inputs, index, key)
        return {labeler.name: state}, {labeler.name: metrics}

    return step


def _is_due(labeler: Labeler, inputs: Inputs, index: jax.Array) -> jax.Array:
    has_started = index >= labeler.start_step
    if inputs.online and isinstance(labeler.sampler, SkipsSteps):
        return has_started & labeler.sampler.is_due(inputs.online, index)
    return has_started


def _update_if_due(
    model: Labeler | AuxiliaryModel,
    due: jax.Array,
    states: States,
    inputs: Inputs,
    index: jax.Array,
    key: jax.Array,
    shard: Shard = _unsharded,
) -> tuple[State, Metrics]:
    def update(state: State) -> tuple[State, Metrics]:
        assert inputs.online is not None
        sample_key, update_key = jax.random.split(key_for(key, model.name))
        batch = model.sampler(inputs.online, index, sample_key, inputs)
        return model.update(state, shard(batch), update_key)

    return update_if(due, update, states[model.name])


def stage_step(stage: PretrainStage) -> Step:
    """Returns the step that updates a pre-training stage's model on prior transitions."""
    name = stage.model.name

    def step(states: States, inputs: Inputs, index: jax.Array, key: jax.Array) -> tuple:
        assert inputs.prior is not None
        sample_key, update_key = jax.random.split(key_for(key, name))
        batch = stage.sampler(inputs.prior, index, sample_key, inputs)
        state, metrics = stage.model.update(states[name], batch, update_key)
        return {name: state}, {name: metrics}

    return step
