"""The learner alone, on random rows. This needs only JAX, Haiku, Optax and NumPy."""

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

from acme_explore.agents.explore.builder import build
from acme_explore.agents.explore.config import ExploreSettings
from acme_explore.agents.multi_seed import MultiSeedExecutor
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.benchmarks import sbx
from acme_explore.benchmarks.measuring import Contender, Effort, compare, repeating
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.spec import TaskSpec
from acme_explore.envs.task import Task
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout

_ROWS = 100_000
_SEEDS = 8
_CHUNK_STEPS = 64


class Size(NamedTuple):
    layout: TransitionLayout
    settings: ExploreSettings
    precision: str | None = None

    def changed(self, **settings: Any) -> "Size":
        return self._replace(settings=dataclasses.replace(self.settings, **settings))


PAPER = Size(TransitionLayout(29, 8), ExploreSettings(start_training=0, offline_ratio=0))
SMALL = Size(TransitionLayout(4, 2), PAPER.settings).changed(
    num_qs=2, hidden_dims=(64, 64), utd_ratio=4, batch_size=128
)


def stepping(
    size: Size,
    rows: int = _ROWS,
    *,
    with_labelers: bool = True,
    clock: Callable[[], float] = time.perf_counter,
) -> Contender:
    """Trains as a run's learner does, sampling included. Its rate is in environment steps."""
    return advancing(*_learner(size, rows, with_labelers), clock)


def advancing(
    trainer: Trainer, inputs: Inputs, clock: Callable[[], float] = time.perf_counter
) -> Contender:
    done = 0

    def advance() -> int:
        nonlocal done
        before, done = done, trainer.advance(inputs, done, done + 10**6)
        return done - before

    advance()  # The next call knows the pace.
    return repeating(advance, clock)


def task_of(layout: TransitionLayout) -> Task:
    actions = layout.action_size
    spec = TaskSpec(layout.observation_size, None, (actions,), (-1.0,) * actions, (1.0,) * actions)
    return Task(TaskSettings(), spec)


def _learner(
    size: Size,
    rows: int,
    with_labelers: bool,
    seed: int = 0,
    multi_seed: MultiSeedExecutor | None = None,
) -> tuple[Trainer, Inputs]:
    layout, agent_spec = size.layout, build(size.settings, task_of(size.layout))
    buffer = ReplayBuffer(layout, rows)
    buffer.restore(np.random.default_rng(seed).random((rows, layout.width), np.float32), rows)
    inputs = Inputs(buffer.view, buffer.view if agent_spec.prior else None)
    models = [agent_spec.rule, *(agent_spec.labelers if with_labelers else ())]
    step = learner_step(agent_spec, with_labelers=with_labelers)
    return Trainer(models, step, inputs, seed, size.precision, multi_seed), inputs


def against_one_seed(size: Size, effort: Effort) -> dict[str, Any]:
    """Each seed advances by a chunk at a time, as in a run."""
    multi_seed = MultiSeedExecutor(_SEEDS)
    learners = [_learner(size, _ROWS, True, seed, multi_seed) for seed in range(_SEEDS)]

    def chunk(trainer: Trainer, inputs: Inputs) -> int:
        done = 0
        while done < _CHUNK_STEPS:
            done = trainer.advance(inputs, done, _CHUNK_STEPS)
        return done

    members = [functools.partial(chunk, *learner) for learner in learners]
    alone = functools.partial(chunk, *_learner(size, _ROWS, True))
    result = compare(repeating(lambda: sum(multi_seed.run(members))), repeating(alone), effort)
    return result | {"unit": "steps/s"}


def against_sbx(size: Size, effort: Effort, python: str) -> dict[str, Any]:
    """Both take the target from all critics, with its entropy term, and step the actor once."""
    size = size.changed(num_min_qs=size.settings.num_qs, backup_entropy=True)
    work = {**size.layout._asdict(), **dataclasses.asdict(size.settings), "rows": _ROWS}
    with sbx.running(python, work) as (baseline, versions):
        result = compare(stepping(size), baseline, effort)
    return result | {"unit": "steps/s", "baseline_versions": versions}


def against_matmul(size: Size, effort: Effort) -> dict[str, Any]:
    size = size.changed(offline_ratio=0.5, use_rnd_offline=True, num_min_qs=1)
    steps, gigaflop = stepping(size), useful_flop(size) / 1e9
    side = 2048 if jax.default_backend() == "cpu" else 8192
    matrix, multiply = jax.random.normal(jax.random.key(0), (side, side)), jax.jit(jnp.matmul)

    def matmul() -> float:
        multiply(matrix, matrix).block_until_ready()
        return 2 * side**3 / 1e9

    result = compare(lambda seconds: gigaflop * steps(seconds), repeating(matmul), effort)
    return result | {"unit": "GFLOP/s", "steps_per_second": result["ours"] / gigaflop}


def against_less_replay(size: Size, effort: Effort) -> dict[str, Any]:
    return compare(stepping(size, 10 * _ROWS), stepping(size), effort) | {"unit": "steps/s"}


def useful_flop(size: Size) -> int:
    """Counts the matrix products that one ExPLORe step cannot do without, and nothing else."""
    settings, (observation, action) = size.settings, size.layout

    def passes(inputs: int, outputs: int) -> tuple[int, int]:
        """Returns the FLOP for one row: forward, and with the weights' gradients too."""
        sizes = inputs, *settings.hidden_dims, outputs
        layers = [2 * math.prod(pair) for pair in itertools.pairwise(sizes)]
        return sum(layers), 3 * sum(layers) - layers[0]

    value, value_trained = passes(observation + action, 1)  # Critics and reward model alike.
    policy, policy_trained = passes(observation, 2 * action)
    novelty, novelty_trained = passes(observation + action, settings.rnd_features)
    rows, prior_batch_size = (
        settings.utd_ratio * n for n in (settings.batch_size, settings.prior_batch_size)
    )
    critics = rows * (policy + settings.num_min_qs * value + settings.num_qs * value_trained)
    actor = settings.batch_size * (policy_trained + 2 * settings.num_qs * value)
    labels = prior_batch_size * 2 * (value + novelty)
    return critics + actor + labels + rows * 2 * value_trained + novelty + novelty_trained
