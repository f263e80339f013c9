"""Policies that need no training, and the means to play them under NumPy and ONNX Runtime."""

import itertools
import json
import math

import gymnasium
import jax
import numpy as np
import onnxruntime
from helpers import ROOT, SUPPORT
from workbench import experiment_of

import acme_explore
from acme_explore.agents.core.spec import ObserverContext
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.spaces import read_spec
from acme_explore.envs.task import load_task, make_raw_env
from acme_explore.runtime.storage.restore import open_run
from acme_explore.specs.task_spec import leaves

RELEASED = ROOT / "tests/released"
MAX_STEPS = 30


class Noise(gymnasium.Env):
    """Gives random observations from a space."""

    def __init__(self, observation_space, action_space, edit=lambda observation, rng: observation):
        self.observation_space, self.action_space, self._edit = (
            observation_space,
            action_space,
            edit,
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.step(None)[0], {}

    def step(self, action):
        return self._edit(self.observation_space.sample(), self.np_random), 0, False, False, {}


class Model:
    """Calls a model on a batch of observations, knowing only its metadata."""

    def __init__(self, content, batch):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(content, options)
        texts = self.session.get_modelmeta().custom_metadata_map
        self.metadata = {name: json.loads(text) for name, text in texts.items()}
        self.state = {
            name: np.zeros([batch, *each["shape"]], each["dtype"])
            for name, each in self.metadata["states"].items()
        }

    def reset(self, row):
        for values in self.state.values():
            values[row] = 0

    def __call__(self, observations):
        entries = [leaves(each) if isinstance(each, dict) else each for each in observations]
        inputs = {
            name: np.array([e[each["key"]] if each["key"] else e for e in entries], each["dtype"])
            for name, each in self.metadata["observations"].items()
        }
        names = ["action", *(each["next"] for each in self.metadata["states"].values())]
        names += ["is_finite"] * (self.metadata["format_version"] > 1)
        actions, *state = self.session.run(names, inputs | self.state)
        self.is_finite = state.pop() if "is_finite" in names else None
        self.state = dict(zip(self.state, state, strict=True))
        return actions


def episode_of(policy, env, seed, options=None):
    """Returns the observations and the policy's actions."""
    policy.reset()
    observation, steps, ends = env.reset(seed=seed, options=options)[0], [], []
    while not any(ends) and len(steps) < MAX_STEPS:
        steps.append((observation, policy(observation)))
        observation, _, *ends, _ = env.step(steps[-1][1][()])
    return steps


def shaken(tree, scale=1.0):
    """Returns the tree with noise on its floats, so that no bias is 0 and no scale is 1."""
    rng = np.random.default_rng(0)

    def shake(path, leaf):
        if leaf.dtype != np.float32 or "bound" in str(path):
            return leaf
        noise = scale * rng.standard_normal(leaf.shape, np.float32)
        if path[-1] == jax.tree_util.DictKey("w"):
            inputs = math.prod(leaf.shape[:-1]) if leaf.ndim == 4 else leaf.shape[-2]
            return leaf + noise / math.sqrt(inputs)
        return leaf + (abs(noise) if "std" in str(path) or "variance" in str(path) else noise / 20)

    return jax.tree_util.tree_map_with_path(shake, tree)


def released(name):
    """Returns the weights, the spec and the environment of a stored run."""
    config, checkpoint = open_run(RELEASED / name)
    env = make_raw_env(config.task)[0]
    env = acme_explore.Chained(env) if hasattr(env, "subtasks") else env
    return checkpoint.policy, load_task(config.task).spec, env


def untrained(source, **overrides):
    """Returns the same for a method's own networks, filled with noise without compiling `init`."""
    experiment = experiment_of(SUPPORT / source, **overrides)
    rule, make_observer = experiment.agent_spec.rule, experiment.agent_spec.episode_observer
    shapes = jax.eval_shape(rule.init, jax.random.key(0))
    state = shaken(jax.tree.map(lambda leaf: np.zeros(leaf.shape, leaf.dtype), shapes))
    weights = jax.tree.map(np.asarray, rule.weights(state))
    if make_observer:
        weights |= make_observer(ObserverContext(0, 100, None)).for_actors()
    env = make_raw_env(experiment.config.task)[0]
    return weights, experiment.task.spec, Noise(env.observation_space, env.action_space)


def mlp(*sizes, members=(), norm=False):
    row = (*members, 1) if members else ()
    weights = {}
    for index, (inputs, outputs) in enumerate(itertools.pairwise(sizes)):
        w, b = (
            np.zeros((*members, inputs, outputs), np.float32),
            np.zeros((*row, outputs), np.float32),
        )
        weights[f"layer_{index}"] = {"w": w, "b": b}
        if norm and index < len(sizes) - 2:
            weights[f"norm_{index}"] = {"scale": b + 1, "offset": b}
    return shaken(weights)


def spec_of(env, **settings):
    return read_spec(env, TaskSettings(env="noise", **settings))
