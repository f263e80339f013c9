"""What SUNRISE's members cost together, and apart."""

from typing import Any

import numpy as np

from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.agents.sunrise.builder import build
from acme_explore.agents.sunrise.config import SunriseSettings
from acme_explore.agents.sunrise.masks import sample_mask
from acme_explore.agents.trainer import Trainer
from acme_explore.benchmarks.learner import advancing, task_of
from acme_explore.benchmarks.measuring import Contender, Effort, compare
from acme_explore.replay.buffer import TransitionLayout

_MEMBERS, _ROWS = 5, 20_000
_CHEETAH = TransitionLayout(17, 6)
SMALL = {"hidden_dims": (64, 64), "batch_size": 128}


def against_one_member(sizes: dict[str, Any], effort: Effort) -> dict[str, Any]:
    together, alone = (_stepping(SunriseSettings(num_ensemble=n, **sizes)) for n in (_MEMBERS, 1))
    result = compare(together, lambda seconds: alone(seconds) / _MEMBERS, effort)
    return result | {"unit": "steps/s"}


def _stepping(settings: SunriseSettings) -> Contender:
    agent_spec, rng = build(settings, task_of(_CHEETAH)), np.random.default_rng(0)
    layout = agent_spec.online.layout
    assert layout
    rows = rng.random((_ROWS, layout.width), np.float32)
    layout.extras(rows)[:] = [
        sample_mask(settings.num_ensemble, settings.ber_mean, rng) for _ in rows
    ]
    buffer = layout.make_buffer(_ROWS)
    buffer.restore(rows, _ROWS)
    inputs, step = Inputs(buffer.view), learner_step(agent_spec, with_labelers=True)
    return advancing(Trainer([agent_spec.rule], step, inputs, seed=0), inputs)
