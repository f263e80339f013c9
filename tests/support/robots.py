"""A corridor that stands in for a robot. It writes down everything that is done to it."""

import json
import os
import time
from pathlib import Path

import gymnasium
import numpy as np
import toys

OPERATORS_ACTION = 0.5


class Robot(toys.Corridor):
    """Appends each call to the file `diary`.

    With `helps`, an operator takes every third step. The file `trouble_file` raises or hangs.
    """

    def __init__(self, diary, helps=False, pays=True, parks=True, **kwargs):
        super().__init__(**kwargs)
        self._diary, self._helps, self._pays, self._parks = diary, helps, pays, parks
        self._write("made")

    def reset(self, **arguments):
        self._write("reset")
        return super().reset(**arguments)

    def step(self, action):
        began, is_helped = time.monotonic(), self._helps and self.steps % 3 == 2
        action = np.array([OPERATORS_ACTION]) if is_helped else action
        observation, reward, terminated, truncated, info = super().step(action)
        self._write("step", began=began, action=float(action[0]), ends=terminated or truncated)
        info |= {"intervene_action": action} if is_helped else {}
        if not self._pays:
            return observation, None, False, truncated, {}
        return observation, reward, terminated, truncated, info

    def close(self):
        self._write("closed")
        if not self._parks:
            raise RuntimeError("the brake is stuck")

    def _write(self, call, **details):
        with open(self._diary, "a") as file:
            file.write(json.dumps({"call": call, "process": os.getpid(), **details}) + "\n")


class Arm(gymnasium.Env):
    """Two joints that take targets in degrees, and a gripper. `readings` replace the sensors'."""

    observation_space = gymnasium.spaces.Box(-180, 180, (3,), np.float32)
    action_space = gymnasium.spaces.Box(np.float32([-180, -180, 0]), np.float32([180, 180, 1]))

    def __init__(self, readings=(), scale=1, offset=0, has_names=False):
        self.sent, self.operators_action, self._readings = [], None, list(readings)
        self.scale, self.offset, self.reward = scale, offset, 0.0
        if has_names:
            self.observation_names = ["volts", "shoulder", "elbow"]
            self.action_names = ["shoulder", "elbow", "grip"]

    def observe(self):
        return np.float32([7, *(self.joints * self.scale + self.offset)])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.joints = self.np_random.uniform(-90, 90, 2)
        return self.observe(), {}

    def step(self, action):
        self.sent.append(action)
        info = {} if self.operators_action is None else {"intervene_action": self.operators_action}
        self.joints = self.joints + (info.get("intervene_action", action)[:2] - self.joints) / 2
        seen = self._readings.pop(0) if self._readings else self.observe()
        return np.float32(seen), self.reward, False, False, info


def arm_episodes(count=30, steps=200, **kwargs):
    """Returns episodes whose targets lead the joints by up to 4 degrees, with one grasp each."""
    arm, rng, episodes = Arm(**kwargs), np.random.default_rng(0), []
    for seed in range(count):
        observations, arm.sent, aim = [arm.reset(seed=seed)[0]], [], rng.uniform(-90, 90, 2)
        for step in range(steps):
            target = arm.joints + (aim - arm.joints + rng.normal(0, 1, 2)).clip(-4, 4)
            observations.append(arm.step(np.float32([*target, step > steps / 2]))[0])
        episodes.append({"observations": np.array(observations), "actions": np.array(arm.sent)})
    return episodes


LEAD = 8.0  # The degrees by which a demonstration's targets lead the joints, at most.


class Gripper(gymnasium.Env):
    """Two joints that take targets in degrees must get to 0, and only then close the gripper."""

    observation_space = gymnasium.spaces.Box(-180, 180, (3,), np.float32)
    action_space = gymnasium.spaces.Dict(
        arm=gymnasium.spaces.Box(-180, 180, (2,), np.float32), gripper=gymnasium.spaces.Discrete(2)
    )

    def __init__(self):
        self.action_names = {"arm": ["shoulder", "elbow"]}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.joints = self.np_random.uniform(-90, 90, 2)
        return np.float32([*self.joints, 0]), {}

    def step(self, action):
        assert self.action_space.contains(action)
        self.joints = self.joints + 0.8 * (action["arm"] - self.joints)
        has_grasped = bool(action["gripper"] and abs(self.joints).max() < 15)
        observation = np.float32([*self.joints, action["gripper"]])
        return observation, float(has_grasped), has_grasped, False, {"success": has_grasped}


def gripper_episodes(count=40):
    arm, rng, episodes = Gripper(), np.random.default_rng(0), []
    for seed in range(count):
        observations, actions, is_over = [arm.reset(seed=seed)[0]], [], False
        while not is_over:
            lead = (rng.normal(0, 2, 2) - arm.joints / 2).clip(-LEAD, LEAD)
            actions.append(np.float32([*arm.joints + lead, abs(arm.joints).max() < 20]))
            seen, _, is_over, *_ = arm.step(
                {"arm": actions[-1][:2], "gripper": int(actions[-1][2])}
            )
            observations.append(seen)
        episodes.append({"observations": np.array(observations), "actions": np.array(actions)})
    return episodes


def read_diary(path, call=None):
    lines = Path(path).read_text().split("\n")[:-1] if os.path.exists(path) else []
    return [entry for entry in map(json.loads, lines) if call in (None, entry["call"])]


def calls(path):
    return [entry["call"] for entry in read_diary(path)]


def corridor_episodes(count, seed=0, drift=0.0):
    """Returns random episodes as dicts, with their rewards and whether each ended in success."""
    env, rng, episodes = toys.Corridor(), np.random.default_rng(seed), []
    for index in range(count):
        observations, steps, ended = [env.reset(seed=seed + index)[0]], [], False
        while not ended:
            action = (rng.uniform(-1, 1, 1) + drift).clip(-1, 1).astype(np.float32)
            observation, reward, reached, timed_out, _ = env.step(action)
            observations.append(observation)
            steps.append((action, reward, reached))
            ended = reached or timed_out
        actions, rewards, terminals = map(np.array, zip(*steps, strict=True))
        episodes.append(
            {"observations": np.array(observations), "actions": actions, "rewards": rewards}
            | {"terminals": terminals, "success": reached}
        )
    return episodes


def write_episodes(path, episodes, *kept):
    """Writes the episodes' observations and actions, and the entries `kept`, as a `.npy` file."""
    names = "observations", "actions", *kept
    stored = [{name: each[name] for name in names if name in each} for each in episodes]
    np.save(path, np.array(stored, object))
    return str(path)
