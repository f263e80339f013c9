"""The preset of `fit`, which it uses where it is given no other: minutes on a laptop's CPU.

It is made by a function, since its periods follow `max_steps`.
"""

from collections.abc import Mapping
from typing import Any

from acme_explore.agents.auto.choices import START_TRAINING, for_cpu
from acme_explore.agents.registry import METHODS, find_method
from acme_explore.config.settings import AUTO
from acme_explore.runtime.configure import resolve

_MAX_STEPS = 50_000
_EVALUATIONS = 20


def default_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values to which `overrides` apply, as a preset would hold them."""
    name = str(overrides.get("method", AUTO))
    names = METHODS if name == AUTO else [name]

    def preset(steps: int) -> dict[str, Any]:
        start = overrides.get("start_training", min(START_TRAINING, steps // 5))
        period = max(steps // _EVALUATIONS, min(steps, 1000))
        return {
            "max_steps": find_method(name).options.get("max_steps", _MAX_STEPS),
            "eval_every": period,
            "log_every": min(period, 500),
            "checkpoint_every": 5000,
            "by_method": {each: for_cpu(each, start) for each in names},
        }

    return preset(resolve(preset(_MAX_STEPS), overrides).run.max_steps)
