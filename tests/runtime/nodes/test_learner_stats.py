"""The episode statistics and maze coverage that the learner counts."""

import numpy as np
import pytest
from chunk_helpers import record_chunks

from acme_explore.envs.maze import Maze
from acme_explore.runtime.nodes.learner_stats import EpisodeStats, failure_warning


def test_episode_stats_follow_interleaved_episodes():
    chunks = record_chunks([(4, False), (3, True)], chunk_length=2)
    stats = EpisodeStats(maze=None)
    ended = [stats.add(chunks[index]) for index in (0, 2, 3, 1)]
    figures = [(r["env_steps"], r["return"], r["episode_length"], r["success"]) for r in ended[2:]]
    assert ended[:2] == [None, None]
    assert figures == [(5, 6, 3, 1), (7, 10, 4, 0)]
    assert [stats.at(step)["first_success_step"] for step in (4, 5)] == [None, 5]


def test_coverage_counts_half_cell_squares_at_an_exact_step():
    stats = EpisodeStats(Maze(((False, False, True),)))  # Two open cells: x from -1.5 to 0.5.
    path = np.array([[-1.4, 0.1], [-1.3, 0.2], [-0.9, 0.1], [1.0, 0.1], [0.1, -0.1]])
    stats.add(record_chunks([(4, False)], 4)[0]._replace(observation=path))
    assert [stats.at(step)["coverage"] * 8 for step in range(1, 5)] == [1, 2, 2, 3]


@pytest.mark.parametrize(
    ("rewards", "shift", "terminates", "succeeds", "warns"),
    [
        ([0, 0, 0], -1, True, 0, True),
        ([-1, -1, -1], 0, True, 0, True),
        ([0, 0, 0], 0, True, 0, False),
        ([0, 0, -100], -1, True, 0, False),
        ([0, 0, 0], -1, False, 0, False),
        ([0, 0, 1], -1, True, 1, False),
    ],
)
def test_a_failure_that_stops_the_paying_is_warned_of(rewards, shift, terminates, succeeds, warns):
    (chunk,) = record_chunks([(3, terminates)], 3)
    chunk = chunk._replace(reward=np.float32([*rewards, 0]), success=np.int8([0, 0, succeeds, 0]))
    assert bool(failure_warning(chunk, shift)) == warns
