"""Generated maze data, as `load_prior` returns it."""

import dataclasses

import numpy as np
from data_helpers import (
    LARGE_MAZE,
    UMAZE,
    all_rows,
    load,
)

from acme_explore.envs.task import load_task


def test_waypoint_data_is_seeded_cached_and_independent_of_the_goal():
    def generate(goal, **settings):
        task = load_task(dataclasses.replace(LARGE_MAZE, goal=goal))
        return load("waypoints", task, prior_steps=4100, **settings)

    prior = generate((7, 1))
    assert (prior.transitions, generate((7, 10))) == (4100, prior)
    assert prior.fingerprint() != generate((7, 1), prior_seed=1).fingerprint()
    maze = load_task(LARGE_MAZE).maze
    cells = {maze.cell_at(state[:2]) for state in all_rows(prior).observation}
    assert cells <= set(maze.open_cells) and len(cells) > 35


def test_a_maze_gives_the_oracle_labels_for_its_own_goal():
    batch = all_rows(load("waypoints", load_task(UMAZE), labeled=True, prior_steps=2000))
    distance = np.hypot(*(batch.next_observation[:, :2] + 1).T)
    assert set(batch.reward[distance < 0.09]) <= {0} and set(batch.reward[distance > 0.81]) == {-1}
    assert 0 in batch.reward and (batch.mask == -batch.reward).all()
