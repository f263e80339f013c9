"""The observer's cutoff, its normaliser and OMEGA's alpha."""

import numpy as np
from goal_helpers import close, column, reach_bench, walk_chunk
from pytest import approx

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.observer import Cutoff, Normalizer, cutoff_floor, task_goal_share
from acme_explore.agents.goals.selection import CANDIDATES
from acme_explore.networks.numpy_policy import normalized


def test_a_success_on_the_last_step_counts_towards_the_cutoff():
    bench = reach_bench(method="mega")
    for episode in range(10):
        arriving = walk_chunk(episode, 0, [300, 200, -2], True)
        bench.replay.add([arriving._replace(note=arriving.note - np.float32([0, 0, 3.5]))])
    metrics = bench.observer.metrics()
    assert (metrics["own_goal_success"], metrics["cutoff"]) == (1, -3.5)


def test_omegas_alpha():
    assert [task_goal_share(kl, beta=-3) for kl in (2, 4, 13)] == close([1, 1, 0.1])


def test_omega_moves_to_the_tasks_goals_once_they_are_covered():
    far, near = reach_bench(method="omega"), reach_bench(method="omega")
    assert near.observer.for_actors().keys() == {"inputs"}
    for bench, positions in (far, [300, 310, 320]), (near, [-1, -1, 5]):
        bench.replay.add(walk_chunk(n, 0, positions, True) for n in range(49))
        assert bench.observer.metrics()["task_goal_share"] == 0
        bench.replay.add([walk_chunk(49, 0, positions, True)])
    assert far.policy[CANDIDATES]["task_goal_share"] < 0.01
    assert near.policy[CANDIDATES]["task_goal_share"] == 1


def test_the_cutoff_follows_success():
    assert (cutoff_floor(0.98, 50), cutoff_floor(0.99, 500)) == close((-27.714980, -98.204945))
    assert (cutoff_floor(1, 50), cutoff_floor(0.999, 500)) == close((-40, -98.204945))
    cutoff, values = Cutoff(GoalSettings(), 50), []
    for successes in 8, 2:
        for episode in range(10):
            cutoff.add(episode < successes, lowest_value=-3.5)
        values.append(cutoff.value)
    assert values == [-3.5, -3]


def test_the_normaliser():
    normalizer = Normalizer(1)
    normalizer.add(column(1, 3))
    assert (*normalizer.weights()["mean"], *normalizer.weights()["std"] ** 2) == close(
        (1.999900, 1.000200)
    )
    assert normalized(normalizer.weights(), column(4, 100))[:, 0] == close([1.999900, 5])
    normalizer.add(column(1e9))
    assert normalizer.weights()["mean"] == approx(68, abs=0.01)
