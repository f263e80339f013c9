"""Stands in for COG's simulator: the old Gym's interface, and images as flat vectors in [0, 1].

As in PyBullet, all environments in a process share one world, and closing any disconnects it.
"""

import gym
import numpy as np

TASKS = (
    "Widow250PickTray-v0",
    "Widow250DoubleDrawerOpenGraspNeutral-v0",
    "Widow250DoubleDrawerCloseOpenGraspNeutral-v0",
)
WORLD = {}


class Widow(gym.Env):
    """Gives a reward of 1 from the eleventh step on.

    The image's first value is the step, and its second is random.
    """

    action_space = gym.spaces.Box(-1.0, 1.0, (8,))

    def reset(self):
        WORLD.update(steps=0, chance=np.random.randint(256))
        return self.observe()

    def step(self, action):
        WORLD["steps"] += 1
        return self.observe(), float(WORLD["steps"] > 10), False, {}

    def close(self):
        WORLD.clear()

    def observe(self):
        image = np.zeros(48 * 48 * 3, np.float32)
        image[:2] = WORLD["steps"], WORLD["chance"]
        return {"image": image / 255, "state": np.zeros(10)}


def make(name, *, transpose_image):
    assert name in TASKS and not transpose_image
    return gym.wrappers.OrderEnforcing(Widow())
