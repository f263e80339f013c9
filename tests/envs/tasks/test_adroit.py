"""Adroit's binary rewards and scores, against real data."""

import h5py
import numpy as np
import pytest
from env_helpers import make_task, prior_transitions
from helpers import shared_file
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import make_raw_env


@pytest.mark.parametrize(("name", "steps"), [("pen", 100), ("door", 200), ("relocate", 200)])
def test_adroit_gives_minus_one_until_time_ends_it(name, steps):
    adroit = make_task(f"adroit/{name}")
    environment, rewards = adroit.make_environment(), []
    environment.seed_next_reset(0)
    step = environment.reset()
    while not step.last():
        step = environment.step(np.ones(adroit.spec.action_size))
        rewards.append(step.reward)
    assert (rewards, step.discount) == ([-1] * steps, 1)
    scores = [adroit.task_info.score(episode_return) for episode_return in (-steps, -30, 0)]
    assert scores == approx([0, (steps - 30) / steps, 1])


@pytest.mark.parametrize(
    ("name", "file", "bonus"), [("pen", "pen-human-v0", 50), ("relocate", "relocate-human-v1", 10)]
)
def test_adroits_true_labels_agree_with_the_bonus_in_dense_data(name, file, bonus):
    path = shared_file(f"d4rl/{file}.hdf5")
    batch = prior_transitions(make_task(f"adroit/{name}"), path)
    dense = prior_transitions(make_task(f"AdroitHand{name.title()}-v1"), path).reward
    assert set(batch.reward) <= {-1, 0} and batch.mask.all()
    assert np.mean((batch.reward == 0) == (dense > bonus - 1)) > 0.98


def test_the_door_rewards_exactly_the_steps_that_minari_calls_successes():
    folder = shared_file("minari/D4RL/door/human-v2")
    with h5py.File(folder / "data/main_data.hdf5") as file:
        successes = sum(episode["infos/success"][1:].sum() for episode in file.values())
    assert (prior_transitions(make_task("adroit/door"), folder).reward == 0).sum() == successes > 0
    environment, _ = make_raw_env(TaskSettings("adroit/door"))
    environment.reset(seed=0)
    environment.unwrapped.data.qpos[environment.unwrapped.door_hinge_addrs] = 1.5
    assert environment.step(np.zeros(28))[1:3] == (0, False)


def test_prior_first_keeps_the_first_episodes():
    door, path = make_task("adroit/door"), shared_file("dapg/door-v0_demos.pickle")
    first, every = prior_transitions(door, path, prior_first=0.2), prior_transitions(door, path)
    assert 5 * 222 <= len(first.action) <= 5 * 299
    np.testing.assert_array_equal(first.action, every.action[: len(first.action)])
