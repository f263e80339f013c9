"""What PPO's update costs, at the defaults and with HalfCheetah's sizes."""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.imitation.builder import ppo
from acme_explore.agents.imitation.config import PpoSettings
from acme_explore.agents.schedules import OnPolicySchedule
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.trainer import Trainer
from acme_explore.benchmarks import sbx
from acme_explore.benchmarks.learner import task_of
from acme_explore.benchmarks.measuring import Effort, compare, repeating
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.samplers import MAX_STEPS

_CHEETAH = TransitionLayout(17, 6)
_ROUNDS = 5


def against_stable_baselines(effort: Effort, python: str) -> dict[str, Any]:
    """Both make the epochs. Ours also works out values and advantages, and standardises."""
    settings = PpoSettings()
    agent_spec = ppo(settings, task_of(_CHEETAH))
    schedule = agent_spec.schedule
    assert isinstance(schedule, OnPolicySchedule)
    count, rollout_info = schedule.size, RolloutInfo.zeros(schedule.capacity, schedule.extras_size)
    rollout_info.starts_chunk[:: settings.num_steps] = True
    buffer = _CHEETAH.make_buffer(count)
    buffer.restore(np.random.default_rng(0).random((count, _CHEETAH.width), np.float32), count)
    inputs = Inputs(
        buffer.view, weights={ROLLOUT_INFO: rollout_info._asdict(), MAX_STEPS: np.int32(count)}
    )
    trainer = Trainer(
        [agent_spec.rule], learner_step(agent_spec, with_labelers=True), inputs, seed=0
    )
    untrained = trainer.save()

    def train() -> int:
        trainer.restore(untrained)  # Hundreds of rounds on the same rows would diverge.
        trainer.run(inputs, 0, _ROUNDS)
        return _ROUNDS

    work = dataclasses.asdict(settings) | _CHEETAH._asdict()
    with sbx.running(python, work, "ppo") as (other, versions):
        result = compare(repeating(train), other, effort)
    return result | {"unit": "rounds/s", "baseline_versions": versions}
