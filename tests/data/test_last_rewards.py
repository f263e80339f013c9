"""A row that has no next observation does not take its episode's outcome with it."""

import numpy as np
import pytest
from data_helpers import all_rows
from helpers import shared_file
from pytest import approx
from stating import stating, task_of, valid

from acme_explore.config.settings import TaskSettings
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


@pytest.mark.parametrize(
    "rewards",
    [
        *([1, 1, 1], [0, 0, 1, 1], [*DENSE, -0.1], [0.5, 1.5]),
        [0.5, 0.6, 1.2],  # Two noisy rewards say little about their range.
        [*[-2] * 9, -1.8, -1.7, -1.5],  # An arm that was idle at first.
        [1, 1, 1, 0],
    ],
    ids=str,
)
def test_a_time_limit_stays_one(rewards):
    batch = all_rows(valid(task_of(), rows(rewards), labeled=True))
    assert batch.reward == approx(rewards[:-1]) and batch.mask.all()


def test_unlabeled_data_does_not_show_where_the_rewards_are():
    paid, unpaid = (valid(task_of(), rows([0, 0, last])) for last in (1, 0))
    assert paid.fingerprint() == unpaid.fingerprint() and not paid.warnings


@pytest.mark.parametrize("blank", [0, np.nan])
@pytest.mark.parametrize("usual", [-1, 1])
def test_a_row_for_the_final_observation_is_no_outcome(usual, blank):
    stored = {"observations": np.zeros((4, 2)), "rewards": [usual] * 3 + [0]}
    source = stating([stored | {"actions": [[0.5, 0.5]] * 3 + [[blank, blank]]}])
    batch = all_rows(valid(task_of(), source, labeled=True))
    assert batch.reward.tolist() == [usual] * 3 and batch.mask.all()


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_a_known_functions_rewards_are_moved_to_their_own_rows(shift):
    with np.load(shared_file("classic_control/expert_pendulum.npz")) as file:
        columns = {name: file[name][:400] for name in ("obs", "actions", "episode_starts")}
        rewards = file["rewards"][:400]
    source = stating(columns | {"rewards": np.roll(rewards, shift)})
    prior = valid(read_task(TaskSettings("Pendulum-v1")), source, labeled=True)
    assert all_rows(prior).reward == approx(np.delete(rewards, [199, 399]), abs=1e-3)
    assert ["moved back in 2 episodes" in each for each in prior.warnings] == [True] * abs(shift)
