"""ExPLORe's parts for the corridor, and batches of its shape."""

import jax
import numpy as np
from helpers import CORRIDOR

from acme_explore.agents.explore.builder import build
from acme_explore.config.sources import read_file
from acme_explore.envs.task import load_task
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.runtime.configure import resolve

KEY = jax.random.key(0)


def agent_spec(**overrides):
    config = resolve(read_file(CORRIDOR), overrides)
    return build(config.agent, load_task(config.task))


def random_batch(*shape, seed=0):
    rng = np.random.default_rng(seed)
    observation, action, successor = rng.uniform(-1, 1, (3, *shape, 1)).astype(np.float32)
    return Batch(observation, action, -np.ones(shape, "f"), np.ones(shape, "f"), successor)


def view_of(batch):
    """Returns the batch as samplers see a replay buffer."""
    buffer = ReplayBuffer(TransitionLayout(1, 1), len(batch.reward))
    buffer.add(batch)
    return buffer.view
