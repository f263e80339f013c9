"""Which steps Scout clones, before and after its first success."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from acme_explore.agents.core.spec import ObserverContext
from acme_explore.agents.scout.builder import OpenLoopActorCore
from acme_explore.agents.scout.config import ScoutSettings
from acme_explore.agents.scout.search import (
    Labels,
    Search,
    Share,
    discounted_best,
    patience,
    sharpened,
    success_threshold,
)
from acme_explore.networks.numpy_episode import OpenLoop
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.specs.relative_actions import commanded

LAYOUT = ExtrasLayout(TransitionLayout(2, 1), episodic=True)
AIMS = {"east": (1, 0), "north": (0, 1), "west": (-1, 0)}
EACH, STEPS = 10, 10


def walk(aim, rng, last_reward=np.nan, reward=np.nan):
    places = np.linspace((0, 0), AIMS[aim], STEPS + 1) + rng.normal(0, 0.02, (STEPS + 1, 2))
    rewards = np.append(np.full(STEPS - 1, reward), last_reward)
    return Batch(places[:-1], np.zeros((STEPS, 1)), rewards, np.ones(STEPS), places[1:])


def search_over(known=None, seed=0):
    rng, left = np.random.default_rng(0), np.arange(STEPS)[::-1]
    episodes = [walk(aim, rng) for aim in AIMS for _ in range(EACH)]
    if known:
        episodes[list(AIMS).index(known) * EACH] = walk(known, rng, 1.0, 0.0)
    packed = np.concatenate([LAYOUT.pack(each, steps_left=left) for each in episodes])
    context = ObserverContext(seed, 1000, prior=BufferView(packed, len(packed)))
    return Search(ScoutSettings(), LAYOUT, context)


def go(search, aim, last_reward=-1.0, reward=-1.0):
    episode = walk(aim, np.random.default_rng(1), last_reward, reward)
    search.observe(BatchWithExtras(episode, np.zeros((STEPS, 0))))


def shares(search):
    parts = np.minimum(search.for_samplers()["slots"] // (EACH * STEPS), len(AIMS))
    return dict(zip([*AIMS, "own"], np.bincount(parts, minlength=4) / len(parts), strict=True))


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=9), min_size=1, max_size=4))
def test_a_weight_is_the_best_discounted_probability_within_the_episode(episodes):
    left = np.concatenate([np.arange(len(each))[::-1] for each in episodes])
    expected = [
        max(0.9**later * p for later, p in enumerate(each[step:]))
        for each in episodes
        for step in range(len(each))
    ]
    assert discounted_best(np.concatenate(episodes), left, 0.9) == pytest.approx(expected)


def test_probabilities_are_sharpened_only_while_enough_episodes_remain():
    logs, starts = np.log([0.8, 0.8, 0.4, 0.4]), np.array([0, 2, 3])
    assert sharpened(logs, starts, 1) == pytest.approx([1, 1, 1 / 16, 1 / 16])
    assert sharpened(logs, starts, 2) == pytest.approx([1, 1, 0.5**1.6384, 0.5**1.6384])


def test_a_success_is_a_reward_above_the_usual_and_a_penalty_is_none():
    assert success_threshold(np.array([-1, -1, -3]), np.array([-1, -3, 0])) == -0.5
    assert success_threshold(np.array([0, 0, -0.1]), np.array([0, -0.1])) == 0


@pytest.mark.parametrize("seed", range(5))
def test_it_clones_everything_and_then_offers_goals_where_it_has_not_failed(seed):
    search = search_over(seed=seed)
    go(search, "east")
    go(search, "west")
    assert shares(search)["east"] == pytest.approx(1 / 3, abs=0.01)
    assert "goals" not in search.for_actors()["search"]
    go(search, "west")
    assert np.mean(search.for_actors()["search"]["goals"][:, 1] > 1) > 0.85
    go(search, "north", last_reward=0.0)
    assert "goals" not in search.for_actors()["search"]


def test_each_episode_draws_its_own_goals_and_a_quarter_have_none(monkeypatch):
    monkeypatch.setattr(OpenLoop, "act", lambda _, policy, __: policy["layer_0"]["b"])
    policy = {"layer_0": {"b": np.ones(1)}, "hindsight": {"w": np.full((1, 1), 10), "b": 100}}
    policy |= {"open_loop": {}, "search": {"patience": 0, "goals": np.array([[1], [2]])}}
    rng = np.random.default_rng(0)
    acts = [OpenLoopActorCore(0.5, 0.0).begin_episode(rng) for _ in range(400)]
    biases = np.array([[act({"policy": policy}, 0, None)[0][0] for _ in range(65)] for act in acts])
    values, counts = np.unique(biases[:, 0], return_counts=True)
    assert values.tolist() == [1, 111, 121]
    assert counts / 400 == pytest.approx([0.25, 0.375, 0.375], abs=0.06)
    assert np.all(biases[:, :64] == biases[:, :1]) and np.any(biases[:, 64] != biases[:, 0])


def test_one_success_labels_the_priors_like_episodes_and_is_cloned_too():
    search = search_over()
    go(search, "north")
    go(search, "west", last_reward=0.0)
    found = shares(search)
    assert found["west"] > 0.4 and found["own"] > 0.2 and found["east"] + found["north"] < 0.02


def test_a_known_label_counts_before_any_step_is_taken():
    search = search_over(known="east")
    labels = Labels(**search.for_samplers())
    assert labels.has_success and shares(search)["east"] > 0.98
    assert labels.probability[:STEPS].tolist() == [0] * (STEPS - 1) + [1]


def test_the_critics_predicted_rewards_fade_with_each_success_and_known_ones_stay():
    search = search_over(known="east")
    for _ in range(10):
        go(search, "east", last_reward=1.0, reward=0.0)
    rewards = search.for_samplers()["probability"]
    assert rewards[STEPS - 1] == 1 and rewards[STEPS:].max() == pytest.approx(0.8**10, rel=0.1)
    assert shares(search)["east"] > 0.25  # The clone still learns from the like episodes.


def test_patience_needs_five_successes_and_ignores_the_longest():
    assert patience([10, 10, 10, 10]) == 0
    assert patience([10, 10, 10, 10, 20, 100]) == 26


@pytest.mark.parametrize(("cut_share", "last"), [(1.0, [13]), (0.0, [])])
def test_an_episode_ends_once_it_has_outlasted_the_successes(monkeypatch, cut_share, last):
    search = search_over()
    for reward in [-1.0] + 5 * [0.0]:
        go(search, "east", last_reward=reward)
    monkeypatch.setattr(OpenLoop, "act", lambda *_: np.zeros(1))
    act = OpenLoopActorCore(0.5, cut_share).begin_episode(np.random.default_rng(0))
    weights = {"policy": search.for_actors()}
    assert [step for step in range(1, 14) if act(weights, 0, np.zeros(2)).is_last] == last


def share_after(*successes):
    share = Share()
    for success in successes:
        share.observe(success)
    return share.value


def test_the_share_waits_for_the_base_to_be_measured_and_then_follows_the_successes():
    measured = False, False, True, True
    assert share_after(*measured) == 0
    assert share_after(*measured, True) == pytest.approx(0.08 * 1.3 * 2 / 5)
    assert share_after(*measured, *[True] * 100) == 1
    assert share_after(*measured, *[True] * 100, *[False] * 30) == 0


def test_a_base_that_never_fails_is_left_alone_and_one_that_always_does_is_not():
    assert share_after(*[True] * 100) == 0
    assert share_after(*[False] * 100) == 1


def test_an_operators_success_is_not_the_policys():
    rng, left = np.random.default_rng(0), np.arange(STEPS)[::-1]
    packed = LAYOUT.pack(walk("east", rng, 1.0, 0.0), steps_left=left)
    context = ObserverContext(0, 1000, prior=BufferView(packed, len(packed)))
    for helped, share in (0, 0), (1, 0.08 * 0.3):
        search = Search(ScoutSettings(base_policy="mine:policy"), LAYOUT, context)
        for _ in range(5):
            search.observe(
                BatchWithExtras(walk("east", rng, 1.0, 0.0), np.full((STEPS, 1), helped))
            )
        assert search.for_actors()["correction"]["share"] == pytest.approx(share)


def test_a_correction_is_a_bounded_share_of_the_way_from_the_base():
    policy = {"correction": {"share": 0.5, "bound": np.array([1.0, 0.2])}}
    action = commanded(policy, np.array([0.6, -1.0]), None, np.array([0.2, 1.0]))
    assert action == pytest.approx([0.4, 0.8])
