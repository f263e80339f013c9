"""Scout and the planner without one of their parts, for the studies scout-ablation and planner-ablation.

These parts have no setting, so each method changes a constant in its own process. They are for
`--launch single`, with launch/experiments on PYTHONPATH.
"""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.core.method import Method
from acme_explore.agents.registry import METHODS
from acme_explore.agents.scout import builder, prior_states, search


def _changed(name: str, owner: Any, **values: Any) -> Method:
    def build(settings: Any, task: Any) -> Any:
        for key, value in values.items():
            getattr(owner, key)  # A part that has been renamed must not pass for removed.
            setattr(owner, key, value)
        return METHODS[name].build(settings, task)

    return dataclasses.replace(METHODS[name], build=build)


no_agreement = _changed("scout", prior_states, _LEAST_AGREEMENT=1.0)
no_goals = _changed("scout", builder, _GOAL_SHARE=0.0)
no_patience = _changed("scout", builder, _CUT_SHARE=0.0)
no_reward_model = _changed("scout", search.Search, _predict=lambda *_: np.float32(0))
