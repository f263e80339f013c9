"""Trains the controllers by imitating published experts with DAgger (Ross et al., 2011).

    python launch/experiments/distillation.py --experts FOLDER --out FOLDER

The ant's teacher is the policy that generated D4RL's AntMaze data (Fu et al., 2020), from
Asap7772/antmaze_gen. The hands' teachers are DAPG's (Rajeswaran, Kumar et al., 2018), from
aravindr93/hand_dapg. Both are under Apache-2.0. `docs/data.md` describes the teachers' files.
"""

import argparse
import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.config.settings import TaskSettings
from acme_explore.data.generate.controllers import Controller, wander_ant
from acme_explore.envs.task import make_raw_env
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.optimizers import Optimizer, TrainState
from acme_explore.utils.seeds import derive_seed

NAMES = ("ant", "door", "pen", "relocate")
_HIDDEN_DIMS = (64, 64)
_BATCH_SIZE = 256
_LEARNING_RATE = 3e-3
_MIN_STD = 1e-2  # Some inputs hardly vary, and standardizing them fully would amplify noise.
_ANT_EPISODE_STEPS = 200  # Short, so that few of the states show an ant on its back.
_HAND_EPISODE_STEPS = 100  # The teachers succeed by then.
_HAND_NOISE = (0.1, 0.3)

Policy = Callable[[np.ndarray], np.ndarray]
RunEpisode = Callable[[Policy, int], None]  # Takes a policy and the episode's seed.


class Budget(NamedTuple):
    """Each DAgger iteration collects `steps` states, then makes `updates` on all states so far."""

    iterations: int = 4
    steps: int = 10_000
    updates: int = 15_000


def distill(name: str, experts: Path, budget: Budget = Budget()) -> Controller:  # noqa: B008
    """Returns a trained controller. The teacher acts in the first iteration, then the student."""
    with np.load(experts / f"{name}.npz") as file:
        teacher = functools.partial(_ant_teacher if name == "ant" else _hand_teacher, dict(file))
    states: list[np.ndarray] = []
    policy: Policy = teacher

    def recording(inputs: np.ndarray) -> np.ndarray:
        states.append(inputs)
        return policy(inputs)

    with _episodes(name) as run_episode:
        for number in range(1, budget.iterations + 1):
            while len(states) < number * budget.steps:
                run_episode(recording, derive_seed(0, "distillation", len(states)))
            inputs = np.array(states, np.float32)
            policy = student = _fit(inputs, teacher(inputs), budget.updates)
            error = np.abs(student(inputs) - teacher(inputs)).mean()
            print(f"{name}, iteration {number}: mean absolute error {error:.3f}", flush=True)
    return student


def _dense(weights: Mapping[str, np.ndarray], name: str, x: np.ndarray) -> np.ndarray:
    return x @ weights[f"{name}_weight"].T + weights[f"{name}_bias"]


def _ant_teacher(weights: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    x = np.concatenate([inputs[..., :-2], 10 * inputs[..., -2:]], axis=-1)
    for name in "fc0", "fc1":
        x = np.maximum(_dense(weights, name, x), 0.0)
    return np.tanh(_dense(weights, "last_fc", x))


def _hand_teacher(weights: Mapping[str, np.ndarray], inputs: np.ndarray) -> np.ndarray:
    x = (inputs - weights["in_shift"]) / (weights["in_scale"] + 1e-8)
    for name in "fc0", "fc1":
        x = np.tanh(_dense(weights, name, x))
    return (_dense(weights, "fc2", x) * weights["out_scale"] + weights["out_shift"]).clip(-1.0, 1.0)


@contextlib.contextmanager
def _episodes(name: str) -> Iterator[RunEpisode]:
    env, _ = make_raw_env(TaskSettings("d4rl/antmaze-large" if name == "ant" else f"adroit/{name}"))

    def run_ant(policy: Policy, seed: int) -> None:
        wander_ant(env, policy, _ANT_EPISODE_STEPS, seed)

    def run_hand(policy: Policy, seed: int) -> None:
        rng = np.random.default_rng(seed)
        noise, (observation, _) = rng.uniform(*_HAND_NOISE), env.reset(seed=seed)
        for _ in range(_HAND_EPISODE_STEPS * (1 + seed % 2)):
            action = policy(observation)
            observation, *_ = env.step((action + rng.normal(0.0, noise, action.shape)).clip(-1, 1))

    with contextlib.closing(env):
        yield run_ant if name == "ant" else run_hand


def _fit(inputs: np.ndarray, actions: np.ndarray, updates: int) -> Controller:
    mean, std = inputs.mean(axis=0), np.maximum(inputs.std(axis=0), _MIN_STD)
    mlp = Mlp(inputs.shape[1], _HIDDEN_DIMS, actions.shape[1])
    optimizer = Optimizer(optax.adam(optax.cosine_decay_schedule(_LEARNING_RATE, updates)))

    @jax.jit
    def train(x: jax.Array, y: jax.Array, key: jax.Array) -> Params:
        def step(state: TrainState, key: jax.Array) -> tuple[TrainState, dict]:
            batch = jax.random.randint(key, (_BATCH_SIZE,), 0, len(x))
            return optimizer.step(
                state, lambda params: (_loss(mlp(params, x[batch]), y[batch]), {})
            )

        init_key, steps_key = jax.random.split(key)
        start = optimizer.init(mlp.init(init_key))
        return jax.lax.scan(step, start, jax.random.split(steps_key, updates))[0].params

    params = train((inputs - mean) / std, actions.astype(np.float32), jax.random.key(0))
    return Controller(mean, std, jax.tree.map(np.array, params))


def _loss(outputs: jax.Array, actions: jax.Array) -> jax.Array:
    """Returns the mean squared error of [B, A] outputs.

    An output beyond the bound that its target lies on has no error, since actions are clipped.
    """
    chex.assert_rank(actions, 2)
    chex.assert_equal_shape([outputs, actions])
    is_clipped_to_target = (jnp.abs(actions) == 1.0) & (outputs * actions > 1.0)
    return jnp.mean(jnp.where(is_clipped_to_target, 0.0, outputs - actions) ** 2)


def main() -> None:
    parser = argparse.ArgumentParser(description="Trains the controllers that generate prior data.")
    parser.add_argument("--experts", type=Path, required=True, help="the teachers' folder")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the controllers")
    parser.add_argument("--only", action="append", choices=NAMES, help="by default all")
    options = parser.parse_args()
    names = options.only or NAMES
    for path in (options.experts / f"{name}.npz" for name in names):
        if not path.is_file():
            parser.error(f"{path} is missing. Point --experts at the teachers' files.")
    if options.out.resolve() == options.experts.resolve():
        parser.error("The controllers would overwrite their teachers. Choose another --out.")
    options.out.mkdir(parents=True, exist_ok=True)
    for name in names:
        distill(name, options.experts).save(options.out / f"{name}.npz")


if __name__ == "__main__":
    main()
