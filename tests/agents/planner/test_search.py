"""Where the planner searches, and where it goes once it knows a reward."""

import jax
import numpy as np
import pytest

from acme_explore.agents.core.spec import OBSERVED, ObserverContext
from acme_explore.agents.planner.acting import Searcher
from acme_explore.agents.planner.config import PlannerSettings
from acme_explore.agents.planner.learning import Clone, stretched
from acme_explore.agents.planner.search import Search, missed
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.replay.samplers import Buffers

LAYOUT = ExtrasLayout(TransitionLayout(2, 2), episodic=True)
ENDS = np.float32([(10, 0), (0, 10), (-10, 0), (0, -10)])
STEPS = 100


def walk(end, rewards=np.nan):
    """Walks through the middle of a cross to the end of one arm, by 0.1 in each step."""
    states = np.linspace(-0.1 * ENDS[end], 0.9 * ENDS[end], STEPS + 1, dtype=np.float32)
    actions, rewards = np.tile(ENDS[end] / 10, (STEPS, 1)), np.full(STEPS, rewards, np.float32)
    return Batch(states[:-1], actions, rewards, np.ones(STEPS), states[1:])


def view_of(*episodes):
    packed = np.concatenate([LAYOUT.pack(e, steps_left=np.arange(STEPS)[::-1]) for e in episodes])
    return BufferView(packed, len(packed))


def search_after(*episodes, prior=(), episode_steps=STEPS):
    context = ObserverContext(0, 1000, prior=view_of(*map(walk, range(4)), *prior))
    search = Search(LAYOUT, episode_steps, context)
    for episode in episodes:
        search.observe(BatchWithExtras(episode, np.zeros((STEPS, 0))))
    return search


def play(search, seed=0, steps=STEPS):
    """Returns where an actor ends, if its clone goes exactly where it is asked to."""
    plan, position = search.for_actors(), np.zeros(2, np.float32)
    w = np.zeros((6, 2), np.float32)
    w[2:4] = np.linalg.inv(plan["route"]["projection"])
    weights = {"policy": plan | {"layer_0": {"w": w, "b": np.zeros(2, np.float32)}}}
    searcher = Searcher(np.random.default_rng(seed), steps)
    for _ in range(steps):
        position = position + 0.1 * searcher.act(weights, 1, position)
    return position


def arm_of(position):
    return int((ENDS @ position).argmax())


def test_the_chance_of_a_miss_grows_with_the_distance_from_the_path():
    chances = missed(np.array([[0.0], [0.5], [1.0], [3.0]]), np.array([[0.0], [-1.0]]))
    assert chances == pytest.approx([0.1, 0.55, 0.9, 1.0])


def test_actors_spread_out_and_then_search_what_is_left():
    fresh = search_after(walk(0, 0.0))
    arms = {arm_of(play(fresh, seed)) for seed in range(8)}
    assert len(arms) > 1 and 0 not in arms
    nearly_done = search_after(*(walk(end, 0.0) for end in (0, 1, 3)))
    assert {arm_of(play(nearly_done, seed)) for seed in range(4)} == {2}
    assert fresh.metrics()["searched"] < 0.4 < 0.6 < nearly_done.metrics()["searched"]


@pytest.mark.parametrize("lowest", [0.0, -1.0])
def test_it_returns_to_a_reward_and_stays_though_the_episode_went_on(lowest):
    rewards = lowest + (abs(np.arange(STEPS) - 59) <= 3)
    search = search_after(walk(0, lowest), walk(1, rewards), walk(2, lowest))
    assert "search" not in search.for_actors()
    assert play(search, steps=200) == pytest.approx((0, 5), abs=0.6)
    assert search.embeddings()["route"][-1] == pytest.approx((0, 5), abs=0.6)


def standing(batch):
    """Returns the walk, stopped after 30 steps."""
    states = batch.observation[np.minimum(np.arange(STEPS + 1), 30)]
    return batch._replace(observation=states[:-1], next_observation=states[1:])


@pytest.mark.parametrize(
    ("rewards", "episode_steps", "effort"),
    [(0.0, 1000, 0.8), (0.0, STEPS, 1), (np.arange(STEPS) >= 30, 1000, 1)],
)
def test_it_takes_care_if_it_was_stuck_without_reward_and_has_time(rewards, episode_steps, effort):
    success = walk(1, np.arange(STEPS) == STEPS - 1)
    search = search_after(standing(walk(0, rewards)), success, episode_steps=episode_steps)
    assert search.for_actors()["route"].get("effort", 1) == pytest.approx(effort)


def test_known_labels_give_the_goal_or_rule_places_out():
    success = walk(3, np.arange(STEPS) == STEPS - 1)
    assert play(search_after(prior=[success]), steps=200) == pytest.approx((0, -9), abs=1.2)
    failures = search_after(prior=[walk(end, 0.0) for end in (0, 2, 3)])
    assert {arm_of(play(failures, seed)) for seed in range(4)} == {1}


def test_every_other_heading_from_rest_is_stretched_to_a_routes_length():
    headings, velocities = np.float32([(0.3, -0.4)] * 3), np.float32([(0, 0), (0, 0), (0.3, -0.4)])
    expected = np.vstack([(0.96, -1.28), headings[1:]])
    assert np.array(stretched(headings, velocities)) == pytest.approx(expected, 1e-5)


def test_a_heading_is_a_horizons_travel_in_hindsight_also_at_an_episodes_end():
    features = {OBSERVED: {"projection": np.eye(2, dtype="f"), "horizon": np.int32(10)}}
    views = jax.device_put([view_of(walk(3)), view_of(walk(0), walk(1))])
    clone = Clone(PlannerSettings(), LAYOUT)
    examples = jax.jit(clone.examples)(Buffers(*views, features, 0), jax.random.key(0))
    _, headings, actions, velocities = map(np.asarray, examples)
    np.testing.assert_allclose([headings, velocities], [actions, actions], atol=1e-4)
    assert (actions[:, 1] == -1).mean() == 0.25  # The agent's own steps.
