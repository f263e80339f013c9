"""Scout and the planner without one of their parts, for the studies that are named ablation.

These parts have no setting, so each method changes a constant in its own process. They are for
`--launch single`, with launch/experiments on PYTHONPATH.
"""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.core.method import Method
from acme_explore.agents.planner import graph, learning
from acme_explore.agents.planner import search as routes
from acme_explore.agents.registry import METHODS
from acme_explore.agents.scout import builder, prior_states, search
from acme_explore.agents.scout import learning as update
from acme_explore.networks import numpy_route


def _changed(name: str, owner: Any, **values: Any) -> Method:
    def build(settings: Any, task: Any) -> Any:
        for key, value in values.items():
            getattr(owner, key)  # A part that has been renamed must not pass for removed.
            setattr(owner, key, value)
        return METHODS[name].build(settings, task)

    return dataclasses.replace(METHODS[name], build=build)


no_agreement = _changed("scout", prior_states, _LEAST_AGREEMENT=1.0)
no_deviation = _changed("scout", update, deviation=lambda action, *_: action)
no_fading = _changed("scout", search, _FADING=1.0)
no_joint_noise = _changed("scout", update, _JOINT_NOISE=1.0)
no_goals = _changed("scout", builder, _GOAL_SHARE=0.0)
no_patience = _changed("scout", builder, _CUT_SHARE=0.0)
no_reward_model = _changed("scout", search.Search, _predict=lambda *_: np.float32(0))

no_edge_costs = _changed("planner", graph.Traffic, _dearness=lambda self: np.ones(len(self.nodes)))
no_optimism = _changed("planner", routes, _FOUND=0.0)
no_own_steps = _changed("planner", learning, _OWN_BATCH=0)
no_detours = _changed("planner", numpy_route, STUCK=0.0)
no_care = _changed("planner", routes, _CAREFUL_EFFORT=1.0)
no_walls = _changed("planner", graph, _WALL_COST=0.0, _WALL_SHARE=1.0)
