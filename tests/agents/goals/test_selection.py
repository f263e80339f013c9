"""The goal selection strategies, against worked numbers."""

import numpy as np
import pytest
from goal_helpers import close, column
from pytest import approx

from acme_explore.agents.goals import kde, selection
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.selection import CANDIDATES

RNG = np.random.default_rng


def chosen(monkeypatch, strategy, goals, values, seed=0, published=(), policy=(), **settings):
    """Returns the choice among one-valued goals, under the KDE of (0, 0, 0, 1)."""
    value_of = dict(zip(goals, values, strict=True))
    monkeypatch.setattr(
        selection, "goal_values", lambda p, s, g: np.array([value_of.get(x, -2) for x in g[:, 0]])
    )
    usual = {"candidates": column(*goals), "kde": kde.fit(column(0, 0, 0, 1))}
    policy = {
        CANDIDATES: usual | {"cutoff": -3, "task_goal_share": 0, **dict(published)},
        **dict(policy),
    }
    settings = GoalSettings(ag_curiosity=strategy, num_sampled_ags=len(goals), **settings)
    selector = selection.GoalSelector(settings)
    goal, _ = selector.first_goal(policy, np.zeros(1), np.array([9.0]), RNG(seed))
    return "the task's" if goal is None else goal[0]


def linear(weight, bias=0.0):
    return {"layer_0": {"w": np.array(weight, float), "b": np.array([bias]).ravel()}}


FLOW = {"mean": 0, "scale": 1, "couplings": {str(i): linear([[0, 0]], [0, 0]) for i in range(6)}}
DENSITIES = {"rnd": {"predictor": linear([[1]]), "frozen": linear([[0]])}, "flow": FLOW}


def test_mega_takes_the_rarest_goal_that_is_within_reach(monkeypatch):
    for values, goal in ((-1, -2, -2), 0.9), ((-1, -2, -5), 1), ((-4, -6, -5), 0):
        assert chosen(monkeypatch, "minkde", (0, 1, 0.9), values) == goal
    assert chosen(monkeypatch, "minkde", (0, 1, 0.9), (-1, -2, -5), no_cutoff=True) == 0.9
    one_far = {"kde": kde.fit(column(*[0] * 99, 5))}
    assert chosen(monkeypatch, "minkde", (0, 5), (-1, -2), published=one_far) == 5
    assert chosen(monkeypatch, "minkde", (0, 5), (-1, -4), published=one_far) == 0
    for seed in range(4):  # The rejected one would take all of a softmax over the three.
        assert chosen(monkeypatch, "minkde", (0, 0.9, 1e3), (-1, -1, -9), seed) == 0.9


@pytest.mark.parametrize(
    ("name", "goals", "share"),
    [("kde", (0, 1), 0.75), ("rnd", (0, 1), 0.731), ("flow", (0, 1), 0.622), ("q", (0, 1), 2 / 3)],
)
def test_min_strategies_take_the_best_and_rand_strategies_sample(monkeypatch, name, goals, share):
    def choices(strategy, count, **settings):
        arguments = {"policy": DENSITIES, "no_cutoff": True, **settings}
        return [
            chosen(monkeypatch, strategy, goals, (-1, -2), n, **arguments) for n in range(count)
        ]

    assert set(choices(f"min{name}", 10)) == {1}
    assert np.mean(choices(f"rand{name}", 600)) == approx(share, abs=0.06)
    if name != "q":
        assert np.mean(choices(f"rand{name}", 600, alpha=0)) == approx(0.5, abs=0.06)


def test_goaldisc_takes_the_goal_nearest_to_even_chances_and_has_no_cutoff(monkeypatch):
    success = {"success": linear([[0], [-4]], 4)}
    assert chosen(monkeypatch, "goaldisc", (0, 1.1, 3), (-1, -9, -1), policy=success) == 1.1


def test_entropy_gain_against_worked_numbers_and_never_a_rejected_goal(monkeypatch):
    scores = selection.entropy_gain_scores(np.log([[0.1, 0.5]]), np.log([[3.0, 1.0]]), share=0.1)
    assert scores == close([-(0.75 * 0.916291 + 0.25 * -0.400782) / 2])
    published = {"joint": kde.fit(np.array([[0.0, 0], [0, 0], [1, 1]])), "rows": 100}
    # Both places are so dense that their scores are above 0.
    assert chosen(monkeypatch, "entropygainscore", (0, 1), (-1, -1), published=published) == 1
    assert chosen(monkeypatch, "entropygainscore", (0, 1), (-1, -9), published=published) == 0


def test_the_tasks_goal_is_kept_as_the_settings_say(monkeypatch):
    def choice(**arguments):
        return chosen(monkeypatch, "minkde", (0, 1), (-1, -1), **arguments)

    assert choice(published={"task_goal_share": 1}) == "the task's"
    assert choice(published={"task_goal_share": 1, "cutoff": -1.5}) == 1
    assert choice(published={"task_goal_share": 1, "cutoff": -1.5}, no_cutoff=True) == "the task's"
    assert choice(published={"cutoff": -1.5}, keep_dg_percent=1) == "the task's"
    near_zero = {"task_goals": kde.fit(column(0, 0.1, -0.1))}
    assert [choice(published=near_zero, dg_score_multiplier=n) for n in (2, 4)] == [1, 0]
