"""Benchmarks the learner alone, on random data. This needs only JAX, Haiku, Optax and NumPy."""

import dataclasses
import functools
import itertools
import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.multi_seed import MultiSeedExecutor
from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.agents.explore.builder import build
from acme_explore.agents.explore.config import ExploreSettings
from acme_explore.benchmarks import peers
from acme_explore.benchmarks.measuring import Timing, Workload, compare, repeated
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import Task
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.samplers import Inputs
from acme_explore.specs.task_spec import TaskSpec

_TRANSITIONS = 100_000
_SEEDS = 8
_CHUNK_STEPS = 64


class Setup(NamedTuple):
    """The sizes, settings and matmul precision of a learner to be measured."""

    layout: TransitionLayout
    settings: ExploreSettings
    precision: str | None = None

    def changed(self, **settings: Any) -> "Setup":
        return self._replace(settings=dataclasses.replace(self.settings, **settings))

    def as_explore(self) -> "Setup":
        """Adds the prior data and both labelers, as in the paper's ant mazes."""
        return self.changed(offline_ratio=0.5, use_rnd_offline=True, num_min_qs=1)


PAPER = Setup(TransitionLayout(29, 8), ExploreSettings(start_training=0, offline_ratio=0))
SMALL = Setup(TransitionLayout(4, 2), PAPER.settings).changed(
    num_qs=2, hidden_dims=(64, 64), utd_ratio=4, batch_size=128
)


def learner_workload(
    setup: Setup,
    transitions: int = _TRANSITIONS,
    *,
    with_labelers: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> Workload:
    """Returns a workload that samples and trains like a run's learner, in environment steps."""
    return trainer_workload(*_learner(setup, transitions, with_labelers), clock)


def trainer_workload(
    trainer: Trainer, inputs: Inputs, clock: Callable[[], float] = time.perf_counter
) -> Workload:
    """Returns a workload that advances `trainer`, and counts environment steps."""
    done = 0

    def advance() -> int:
        nonlocal done
        before, done = done, trainer.advance(inputs, done, done + 10**6)
        return done - before

    advance()  # The trainer sizes its later calls by the duration of this one.
    return repeated(advance, clock)


def task_of(layout: TransitionLayout) -> Task:
    """Returns a task with the layout's sizes and no environment."""
    actions = layout.action_size
    spec = TaskSpec(layout.observation_size, None, (actions,), (-1.0,) * actions, (1.0,) * actions)
    return Task(TaskSettings(), spec)


def _learner(
    setup: Setup,
    transitions: int,
    with_labelers: bool,
    seed: int = 0,
    multi_seed: MultiSeedExecutor | None = None,
) -> tuple[Trainer, Inputs]:
    layout, agent_spec = setup.layout, build(setup.settings, task_of(setup.layout))
    buffer = ReplayBuffer(layout, transitions)
    packed = np.random.default_rng(seed).random((transitions, layout.width), np.float32)
    buffer.restore(packed, transitions)
    inputs = Inputs(buffer.view, buffer.view if agent_spec.prior else None)
    models = [agent_spec.rule, *(agent_spec.labelers if with_labelers else ())]
    step = learner_step(agent_spec, with_labelers=with_labelers)
    return Trainer(models, step, inputs, seed, setup.precision, multi_seed), inputs


def against_one_seed(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Compares seeds in one program with one seed. Each advances by chunks, as in a run."""
    multi_seed = MultiSeedExecutor(_SEEDS)
    learners = [_learner(setup, _TRANSITIONS, True, seed, multi_seed) for seed in range(_SEEDS)]

    def train_chunk(trainer: Trainer, inputs: Inputs) -> int:
        done = 0
        while done < _CHUNK_STEPS:
            done = trainer.advance(inputs, done, _CHUNK_STEPS)
        return done

    seeds = [functools.partial(train_chunk, *learner) for learner in learners]
    alone = functools.partial(train_chunk, *_learner(setup, _TRANSITIONS, True))
    result = compare(repeated(lambda: sum(multi_seed.run(seeds))), repeated(alone), timing)
    return result | {"unit": "steps/s"}


def against_sbx(setup: Setup, timing: Timing, python: str) -> dict[str, Any]:
    """Compares SAC with SBX's.

    Both sides take the target from all critics, with the entropy term, and update the actor once a
    step.
    """
    setup = setup.changed(num_min_qs=setup.settings.num_qs, backup_entropy=True)
    work = {**setup.layout._asdict(), **dataclasses.asdict(setup.settings), "rows": _TRANSITIONS}
    with peers.running(peers.SBX, python, work, "sbx") as (baseline, versions):
        result = compare(learner_workload(setup), baseline, timing)
    return result | {"unit": "steps/s", "baseline_versions": versions}


def against_matmul(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Compares the useful FLOP/s of an ExPLORe step with the FLOP/s of a large matrix product."""
    setup = setup.as_explore()
    steps, gigaflop = learner_workload(setup), useful_flop(setup) / 1e9
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix, multiply = jax.random.normal(jax.random.key(0), (side, side)), jax.jit(jnp.matmul)

    def matmul() -> float:
        multiply(matrix, matrix).block_until_ready()
        return 2 * side**3 / 1e9

    result = compare(lambda seconds: gigaflop * steps(seconds), repeated(matmul), timing)
    return result | {"unit": "GFLOP/s", "steps_per_second": result["ours"] / gigaflop}


def against_less_replay(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Compares the learner on a large replay buffer with one on a tenth of that size."""
    large, small = learner_workload(setup, 10 * _TRANSITIONS), learner_workload(setup)
    return compare(large, small, timing) | {"unit": "steps/s"}


def useful_flop(setup: Setup) -> int:
    """Returns the FLOP of only those matrix products that one ExPLORe step needs."""
    settings, (observation, action) = setup.settings, setup.layout

    def passes(inputs: int, outputs: int) -> tuple[int, int]:
        """Returns the FLOP per transition of a forward pass, and of one with weight gradients."""
        sizes = inputs, *settings.hidden_dims, outputs
        layers = [2 * math.prod(pair) for pair in itertools.pairwise(sizes)]
        return sum(layers), 3 * sum(layers) - layers[0]

    value, value_trained = passes(observation + action, 1)  # Critics and reward model alike.
    policy, policy_trained = passes(observation, 2 * action)
    novelty, novelty_trained = passes(observation + action, settings.rnd_features)
    sampled = settings.utd_ratio * settings.batch_size
    sampled_prior = settings.utd_ratio * settings.prior_batch_size
    critics = sampled * (policy + settings.num_min_qs * value + settings.num_qs * value_trained)
    actor = settings.batch_size * (policy_trained + 2 * settings.num_qs * value)
    labels = sampled_prior * 2 * (value + novelty)
    return critics + actor + labels + sampled * 2 * value_trained + novelty + novelty_trained
