"""Environments that are legal but unusual, and a few that keep to an older interface."""

import gymnasium
import numpy as np
from gymnasium import spaces


class Still(gymnasium.Env):
    """Gives what it is told to give, for four steps."""

    def __init__(self, observations=None, actions=None, info=None, reward=0.0, length=4):
        self.observation_space = observations or spaces.Box(-10, 10, (3,))
        self.action_space = actions or spaces.Box(-1, 1, (2,))
        self.info, self.reward, self.length = info, reward, length

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.observe(), {}

    def step(self, action):
        self.steps += 1
        return self.observe(), self.reward, False, self.steps == self.length, self.info

    def observe(self):
        if isinstance(self.observation_space, spaces.Dict):
            return {key: np.zeros(each.shape) for key, each in self.observation_space.items()}
        return np.zeros(self.observation_space.shape, np.float32)


class Thrifty(Still):
    """Keeps all results in buffers that its instances share, and doubles its action in place."""

    seen, paid, flag, told = np.zeros(3), np.zeros(1), np.zeros(1, bool), {}

    def step(self, action):
        action *= 2
        self.steps += 1
        self.seen[:], self.paid[0], self.flag[0] = action[0], self.steps, self.steps == 1
        self.told["success"] = self.flag
        return self.seen, self.paid, np.zeros(1, bool), np.array(False), self.told


def limited(steps):
    return gymnasium.wrappers.OrderEnforcing(
        gymnasium.wrappers.TimeLimit(Still(info={}, length=None), steps)
    )


class Counting(Still):
    """Counts its own steps up to `horizon`."""

    def __init__(self, horizon):
        super().__init__(length=horizon)
        self.horizon = horizon


class Seedless(Still):
    def reset(self):
        return super().reset()[0]


class Infoless(Still):
    def reset(self, *, seed=None, options=None):
        return super().reset()[0]


class FourValues(Still):
    def step(self, action):
        return self.observe(), 0.0, False, {}


def wrapped_four_values():
    return gymnasium.wrappers.TimeLimit(FourValues(), 4)


class Misdeclared(Still):
    def observe(self):
        return np.zeros(5)


class Broken(Still):
    def step(self, action):
        raise ValueError("a fault of its own")


def _parts():
    return spaces.Dict([("speed", spaces.Box(-9, 9, (2,))), ("place", spaces.Box(-9, 9, (4,)))])


def in_parts():
    """Declares its entries in an order that is not the sorted one."""
    return Still(_parts())


def flattened():
    return gymnasium.wrappers.FlattenObservation(in_parts())


def in_rows():
    return Still(spaces.Box(-9, 9, (2, 3)), spaces.Box(-1, 1, (2, 3)))


class Arm(Still):
    """An angle in radians and a height near 5 m, with no declared bounds. Actions span 20."""

    def __init__(self):
        super().__init__(spaces.Box(-np.inf, np.inf, (2,)), spaces.Box(-20, 20, (2,)), length=50)

    def reset(self, *, seed=None, options=None):
        self.state = np.array([0.0, 5.0])
        return super().reset(seed=seed)

    def step(self, action):
        self.state = self.state + action * [0.01, 0.002]
        return super().step(action)

    def observe(self):
        return self.state
