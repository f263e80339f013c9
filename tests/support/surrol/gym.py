"""Stands in for SurRoL. The first action moves through the oracle's waypoints.

As in PyBullet, all environments in a process share one world, and closing any disconnects it.
"""

from types import SimpleNamespace

import gym
import numpy as np

WAYPOINTS = {
    "BiPegTransfer-v0": (4, 10, 13),
    "BiPegBoard-v0": (5, 9, 13),
    "MatchBoard-v0": (5, 9, 11, 13),
}
WORLD = {}


class Task(gym.Env):
    observation_space = gym.spaces.Discrete(1)
    obj_ids, target_row = {"fixed": [0]}, 0

    def __init__(self, name):
        self.ends, self.is_board = WAYPOINTS[name], name.startswith("Match")
        self.action_space = gym.spaces.Box(-1.0, 1.0, (5 if self.is_board else 10,))
        self.obj_id, self.psm1, self.psm2 = self, SimpleNamespace(body=0), SimpleNamespace(body=1)

    def reset(self):
        WORLD["progress"] = 0.0
        self.subgoals = np.random.uniform(2, 3, (len(self.ends), 9 if self.is_board else 6))
        return self.observe()

    def step(self, action):
        WORLD["progress"] += action[0]
        return self.observe(), -1.0, False, {}

    def get_oracle_action(self, observation):
        return np.ones(self.action_space.shape), int(WORLD["progress"] + 1e-3)

    def close(self):
        WORLD.clear()

    def observe(self):
        self.done = sum(WORLD["progress"] + 1e-3 >= end for end in self.ends) - 1
        goal, state = self.subgoals[self.done] * (self.done >= 0), np.zeros(14)
        first_tip_leads = self.is_board or self.done == 0
        state[:3], state[7:10] = (goal[:3], goal[3:6])[:: 1 if first_tip_leads else -1]
        return {"observation": state, "achieved_goal": goal[3:]}


for name in WAYPOINTS:
    gym.register(name, Task, kwargs={"name": name})
