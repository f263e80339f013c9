"""Lets an algorithm that relabels its prior data use the labels that some of the data has."""

import copy
import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from acme_explore.agents.core.spec import AgentSpec, Labeler
from acme_explore.config.settings import RunSettings
from acme_explore.errors import InputError
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.samplers import HighRewardSampler, Inputs, Sampler, UniformSampler
from acme_explore.specs.task_spec import TaskSpec

_REWARD_MODEL = "reward_model"


def keeping_known_labels(agent_spec: AgentSpec) -> AgentSpec:
    """Returns the algorithm with labelers that leave known rewards as they are."""
    if not (agent_spec.prior and agent_spec.prior.labelers):
        return agent_spec
    prior = dataclasses.replace(agent_spec.prior, keeps_known_labels=True)
    return dataclasses.replace(agent_spec, prior=prior)


def learning_from_labels(
    agent_spec: AgentSpec, spec: TaskSpec, run: RunSettings, failure_reward: float | None
) -> AgentSpec:
    """Returns the algorithm with labeled prior data in each batch of the reward model and the rule.

    The reward model then starts with the first update, since it has something to learn before any
    online success. `failure_reward` is given if the labels say only which steps are successes.
    """
    prior, layout = agent_spec.prior, layout_of(spec)
    names = [labeler.name for labeler in prior.labelers] if prior else []
    if (
        _REWARD_MODEL not in names
        or agent_spec.transform
        or not agent_spec.prior_spec.reads_actions
    ):
        raise InputError(
            "prior_labels and prior_successes need a method whose reward model labels single steps "
            f"with their actions, such as explore. Remove them for method={run.method}."
        )
    if run.labelers == "nodes":
        raise InputError(
            "With prior_labels or prior_successes, the reward model trains on the prior data, "
            "which only the learner holds. Set labelers=learner."
        )

    def with_labels(labeler: Labeler) -> Labeler:
        if labeler.name == _REWARD_MODEL:
            labeler = copy.copy(labeler)
            labeler.sampler = PartlyLabeledSampler(labeler.sampler, layout)
            if failure_reward is not None:
                labeler.sampler = UnlabeledAsFailures(labeler.sampler, layout, failure_reward)
            labeler.start_step = agent_spec.start_training
        return labeler

    assert prior
    sampler = PartlyLabeledSampler(prior.sampler, layout)
    labelers = tuple(map(with_labels, prior.labelers))
    prior = dataclasses.replace(prior, sampler=sampler, labelers=labelers)
    return keeping_known_labels(dataclasses.replace(agent_spec, prior=prior))


@dataclasses.dataclass(frozen=True)
class PartlyLabeledSampler:
    """Samples as `sampler` does, but ends each minibatch with labeled prior transitions.

    They take their share by number, but from an eighth up to a half. The last sixteenth is sampled
    for a high reward, since a few successes would otherwise hardly ever be seen.
    """

    sampler: Sampler
    layout: Layout

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Batch:
        own_key, labeled_key = jax.random.split(key)
        batch, buffer = self.sampler(view, step, own_key, inputs), inputs.labeled
        assert buffer
        minibatches, size = batch.reward.shape
        most = max(1, size // 2)
        uniform = UniformSampler(self.layout, minibatches, most)
        labeled = HighRewardSampler(uniform, max(1, size // 16))(buffer, step, labeled_key, inputs)
        share = buffer.size / (buffer.size + view.size)
        is_labeled = jnp.arange(most) < jnp.maximum(size * share, max(1, size // 8))

        def mixed(own: Any, other: Any) -> jax.Array:
            where = is_labeled.reshape(-1, *[1] * (own.ndim - 2))
            return own.at[:, -most:].set(jnp.where(where, other, own[:, -most:])[:, ::-1])

        return jax.tree.map(mixed, batch, labeled)


@dataclasses.dataclass(frozen=True)
class UnlabeledAsFailures:
    """Adds to each minibatch an eighth as many prior transitions. Unlabeled ones are failures.

    A few successes fit many reward functions. Without these, the reward model predicts success in
    places that only resemble them, and the policy goes there. Where successes are real, the
    oversampled labels and the online transitions outweigh these.
    """

    sampler: Sampler
    layout: Layout
    failure_reward: float

    def __call__(self, view: BufferView, step: jax.Array, key: jax.Array, inputs: Inputs) -> Batch:
        own_key, prior_key = jax.random.split(key)
        batch = self.sampler(view, step, own_key, inputs)
        assert inputs.prior
        minibatches, size = batch.reward.shape
        sample = UniformSampler(self.layout, minibatches, max(1, size // 8))
        prior = sample(inputs.prior, step, prior_key, inputs)
        prior = prior._replace(
            reward=jnp.nan_to_num(prior.reward, nan=self.failure_reward),
            mask=jnp.nan_to_num(prior.mask, nan=1.0),
        )
        return jax.tree.map(lambda *parts: jnp.concatenate(parts, axis=1), batch, prior)
