import numpy as np
from pytest import approx

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task


def test_discrete_data_becomes_one_hot():
    prior = load_prior(
        PriorSettings(prior="random", prior_steps=200),
        load_task(TaskSettings("toys:Grid")),
        labeled=False,
    )
    batch = prior.shards[0].transitions_at(np.arange(200))
    moves = np.array([(0.5, 0), (-0.5, 0), (0, 0.5), (0, -0.5), (0, 0)])
    assert batch.action @ moves == approx(
        (batch.next_observation - batch.observation)[:, :2], abs=1e-4
    )
