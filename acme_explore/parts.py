"""What an algorithm outside the package is made from. docs/own-algorithm.md has an example."""

from typing import Any

from acme_explore.agents.acting import StochasticActorCore
from acme_explore.agents.method import Method
from acme_explore.agents.schedules import OfflineSchedule, OffPolicySchedule
from acme_explore.agents.spec import AgentSpec, PriorSpec, ReplaySource
from acme_explore.config.settings import setting
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.mlp import Mlp
from acme_explore.networks.optimizers import Adam
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import UniformSampler

__all__ = [
    "Adam",
    "AgentSpec",
    "Batch",
    "CriticEnsemble",
    "Method",
    "Mlp",
    "Policy",
    "Recipe",
    "ReplaySource",
    "Sampling",
    "StochasticActorCore",
    "Stream",
    "Uniform",
    "UniformSampler",
    "layout_of",
    "setting",
]

# The names of release 0.1.0, which keep working.
Sampling, Stream, Uniform = StochasticActorCore, ReplaySource, UniformSampler

_RENAMED_FIELDS = {
    "is_discrete": "supports_discrete",
    "helpers": "auxiliary_models",
    "observer": "episode_observer",
    "with_own_goals": "eval_wrapper",
}
_PRIOR_SPEC_FIELDS = {
    "demonstrations": "episode_layout",
    "reads_prior_actions": "reads_actions",
    "unread_entries": "unread_entries",
    "min_prior_rows": "min_transitions",
}


class Recipe(AgentSpec):
    """`AgentSpec` under its name in release 0.1.0. It also takes that release's keywords."""

    def __init__(self, *args: Any, **fields: Any) -> None:
        if prior := {
            new: fields.pop(old) for old, new in _PRIOR_SPEC_FIELDS.items() if old in fields
        }:
            fields["prior_spec"] = PriorSpec(**prior)
        if "update_every" in fields:
            fields["schedule"] = OffPolicySchedule(fields.pop("update_every"))
        if fields.pop("is_offline", False):
            fields["schedule"] = OfflineSchedule()
        super().__init__(*args, **{_RENAMED_FIELDS.get(k, k): v for k, v in fields.items()})
