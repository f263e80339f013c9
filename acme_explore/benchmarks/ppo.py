"""Benchmarks PPO's update, with the default settings and HalfCheetah's sizes."""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.core.schedules import OnPolicySchedule
from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.agents.imitation.builder import ppo
from acme_explore.agents.imitation.config import PpoSettings
from acme_explore.benchmarks import peers
from acme_explore.benchmarks.learner import task_of
from acme_explore.benchmarks.measuring import Timing, compare, repeated
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ROLLOUT_INFO, RolloutInfo
from acme_explore.replay.samplers import MAX_STEPS, Inputs

_CHEETAH = TransitionLayout(17, 6)
_ROLLOUTS = 5


def against_stable_baselines(timing: Timing, python: str) -> dict[str, Any]:
    """Both sides run PPO's epochs. Ours also computes values and advantages, and standardises."""
    settings = PpoSettings()
    agent_spec = ppo(settings, task_of(_CHEETAH))
    schedule = agent_spec.schedule
    assert isinstance(schedule, OnPolicySchedule)
    count = schedule.size
    rollout_info = RolloutInfo.zeros(schedule.capacity, schedule.extras_size)
    rollout_info.starts_chunk[:: settings.num_steps] = True
    buffer = _CHEETAH.make_buffer(count)
    buffer.restore(np.random.default_rng(0).random((count, _CHEETAH.width), np.float32), count)
    weights = {ROLLOUT_INFO: rollout_info._asdict(), MAX_STEPS: np.int32(count)}
    inputs = Inputs(buffer.view, weights=weights)
    step = learner_step(agent_spec, with_labelers=True)
    trainer = Trainer([agent_spec.rule], step, inputs, seed=0)
    untrained = trainer.save()

    def train() -> int:
        trainer.restore(untrained)  # Hundreds of updates on the same rollout would diverge.
        trainer.run(inputs, 0, _ROLLOUTS)
        return _ROLLOUTS

    work = dataclasses.asdict(settings) | _CHEETAH._asdict()
    with peers.running(peers.SBX, python, work, "ppo") as (baseline, versions):
        result = compare(repeated(train), baseline, timing)
    return result | {"unit": "rollouts/s", "baseline_versions": versions}
