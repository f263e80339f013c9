"""Samplers that show a reward model and the critics the labels that some prior data has."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp

from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import (
    HighRewardSampler,
    Inputs,
    TransitionSampler,
    UniformSampler,
)


@dataclasses.dataclass(frozen=True)
class PartlyLabeledSampler:
    """Samples as `sampler` does, but ends each minibatch with labeled prior transitions.

    They take their share by number, but from an eighth up to a half. The last sixteenth is sampled
    for a high reward, since a few successes would otherwise hardly ever be seen.
    """

    sampler: TransitionSampler

    @property
    def layout(self) -> Layout:
        return self.sampler.layout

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

    sampler: TransitionSampler
    failure_reward: float

    @property
    def layout(self) -> Layout:
        return self.sampler.layout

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
