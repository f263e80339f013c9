"""How SUPE's actors choose skills."""

import numpy as np
from pytest import approx

from acme_explore.agents.supe.acting import SkillActorCore


def test_warm_up_samples_skills_from_their_prior():
    def certain(mean):
        return {"layer_0": {"w": np.zeros((1, 2)), "b": np.array([mean, -20.0])}}

    weights = {"policy": certain(-1) | {"horizon": 1, "skill_prior": certain(1)}}
    act = SkillActorCore(1, random_steps=10).begin_episode(np.random.default_rng(0))
    extras = [act(weights, step, np.zeros(1)).extras for step in (9, 10)]
    assert np.ravel(extras) == approx(np.tanh([1, -1]), abs=1e-3)
