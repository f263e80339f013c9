"""Benchmarks a SUNRISE ensemble against training its members one after another."""

from typing import Any

import numpy as np

from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.agents.sunrise.builder import build
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import sample_mask
from acme_explore.benchmarks.learner import task_of, trainer_workload
from acme_explore.benchmarks.measuring import Timing, Workload, compare
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import Inputs

_MEMBERS, _TRANSITIONS = 5, 20_000
_CHEETAH = TransitionLayout(17, 6)
SMALL = {"hidden_dims": (64, 64), "batch_size": 128}


def against_one_member(sizes: dict[str, Any], timing: Timing) -> dict[str, Any]:
    ensemble, single = (_workload(SunriseSettings(num_ensemble=n, **sizes)) for n in (_MEMBERS, 1))
    result = compare(ensemble, lambda seconds: single(seconds) / _MEMBERS, timing)
    return result | {"unit": "steps/s"}


def _workload(settings: SunriseSettings) -> Workload:
    agent_spec, rng = build(settings, task_of(_CHEETAH)), np.random.default_rng(0)
    layout = agent_spec.online.layout
    assert layout
    transitions = rng.random((_TRANSITIONS, layout.width), np.float32)
    masks = [sample_mask(settings.num_ensemble, settings.ber_mean, rng) for _ in transitions]
    layout.extras(transitions)[:] = masks
    buffer = layout.make_buffer(_TRANSITIONS)
    buffer.restore(transitions, _TRANSITIONS)
    inputs, step = Inputs(buffer.view), learner_step(agent_spec, with_labelers=True)
    return trainer_workload(Trainer([agent_spec.rule], step, inputs, seed=0), inputs)
