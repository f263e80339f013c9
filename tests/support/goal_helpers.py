"""Shared by the goal methods' tests: a small workbench, and transitions made by hand."""

import functools

import jax
import numpy as np
from helpers import REACH
from pytest import approx
from workbench import Workbench

from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import Chunk

# The goals' columns in a stored observation, and the state's and the goal's in a sampled one.
ACHIEVED, DESIRED, STATE, GOAL = slice(0, 2), slice(2, 4), slice(0, 2), slice(2, 4)


def close(expected):
    return approx(expected, abs=1e-5)


def column(*values):
    return np.array(values, float)[:, None]


def reach_bench(**overrides):
    """Returns a `Workbench` with tiny networks on the `Reach` task."""
    return Workbench(REACH, **{"layers": [4], "max_episode_steps": 10, **overrides})


def walk_chunk(episode, offset, positions, ends):
    """Returns a walk along x, in hundredths. The task's goal is x = -1, and the pursued one -2."""
    steps = len(positions)
    observation = np.array([[x, 0, -1, 0, x, 0] for x in positions], np.float32) / 100
    last = (np.arange(steps) == steps - 1) & ends
    zeros, extras = np.zeros(steps, np.float32), np.tile(np.float32([-0.02, 0, 0]), (steps, 1))
    flags = offset + np.arange(steps) == 0, last, last
    columns = observation, np.zeros((steps, 2), np.float32), zeros, zeros, *flags, zeros
    return Chunk(*columns, episode=episode, offset=offset, version=0, note=extras)


def train_auxiliary_model(bench, name, batch, steps):
    """Returns the only auxiliary model, and its weights after `steps` updates on one batch."""
    (model,) = bench.agent_spec.auxiliary_models
    update = jax.jit(lambda state: model.update(state, batch, None)[0])
    state = functools.reduce(lambda state, _: update(state), range(steps), bench.states[name])
    return model, jax.tree.map(np.array, model.weights(state))


def batch_of_goals(before, after):
    """Returns a [1, B] batch of `Reach` whose achieved goals move from `before` to `after`."""
    x, next_x = (np.tile(each, 3).astype(np.float32)[None] for each in (before, after))
    return Batch(x, None, None, None, next_x)
