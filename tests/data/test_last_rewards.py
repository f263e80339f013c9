"""A row that has no next observation does not take its episode's outcome with it."""

import numpy as np
import pytest
from data_helpers import all_rows
from helpers import shared_file
from pytest import approx
from stating import stating, task_of, valid

from acme_explore.config.settings import TaskSettings
from acme_explore.data.episode import Episode
from acme_explore.data.source import Source
from acme_explore.envs.task import read_task

DENSE = [-0.9, -0.7, -0.6, -0.4]


def rows(rewards):
    zeros = np.zeros((len(rewards), 2))
    return stating([{"observations": zeros, "actions": zeros, "rewards": rewards}])


@pytest.mark.parametrize("how", [{"labeled": True}, {"prior_labels": "rewards"}], ids=str)
@pytest.mark.parametrize(
    "rewards",
    [[0, 0, 0, 1], [0, 1], [-1, -1, 0], [0, 0, -5], [0, 0, 1, 1, 1, 2], [*DENSE, 10]],
    ids=str,
)
def test_an_outcome_on_the_last_row_is_kept_as_a_terminal(rewards, how):
    prior = valid(task_of(), rows(rewards), **how)
    assert all_rows(prior).reward == approx(rewards)
    assert all_rows(prior).mask.tolist() == [1] * (len(rewards) - 1) + [0]
    assert "kept as a terminal in 1 episodes" in prior.warnings[0]


@pytest.mark.parametrize("rewards", [[1, 1, 1], [0, 0, 1, 1], [*DENSE, -0.1], [0.5, 1.5]], ids=str)
def test_a_time_limit_stays_one(rewards):
    batch = all_rows(valid(task_of(), rows(rewards), labeled=True))
    assert batch.reward == approx(rewards[:-1]) and batch.mask.all()


def test_unlabeled_data_does_not_show_where_the_rewards_are():
    paid, unpaid = (valid(task_of(), rows([0, 0, last])) for last in (1, 0))
    assert paid.fingerprint() == unpaid.fingerprint() and not paid.warnings


@pytest.mark.parametrize(
    ("stored", "last_action", "rewards", "masks"),
    [
        ([0, 0, 1], 0.5, [0, 0, 1], [1, 1, 0]),
        ([0, 0, 1], 0.0, [0, 1], [1, 0]),
        ([-1, -1, 0], 0.0, [-1, -1], [1, 1]),  # Padding.
        ([5, 7, 99], 0.5, [5, 7], [1, 1]),  # RLDS allows anything there.
    ],
)
def test_a_reward_on_the_last_step_of_rlds(stored, last_action, rewards, masks):
    columns = {"observation": np.zeros((3, 2)), "action": np.full((3, 2), last_action)}
    episode = Episode(columns | {"reward": np.float32(stored), "discount": np.ones(3)})
    source = Source("logs", "rlds", lambda unused: iter([episode]), 1)
    batch = all_rows(valid(task_of(), source, labeled=True))
    assert (batch.reward.tolist(), batch.mask.tolist()) == (rewards, masks)


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_known_functions_rewards_are_moved_to_their_own_rows(shift):
    with np.load(shared_file("classic_control/expert_pendulum.npz")) as file:
        columns = {name: file[name][:400] for name in ("obs", "actions", "episode_starts")}
        rewards = file["rewards"][:400]
    source = stating(columns | {"rewards": np.roll(rewards, shift)})
    prior = valid(read_task(TaskSettings("Pendulum-v1")), source, labeled=True)
    assert all_rows(prior).reward == approx(np.delete(rewards, [199, 399]), abs=1e-3)
    assert ["moved back in 2 episodes" in each for each in prior.warnings] == [True] * abs(shift)
