"""What PPO's update costs, at the defaults and with HalfCheetah's sizes."""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.imitation.recipe import ppo
from acme_explore.agents.imitation.settings import PpoSettings
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.benchmarks import sbx
from acme_explore.benchmarks.learner import task_of
from acme_explore.benchmarks.measuring import Effort, compare, repeating
from acme_explore.replay.ring import RowLayout
from acme_explore.replay.rounds import MARKS
from acme_explore.replay.samplers import MAX_STEPS

_CHEETAH = RowLayout(17, 6)
_ROUNDS = 5


def against_stable_baselines(effort: Effort, python: str) -> dict[str, Any]:
    """Both make the epochs. Ours also works out values and advantages, and standardises."""
    settings = PpoSettings()
    recipe = ppo(settings, task_of(_CHEETAH))
    assert recipe.rounds
    count, marks = recipe.rounds.rows, recipe.rounds.blank_marks()
    marks.starts_chunk[:: settings.num_steps] = True
    ring = _CHEETAH.make_ring(count)
    ring.restore(np.random.default_rng(0).random((count, _CHEETAH.width), np.float32), count)
    inputs = Inputs(ring.rows, weights={MARKS: marks._asdict(), MAX_STEPS: np.int32(count)})
    trainer = Trainer([recipe.rule], learner_step(recipe, with_labelers=True), inputs, seed=0)
    untrained = trainer.save()

    def train() -> int:
        trainer.restore(untrained)  # Hundreds of rounds on the same rows would diverge.
        trainer.run(inputs, 0, _ROUNDS)
        return _ROUNDS

    work = dataclasses.asdict(settings) | _CHEETAH._asdict()
    with sbx.running(python, work, "ppo") as (other, versions):
        result = compare(repeating(train), other, effort)
    return result | {"unit": "rounds/s", "baseline_versions": versions}
