"""`Hierarchy`, the NumPy policy that gives each skill its subgoal."""

import functools

import numpy as np

from acme_explore.networks.numpy_episode import Hierarchy

array = functools.partial(np.array, dtype=np.float32)


def test_the_chain_chooses_once_and_keeps_flags_and_fixed_positions():
    policy = {"layer_0": {"w": np.zeros((1, 4)), "b": np.arctanh([0.5, -0.25, 0, 0])}}
    chain = {"progress": [0, 1], "state": [0], "desired": np.arange(2, 10).reshape(2, 4)}
    chain |= {"starts": [0, 2], "is_on": True, "bound": 4, "choosers": {"0": policy}}
    weights = {"skills": {"0": "first", "1": "second"}, "chain": chain}
    hierarchy = Hierarchy()

    def goal_at(clock, is_alone=0, is_free=(True, True)):
        chain["is_free"] = np.array([is_free] * 2)
        skill, observation = hierarchy.delegate(
            weights, array([clock, is_alone, 7, 7, 0, 1, 8, 8, 1, 0])
        )
        return observation[2:6].tolist() if skill == "first" else observation[6:].tolist()

    assert goal_at(0, is_free=(False, True)) == [7, -1, 0, 1] and goal_at(0) == [2, -1, 0, 1]
    policy["layer_0"]["b"] *= 0
    assert [goal_at(1), goal_at(2), goal_at(0, 1)] == [[2, -1, 0, 1], [8, 8, 1, 0], [7, 7, 0, 1]]
