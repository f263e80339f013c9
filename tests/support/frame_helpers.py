"""Shared by the tests of images: the studio task, whose frames each hold their step."""

import jax
import numpy as np
from helpers import STUDIO

from acme_explore.config.sources import read_file
from acme_explore.envs.task import load_task
from acme_explore.runtime.configure import resolve

SETTINGS = resolve(read_file(STUDIO), {}).task
TASK = load_task(SETTINGS)
PIXELS = TASK.spec.pixels


def held(buffer, layout):
    """Returns the transitions that can be sampled, oldest first."""
    view = jax.tree.map(np.asarray, buffer.view)
    return layout.gather(view, (view.oldest + np.arange(view.size)) % buffer.capacity)


def clocks(observations):
    """Returns the step of each frame in each of the studio's stacks."""
    frames = observations.reshape(-1, PIXELS.frame_bytes)
    return np.rint(1000 * PIXELS.decode(frames)["clock"][:, 0]).reshape(-1, 3).astype(int)


def assert_stacks_follow_their_episodes(batch):
    now = clocks(batch.observation)
    np.testing.assert_array_equal(now, np.maximum(now[:, -1:] + [-2, -1, 0], 0))
    np.testing.assert_array_equal(clocks(batch.next_observation), np.c_[now[:, 1:], now[:, -1] + 1])
