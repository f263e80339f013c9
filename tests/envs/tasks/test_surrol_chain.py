"""SurRoL's tasks, against a stand-in that has one world in a process, as the real one does."""

import contextlib

import numpy as np

from acme_explore import Chained
from acme_explore.envs.tasks.surrol_chain import Surrol


def peg_board():
    return contextlib.closing(Chained(Surrol("BiPegBoard-v0")))


def has_grasped_after(env, steps):
    """The stand-in's script grasps in five steps."""
    return [env.step(env.scripted_action())[1] for _ in range(steps)][-1] == 0


def test_open_environments_do_not_share_a_world():
    with peg_board() as first:
        goals = [first.reset(seed=seed)[0]["desired_goal"] for seed in (3, None)]
        assert not np.array_equal(*goals) and not has_grasped_after(first, 3)
        with peg_board() as second:
            again = [second.reset(seed=seed)[0]["desired_goal"] for seed in (3, None)]
            np.testing.assert_array_equal(again, goals)
            assert has_grasped_after(first, 2) and not has_grasped_after(second, 2)
        assert has_grasped_after(first, 1)
