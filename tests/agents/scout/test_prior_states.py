"""What scout measures on the prior data."""

import numpy as np
import pytest
from pytest import approx

from acme_explore.agents.scout.prior_states import (
    SLOTS,
    PriorStates,
    agreement,
    find_differences,
    goal_map,
    hand_joints,
    slots_by_weight,
)
from acme_explore.networks.numpy_policy import with_differences
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout

STEPS = 40


def reaches(rng, episodes):
    """A hand meets an object halfway through, 0.3 above it. Then come noise, a copy and a 1."""
    thing = rng.uniform(-1, 1, (episodes, 1)) + np.zeros(STEPS)
    hand = np.minimum(np.linspace(0, 2, STEPS), 1) * thing + 0.3 + rng.normal(0, 0.01, thing.shape)
    noise = rng.normal(0, 0.5, thing.shape)
    return np.stack([hand, thing, noise, hand + noise / 100, np.ones_like(hand)], axis=-1)


def test_slots_appear_in_proportion_to_their_weights():
    slots = slots_by_weight(np.array([1.0, 0.0, 3.0]), np.random.default_rng(0))
    assert np.bincount(slots).tolist() == [SLOTS / 4, 0, 3 * SLOTS / 4]


def test_an_episode_counts_by_the_second_best_other_so_a_rare_task_is_kept():
    actions = np.array([2.0] * 3 + [-1] * 12 + [3, 3, 0])[:, None, None]
    found = agreement(np.zeros((18, 1, 1)), actions)
    # The variance is 42 / 18. A 3 is 1 from a 2, which explains 11 / 14, and 0.85 would be enough.
    assert found == approx([*[1] * 15, *2 * [(11 / 14 / 0.85) ** 5], 0.003], rel=0.01)


@pytest.mark.parametrize("unit", [1e-3, 1, 1e3])
def test_only_the_difference_between_values_that_keep_together_is_found(unit):
    own, others = unit * reaches(np.random.default_rng(0), 200).reshape(2, -1, 5)
    found = find_differences(own, others, 3)
    assert np.sign(found["w"]).T.tolist() == [[1, -1, 0, 0, 0], [0] * 5, [0] * 5]
    met, apart = (
        unit * np.array([[0.8, 0.5, 0, 0, 0], [0.9, 0.5, 0, 0, 0]]) @ found["w"] + found["b"]
    )
    assert met == approx(0, abs=0.1) and 0.8 < apart[0] < 1.3


def test_a_goal_is_read_from_the_scene_only_if_episodes_end_there():
    goal, noise = np.random.default_rng(0).normal(size=(2, 30))
    moves = np.array([True, False])
    assert goal_map(np.column_stack([2 * goal, goal]), moves) == approx(np.array([[0], [2]]))
    assert goal_map(np.column_stack([goal + noise, goal]), moves) is None
    assert goal_map(np.column_stack([noise, goal])[:2], moves) is None


def test_differences_follow_the_standardised_values():
    units = {"scales": {"mean": np.ones(2), "std": np.full(2, 2.0)}}
    assert with_differences(np, units, np.ones(2)).tolist() == [0, 0]
    units["differences"] = {"w": np.array([[4.0], [-4.0]]), "b": np.array([-1.25])}
    assert with_differences(np, units, np.array([1.5, 1.0])) == approx([0.2497, 0, np.log(2)], 1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_random_play_is_neither_cloned_nor_tried_among_a_few_demonstrations(seed):
    rng, layout = np.random.default_rng(seed), ExtrasLayout(TransitionLayout(2, 2), episodic=True)
    aims = [(0.5, 0.5)] * 5 + [(0, 0)] * 15
    unknown, packed = np.full(STEPS, np.nan), []
    for aim in aims:
        actions = rng.normal(aim, 0.1 if any(aim) else 0.7, (STEPS, 2))
        places = np.cumsum([(0, 0), *actions], axis=0)
        batch = Batch(places[:-1], actions, unknown, unknown, places[1:])
        packed.append(layout.pack(batch, steps_left=np.arange(STEPS)[::-1]))
    prior = PriorStates(layout, np.concatenate(packed), differences=0)
    assert np.mean(prior.purposeful < 5 * STEPS) > 0.7
    assert np.mean(prior.unvisited(100, rng).min(axis=1) > 10) > 0.7


def test_a_hands_joints_are_the_values_that_follow_one_action_and_an_arm_has_none():
    rng = np.random.default_rng(0)
    actions, noise = rng.normal(size=(2000, 12)), rng.normal(size=2000)
    joint, mirrored = 90 + 30 * actions[:, 0] + 10 * noise, -actions[:, 1]
    observations = np.column_stack([joint, mirrored, actions[:, :3].sum(axis=1), np.ones(2000)])
    assert hand_joints(observations, actions).tolist() == [True, True, False, False]
    assert not hand_joints(observations, actions[:, :8]).any()
