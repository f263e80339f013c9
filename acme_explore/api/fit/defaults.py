"""The settings that `fit` starts from without a preset or a file: minutes on a laptop's CPU."""

from collections.abc import Mapping
from typing import Any

from acme_explore.agents.registry import find_method
from acme_explore.agents.sac.config import BaseSacSettings
from acme_explore.runtime.configure import resolve

_MAX_STEPS = 50_000
_EVALUATIONS = 20
_SMALL_SAC = {
    "start_training": 1000,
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
    has_prior = overrides.get("prior") or overrides.get("from_run")
    name = str(overrides.get("method", "explore" if has_prior else "online"))
    method = find_method(name)
    open_keys = method.keys - method.switches
    if not issubclass(method.settings, BaseSacSettings):  # The others mean other things by them.
        open_keys = set()
    values = {"method": name, "max_steps": _MAX_STEPS}
    values |= {key: value for key, value in _SMALL_SAC.items() if key in open_keys}
    if name in ("explore", "explore_bco"):
        values |= _BONUS

    config = resolve(values, overrides)
    steps = config.run.max_steps
    period = max(steps // _EVALUATIONS, min(steps, 1000))
    values |= {"eval_every": period, "log_every": min(period, 500), "checkpoint_every": 5000}
    if "start_training" in open_keys:
        values["start_training"] = min(config.agent.start_training, steps // 5)
    if "labeler_start" in open_keys:
        values["labeler_start"] = overrides.get("start_training", values["start_training"])
    return values
