"""Small environments for the tests. Runs load them by import path, as a user's would be."""

import os
import time

import gymnasium
import numpy as np
from gymnasium import spaces

from acme_explore import Subtask
from acme_explore.envs import environment
from acme_explore.envs.tasks.latch import Latch


class Corridor(gymnasium.Env):
    """Walk right to the goal, for -1 a step. It takes four steps at best, and time runs out at 20.

    `trouble` happens at step `trouble_at`, or once the file `trouble_file` exists.
    """

    observation_space = spaces.Box(-1.0, 1.0, (1,), np.float32)
    action_space = spaces.Box(-1.0, 1.0, (1,), np.float32)
    max_steps = 20

    def __init__(self, trouble=None, trouble_at=None, trouble_file=None, step_counts=None):
        self.trouble, self.trouble_at, self.trouble_file = trouble, trouble_at, trouble_file
        self.step_counts = step_counts
        self.total_steps = 0

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.steps = self.np_random.uniform(-0.05, 0.05), 0
        return np.array([self.position], np.float32), {}

    def step(self, action):
        self.steps += 1
        self.total_steps += 1
        self.position = np.clip(self.position + 0.25 * action[0], -1.0, 1.0)
        reached = bool(self.position > 0.8)
        reward = 0.0 if reached else -1.0
        if self.total_steps == self.trouble_at or os.path.exists(self.trouble_file or ""):
            reward = self._make_trouble()
        observation = np.array([self.position], np.float32)
        return observation, reward, reached, self.steps >= 20, {"success": reached}

    def scripted_action(self):
        return [0.9 - self.position / 2]

    def close(self):
        if self.step_counts:
            with open(self.step_counts, "a") as file:
                file.write(f"{self.total_steps}\n")

    def _make_trouble(self):
        if self.trouble == "raise":
            raise ZeroDivisionError("the corridor caved in")
        if self.trouble == "huge":  # It has to pass the check of rewards to overflow a loss.
            environment.LARGEST_VALUE = np.inf
        time.sleep({"hang": 600, "slow": 0.02}.get(self.trouble, 0))
        return {"nan": float("nan"), "huge": 1e30, "slow": -1.0}[self.trouble]


class Centipede(Corridor):
    """The corridor with five joints, whose mean drives it. It pays 0, and 1,000 at the goal."""

    action_space = spaces.Box(-1.0, 1.0, (5,), np.float32)

    def step(self, action):
        observation, reward, *rest = super().step([np.mean(action)])
        return observation, 1000 * (reward + 1), *rest


class Leftwards(Corridor):
    """The same corridor, with the goal at its other end."""

    def reset(self, **arguments):
        observation, info = super().reset(**arguments)
        return -observation, info

    def step(self, action):
        observation, *rest = super().step(-action)
        return -observation, *rest


def in_units(gain, offset=0.0):
    """Returns the corridor with its observations scaled by `gain` and shifted by `offset`."""
    space = spaces.Box(offset - gain, offset + gain, (1,), np.float32)
    return gymnasium.wrappers.TransformObservation(Corridor(), lambda x: gain * x + offset, space)


class MazeInOtherUnits(gymnasium.Env):
    """The large point maze, with scaled observations and other rewards, and no sign of a maze."""

    observation_space = spaces.Box(-np.inf, np.inf, (4,), np.float64)
    action_space = spaces.Box(-1.0, 1.0, (2,), np.float32)

    def __init__(self, goal, scale=1, step_reward=-1.0, goal_reward=0.0):
        from acme_explore.envs.tasks.point_maze import HiddenGoal, open_point_maze

        self.scale, self.step_reward, self.goal_reward = scale, step_reward, goal_reward
        env, _, maze = open_point_maze("PointMaze_Large-v3", {})
        self.inner = HiddenGoal(env, maze, start=(1, 1), goal=tuple(goal))

    def reset(self, *, seed=None, options=None):
        observation, info = self.inner.reset(seed=seed)
        return self.scale * observation, info

    def step(self, action):
        observation, _, reached, *rest = self.inner.step(action)
        reward = self.goal_reward if reached else self.step_reward
        return self.scale * observation, reward, reached, *rest


class Unlucky(Corridor):
    """Fails in the third episode of a run with seed 0."""

    def reset(self, *, seed=None, options=None):
        from acme_explore.utils.seeds import derive_seed

        assert seed != derive_seed(0, "episode", 2), "unlucky"
        return super().reset(seed=seed)


class Awkward(gymnasium.Env):
    """Nested float64 dict observations, an int reward, lopsided actions, and no end."""

    observation_space = spaces.Dict(
        b=spaces.Box(-9, 9, (1,), np.float64),
        a=spaces.Dict(y=spaces.Box(-9, 9, (2, 1), np.float64), x=spaces.Box(-9, 9, (), np.float64)),
    )
    action_space = spaces.Box(0.0, 4.0, (1,), np.float32)

    def reset(self, *, seed=None, options=None):
        return self.observe(0.0), {}

    def step(self, action):
        assert self.action_space.contains(action)
        return self.observe(action[0]), 1, False, False, {}

    def observe(self, echo):
        return {"b": np.array([echo]), "a": {"y": np.array([[2.0], [3.0]]), "x": np.array(1.0)}}


def scripted(library, terminated, truncated):
    """Returns an environment of `library` whose first step ends with the given flags."""
    module = __import__(library)

    class Scripted(module.Env):
        observation_space = module.spaces.Dict(x=module.spaces.Box(-1, 1, (1,)))
        action_space = module.spaces.Box(-1, 1, (1,))

        def reset(self, *, seed=None, options=None):
            return {"x": np.zeros(1)}, {}

        def step(self, action):
            return {"x": np.ones(1)}, 0.0, terminated, truncated, {"is_success": np.float32(1)}

    return Scripted()


def with_unbounded_actions():
    env = Corridor()
    env.action_space = spaces.Box(-np.inf, np.inf, (1,))
    return env


def walk_right(observation):
    return [1.0]


def walk_sideways(observation):
    return [0.0, 1.0]


class Camera(gymnasium.ObservationWrapper):
    """The corridor, seen only as a bright spot in an image."""

    def __init__(self):
        super().__init__(Corridor())
        self.observation_space = spaces.Dict(image=spaces.Box(0, 255, (2, 8, 3), np.uint8))

    def observation(self, observation):
        brightness = np.clip(1 - 3 * abs(np.linspace(-1, 1, 8) - observation), 0, 1)
        return {"image": np.broadcast_to(255 * brightness[:, None], (2, 8, 3)).astype(np.uint8)}


class Studio(gymnasium.ObservationWrapper):
    """The corridor through two cameras of different sizes and a depth map, beside a state.

    Only `front` shows the position. No two steps of an episode look alike.
    """

    def __init__(self, front=(7, 9, 3)):
        super().__init__(Corridor())
        self.observation_space = spaces.Dict(
            front=spaces.Box(0, 255, front, np.uint8),
            wrist=spaces.Box(0, 255, (8, 7), np.uint8),
            depth=spaces.Box(0.0, 2.0, (7, 7)),
            clock=spaces.Box(0.0, 1.0, (2,), np.float64),
        )

    def observation(self, observation):
        brightness = np.clip(1 - 2 * abs(np.linspace(-1, 1, 9) - observation), 0, 1)
        return {
            "front": np.broadcast_to(255 * brightness[:, None], (7, 9, 3)).astype(np.uint8),
            "wrist": np.arange(56, dtype=np.uint8).reshape(8, 7),
            "depth": np.linspace(0, 2, 49, dtype=np.float32).reshape(7, 7),
            "clock": np.array([self.env.steps / 1000, 0.5]),
        }


class Reach(gymnasium.Env):
    """A goal environment: a point on a plane, with ten steps to come within 0.15 of a goal.

    `shape` may make that region a square, or the reward dense, or leave `compute_reward` broken.
    """

    action_space = spaces.Box(-0.25, 0.25, (2,), np.float32)
    observation_space = spaces.Dict(
        {key: spaces.Box(-9, 9, (2,)) for key in ("observation", "achieved_goal", "desired_goal")}
    )

    def __init__(self, shape="disc", drift=0.0):
        self.shape, self.drift = shape, drift

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.point, self.goal, self.steps = np.zeros(2), self.np_random.uniform(-1, 1, 2), 0
        return self.observe(), {}

    def step(self, action):
        self.point, self.goal = self.point + action, self.goal + self.drift
        self.steps += 1
        reward = self.compute_reward(self.point, self.goal, {})
        return self.observe(), reward, False, self.steps == 10, {"is_success": reward == 0}

    def scripted_action(self):
        return (self.goal - self.point).clip(-0.25, 0.25)

    def compute_reward(self, achieved, goal, info):
        norm = {"disc": 2, "dense": 2, "square": np.inf}[self.shape]
        distance = np.linalg.norm(achieved - goal, norm, axis=-1)
        return -distance if self.shape == "dense" else (distance <= 0.15) - 1.0

    def observe(self):
        return {"observation": self.point, "achieved_goal": self.point, "desired_goal": self.goal}


class ReachWithFourMotors(Reach):
    """`Reach`, with two motors for each direction."""

    action_space = spaces.Box(-0.25, 0.25, (4,), np.float32)

    def step(self, action):
        return super().step((action[:2] + action[2:]) / 2)

    def scripted_action(self):
        return np.tile(super().scripted_action(), 2)


class Grid(Reach):
    """`Reach` on a grid. The actions count from 1, and the last one does not move."""

    action_space = spaces.Discrete(5, start=1)
    MOVES = {1: (0.5, 0), 2: (-0.5, 0), 3: (0, 0.5), 4: (0, -0.5), 5: (0, 0)}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.goal = np.round(2 * self.goal) / 2
        return self.observe(), {}

    def step(self, action):
        return super().step(self.MOVES[action])


class Unrewarded(Corridor):
    """The corridor with None for a reward."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, None, *rest


def mirrored(observation):
    return -observation["observation"]


class Lottery(Corridor):
    """The corridor with random rewards."""

    def step(self, action):
        observation, _, *rest = super().step(action)
        return observation, np.random.normal(0, 100), *rest


class Cue(gymnasium.Env):
    """Shows -1 or 1 at first, and then 0. The third action must be 0 or 1 accordingly."""

    observation_space = spaces.Dict(
        {key: spaces.Box(-1, 3, (1,)) for key in ("observation", "clock")}
    )
    action_space = spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.cue, self.steps = self.np_random.integers(2), 0
        return {"observation": np.array([2 * self.cue - 1]), "clock": np.zeros(1)}, {}

    def step(self, action):
        self.steps += 1
        ends, seen = self.steps == 3, {"observation": np.zeros(1), "clock": np.array([self.steps])}
        success = ends and action == self.cue
        return seen, float(success), ends, False, {"success": success}

    def scripted_action(self):
        return self.cue * (self.steps == 2)


class LooseLatch(Latch):
    """Any approach counts as a success, so self-imitation is not tied to the default subgoal."""

    subtasks = Subtask("approach", 15, 9.0), Latch.subtasks[1]


class OpenLatch(Latch):
    """Every demonstration leaves the latch open, so a chain that clones them is far from its line.

    On `Latch` two in three shut it. A cloned subgoal then lies near the line, and rounding decides.
    """

    def start(self, rng):
        super().start(rng)
        self._subgoals[0, 1] = rng.uniform(0.45, 0.6)


def linear(x):
    import haiku

    return haiku.Linear(1)(x)
