"""State that hides in an environment: running statistics, and the global random generators."""

import contextlib
import random
import sys
import types

import gymnasium
import numpy as np
import pytest
import toys
from gymnasium import wrappers
from gymnasium.vector import SyncVectorEnv

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.checks import check_hidden_state, check_new_run, random_episodes
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.utils.seeds import own_global_generators


class Holder(toys.Corridor):
    def __init__(self, env):
        self._simulators = [env]


class VecNormalize:
    """Has the attributes of Stable-Baselines3's."""

    def __init__(self, training=True, norm_obs=True, norm_reward=True):
        self.venv, self.training = toys.Corridor(), training
        self.norm_obs, self.norm_reward = norm_obs, norm_reward
        self.obs_rms = self.ret_rms = wrappers.utils.RunningMeanStd()


class Centered(gymnasium.ObservationWrapper):
    """Keeps a running mean, which it subtracts or only logs. Its noise follows no seed."""

    def __init__(self, subtracts=True, noise=0.0, has_class=False):
        super().__init__(toys.Corridor())
        self.subtracts, self.noise, self.rng = subtracts, noise, np.random.default_rng(0)
        self.seen = types.SimpleNamespace(mean=0.5, count=1)
        self.rms = wrappers.utils.RunningMeanStd() if has_class else None

    def observation(self, observation):
        self.seen.count += 1
        self.seen.mean += (observation - self.seen.mean) / self.seen.count
        return observation - self.subtracts * self.seen.mean + self.noise * self.rng.normal()


@pytest.mark.parametrize(
    ("kwargs", "hz", "is_refused"),
    [
        ({}, None, True),
        ({"has_class": True}, 10, True),
        ({"subtracts": False}, None, False),
        ({"subtracts": False, "noise": 0.1}, None, False),
    ],
)
def test_a_normaliser_of_the_users_own_is_refused_but_not_a_logger(kwargs, hz, is_refused):
    settings = TaskSettings(f"{__name__}:Centered", kwargs, control_hz=hz)
    refusal = pytest.raises(InputError, match=r"Centered.*running statistics")
    with refusal if is_refused else contextlib.nullcontext():
        assert load_task(settings, lambda made: check_new_run(made, settings, 60)).spec


def normalized():
    return wrappers.NormalizeObservation(toys.Corridor())


def of_gym(wrapper):
    gym = pytest.importorskip("gym")
    return getattr(gym.wrappers, wrapper)(gym.make("Pendulum-v1"))


@pytest.mark.parametrize(
    ("make", "what"),
    [
        (lambda: wrappers.TimeLimit(wrappers.ClipAction(normalized()), 5), "observations"),
        (lambda: wrappers.NormalizeReward(toys.Corridor()), "rewards"),
        (lambda: SyncVectorEnv([normalized]), "observations"),
        (lambda: wrappers.vector.NormalizeReward(SyncVectorEnv([toys.Corridor])), "rewards"),
        (lambda: Holder(normalized()), "observations"),
        (lambda: of_gym("NormalizeObservation"), "observations"),
        (lambda: of_gym("NormalizeReward"), "rewards"),
        (VecNormalize, "observations"),
        (lambda: VecNormalize(norm_obs=False), "rewards"),
    ],
)
def test_running_statistics_are_refused_at_any_depth(make, what):
    with pytest.raises(InputError, match=f"Normalize.* scales {what} by running statistics"):
        check_hidden_state(make(), "mine")


def test_fixed_statistics_are_accepted():
    frozen = normalized()
    frozen.update_running_mean = False
    for env in frozen, VecNormalize(training=False), VecNormalize(True, False, False):
        check_hidden_state(env, "mine")


class Scattered(toys.Corridor):
    """Draws from the global generators in its constructor, its resets and its steps."""

    observation_space = gymnasium.spaces.Box(0, 1, (3,))

    def __init__(self):
        super().__init__()
        self.offset = np.random.uniform()

    def reset(self, **arguments):
        return self.observe(), super().reset(**arguments)[1]

    def step(self, action):
        return self.observe(), *super().step(action)[1:]

    def observe(self):
        return np.array([self.offset, np.random.uniform(), random.random()])


SCATTERED = TaskSettings(f"{__name__}:Scattered")


def two_observations(seed, between=lambda: None):
    environment = load_task(SCATTERED).make_environment(seed)
    environment.seed_next_reset(seed)
    first = environment.reset().observation
    between()
    return np.array([first, environment.step(np.zeros(1)).observation])


def test_a_seed_decides_what_an_environment_draws_from_the_global_generators():
    assert (two_observations(1) == two_observations(1)).all()
    assert (two_observations(1) != two_observations(2)).all()


def test_trying_an_environment_out_disturbs_no_other():
    def try_out():
        random_episodes(load_task(SCATTERED).make_environment(7))

    assert (two_observations(1, try_out) == two_observations(1)).all()


def test_pytorchs_generator_is_seeded_and_put_back_if_it_is_loaded(monkeypatch):
    states = ["the caller's"]
    torch = types.SimpleNamespace(
        manual_seed=states.append,
        set_rng_state=states.append,
        get_rng_state=lambda: states[-1],
        cuda=types.SimpleNamespace(is_initialized=lambda: False),
    )
    monkeypatch.setitem(sys.modules, "torch", torch)
    with own_global_generators(3):
        pass
    assert states == ["the caller's", 4, "the caller's"]
