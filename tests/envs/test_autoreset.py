"""Environments that reset themselves, vector environments of one, and an axis of one."""

import functools

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from gymnasium.wrappers import TimeLimit, TransformObservation

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.checks import check_new_run
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.exported_policy import ExportedPolicy


class Counter(gymnasium.Env):
    """Counts from 0 to 3, where it succeeds and its time runs out."""

    observation_space = spaces.Box(0, 99, (2,))
    action_space = spaces.Box(-1, 1, (2,))

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), {"success": np.False_}

    def step(self, action):
        assert self.action_space.contains(action)
        self.count += 1
        return self.observe(), 0.0, False, self.count == 3, {"success": np.bool_(self.count == 3)}

    def observe(self):
        return np.full(2, self.count, np.float32)

    def render(self):
        return np.zeros((4, 5, 3), np.uint8)


class Choosing(Counter):
    action_space = spaces.Discrete(3)


class SelfResetting(Counter):
    """Resets in its last step, and keeps the final observation under `key`, if there is one."""

    def __init__(self, key=None):
        self.key = key

    def step(self, action):
        observation, *outcome, info = super().step(action)
        if self.count == 3:
            info |= {self.key: observation} if self.key else {}
            observation, _ = self.reset()
        return observation, *outcome, info


class Switchable(gymnasium.Wrapper):
    """Resets as gym-hil does with `auto_reset`, which loses the final observation."""

    def __init__(self):
        super().__init__(Counter())
        self.auto_reset = True

    def step(self, action):
        observation, reward, terminated, truncated, info = self.env.step(action)
        if truncated and self.auto_reset:
            observation, first_info = self.reset()
            info |= first_info
        return observation, reward, terminated, truncated, info


class ManagerBasedRLEnv(gymnasium.Env):
    """As Isaac Lab: an axis of one on everything, one info for ever, and no call of `reset`."""

    is_vector_env, num_envs = True, 1
    observation_space = spaces.Dict(policy=spaces.Box(0, 99, (1, 2)))
    action_space = spaces.Box(-1, 1, (1, 2))

    def __init__(self, compute_final_obs=True):
        self.compute_final_obs, self.extras = compute_final_obs, {}

    def reset(self, *, seed=None, options=None):
        self.count = 0
        return self.observe(), self.extras

    def step(self, action):
        self.count += 1
        self.extras["success"] = ends = np.array([self.count == 3])
        if ends[0]:
            self.extras |= {"final_obs": self.observe()} if self.compute_final_obs else {}
            self.count = 0
        return self.observe(), np.zeros(1), np.zeros(1, bool), ends, self.extras

    def observe(self):
        return {"policy": np.full((1, 2), self.count, np.float32)}


class VecEnv:
    """Has the interface of Stable-Baselines3's."""

    num_envs = 1

    def __init__(self, env):
        self.envs = [env]
        self.observation_space, self.action_space = env.observation_space, env.action_space

    def seed(self, seed):
        self.next_seed = seed

    def reset(self):
        return self.envs[0].reset(seed=vars(self).pop("next_seed", None))[0][None]

    def step(self, actions):
        observation, reward, terminated, truncated, info = self.envs[0].step(actions[0])
        info["TimeLimit.truncated"] = truncated and not terminated
        if done := terminated or truncated:
            info["terminal_observation"], observation = observation, self.envs[0].reset()[0]
        return observation[None], np.array([reward]), np.array([done]), [info]

    def close(self):
        pass


class ResetsAfterwards(Counter):
    """As LeRobot's simulators: it resets, but returns the true observation."""

    def step(self, action):
        observation, *outcome, info = super().step(action)
        if self.count == 3:
            info["final_info"] = dict(info)
            self.reset()
        return observation, *outcome, info


class Moved(SelfResetting):
    """Shows the sum of its actions, so that the middle action moves nothing."""

    def reset(self, **arguments):
        self.place = np.zeros(2, np.float32)
        return super().reset(**arguments)

    def step(self, action):
        self.place = self.place + action
        return super().step(action)

    def observe(self):
        return self.place


def vector(mode, make=Counter, count=1):
    return SyncVectorEnv([make] * count, autoreset_mode=mode)


def halved(env):
    return TransformObservation(env, lambda x: x / 2, env.observation_space)


def doubled(env):
    return TransformObservation(env, lambda x: x * 2, env.observation_space)


def in_gym(wrap):
    gym = pytest.importorskip("gym")

    class Old(gym.Env):
        observation_space, action_space = gym.spaces.Box(0, 99, (2,)), gym.spaces.Box(-1, 1, (2,))
        observe, reset, step = Counter.observe, Counter.reset, Counter.step

    return wrap(gym, Old)


def gyms_wrapper_between_two(gym, make):
    inner = gym.wrappers.TransformObservation(make(), lambda x: x * 2)
    return gym.wrappers.TransformObservation(gym.wrappers.AutoResetWrapper(inner), lambda x: x / 2)


SAME_STEP = AutoresetMode.SAME_STEP
RESETTING = {
    **{mode.name: functools.partial(vector, mode) for mode in AutoresetMode},
    "discrete": lambda: vector(SAME_STEP, Choosing),
    "Autoreset": lambda: gymnasium.wrappers.Autoreset(Counter()),
    "final_obs": lambda: SelfResetting("final_obs"),
    "final_observation": lambda: SelfResetting("final_observation"),
    "terminal_observation": lambda: SelfResetting("terminal_observation"),
    "wrappers outside": lambda: halved(doubled(doubled(halved(SelfResetting("final_obs"))))),
    "wrappers inside": lambda: vector(SAME_STEP, lambda: halved(doubled(Counter()))),
    "twice": lambda: vector(SAME_STEP, lambda: SelfResetting("final_observation")),
    "Gym's wrapper": lambda: in_gym(gyms_wrapper_between_two),
    "Gym's vector": lambda: in_gym(lambda gym, make: gym.vector.SyncVectorEnv([make])),
    "Isaac Lab": ManagerBasedRLEnv,
    "Stable-Baselines3": lambda: VecEnv(Counter()),
    "gym-hil": Switchable,
    "LeRobot": ResetsAfterwards,
}


def call(make):
    return make()


def checked_task(make, **settings):
    settings = TaskSettings(f"{__name__}:call", {"make": make}, **settings)
    return load_task(settings, functools.partial(check_new_run, settings=settings, seconds=60))


def episode(environment):
    environment.seed_next_reset(0)
    timesteps = [environment.reset()]
    while not timesteps[-1].last():
        timesteps.append(environment.step(np.zeros(environment.spec.action_size)))
    return timesteps


@pytest.mark.parametrize("name", RESETTING)
def test_an_episode_ends_on_its_own_observation_and_success(name):
    environment = checked_task(RESETTING[name]).make_environment()
    for _ in range(2):
        timesteps = episode(environment)
        assert [each.observation.tolist() for each in timesteps] == [[n, n] for n in range(4)]
        assert environment.success is True and timesteps[-1].discount == 1


def test_the_final_observation_passes_through_the_wrappers_around_the_reset():
    environment = checked_task(lambda: doubled(SelfResetting("final_obs"))).make_environment()
    assert [each.observation[0] for each in episode(environment)] == [0, 2, 4, 6]


@pytest.mark.parametrize("settings", [{}, {"max_episode_steps": 10}])
@pytest.mark.parametrize(
    ("make", "fix"),
    [
        (SelfResetting, r"info\['final_obs'\]"),
        (Moved, r"info\['final_obs'\]"),
        (lambda: ManagerBasedRLEnv(compute_final_obs=False), "compute_final_obs=True"),
        (
            lambda: gymnasium.wrappers.FrameStackObservation(SelfResetting("final_obs"), 2),
            "must change that one too",
        ),
        (lambda: vector(SAME_STEP, count=2), "vector environment of 2"),
    ],
)
def test_an_episode_whose_end_cannot_be_seen_is_refused(make, fix, settings):
    with pytest.raises(InputError, match=fix):
        checked_task(make, **settings)


def test_a_time_limit_around_the_reset_needs_no_final_observation():
    assert checked_task(lambda: TimeLimit(ManagerBasedRLEnv(), 2)).episode_steps == 2


def test_a_vector_environment_of_one_shows_its_time_limit_and_its_picture():
    task = checked_task(lambda: vector(SAME_STEP, lambda: TimeLimit(Counter(), 2)))
    assert task.episode_steps == 2 and task.states_time_limit
    assert task.make_environment().render().shape == (4, 5, 3)


class Filmed(Counter):
    def __init__(self, shape):
        camera = spaces.Box(0, 255, shape, np.uint8)
        self.observation_space = spaces.Dict(wrist=camera, state=spaces.Box(0, 9, (1, 2)))

    def observe(self):
        image = np.full(self.observation_space["wrist"].shape, self.count, np.uint8)
        return {"wrist": image, "state": super().observe()[None]}


@pytest.mark.parametrize(
    ("make", "camera"),
    [
        (lambda: Filmed((1, 6, 5, 3)), (6, 5, 3)),
        (lambda: Filmed((1, 6, 5)), (6, 5, 1)),
        (lambda: vector(SAME_STEP, lambda: Filmed((1, 6, 5, 3))), (6, 5, 3)),
    ],
)
def test_a_camera_may_have_an_axis_of_one(make, camera):
    task = checked_task(make, pixels=True)
    last = episode(environment := task.make_environment())[-1].observation
    seen = task.spec.pixels.decode(last[None])
    assert seen["wrist"].shape == (1, *camera) and (seen["wrist"] == 3).all()
    assert seen["state"].tolist() == [[3, 3]]
    exported = ExportedPolicy({}, task.spec)._stacked(environment.raw_observation)
    assert (exported == last).all()
