"""The preset of `fit`, which it uses where it is given no other: minutes on a laptop's CPU.

It is made by a function, since its periods follow `max_steps`.
"""

from collections.abc import Mapping
from typing import Any

from acme_explore.agents.registry import METHODS, find_method
from acme_explore.agents.sac.config import BaseSacSettings
from acme_explore.config.settings import AUTO
from acme_explore.runtime.configure import resolve

_MAX_STEPS = 50_000
_EVALUATIONS = 20
_START_TRAINING = 1000
_SMALL_SAC = {
    "hidden_dims": [64, 64],
    "rnd_features": 64,
    "num_qs": 2,
    "num_min_qs": 1,
    "utd_ratio": 2,
    "batch_size": 128,
    "learning_rate": 1e-3,
    "tau": 0.02,
    "init_temperature": 0.1,
}
# As in the point mazes' presets. At the paper's values, small networks' bonus vanishes early.
_BONUS = {"use_rnd_online": True, "coeff": 5.0, "rnd_learning_rate": 7e-5}


def default_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """Returns the values to which `overrides` apply, as a preset would hold them."""
    name = str(overrides.get("method", AUTO))
    names = METHODS if name == AUTO else [name]

    def preset(steps: int) -> dict[str, Any]:
        start = overrides.get("start_training", min(_START_TRAINING, steps // 5))
        period = max(steps // _EVALUATIONS, min(steps, 1000))
        return {
            "max_steps": _MAX_STEPS,
            "eval_every": period,
            "log_every": min(period, 500),
            "checkpoint_every": 5000,
            "by_method": {each: _for_cpu(each, start) for each in names},
        }

    return preset(resolve(preset(_MAX_STEPS), overrides).run.max_steps)


def _for_cpu(name: str, start_training: int) -> dict[str, Any]:
    """Returns the values for a method whose defaults are a paper's SAC, and else none."""
    method = find_method(name)
    if not issubclass(method.settings, BaseSacSettings):  # The others mean other things by them.
        return {}
    values = _SMALL_SAC | {"start_training": start_training, "labeler_start": start_training}
    values = {key: value for key, value in values.items() if key in method.keys - method.switches}
    return values | (_BONUS if name in ("explore", "explore_bco") else {})
