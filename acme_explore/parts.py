"""What an algorithm outside the package is made from. docs/own-algorithm.md has an example."""

from typing import Any

from acme_explore.agents.core.acting import ActorCore, StochasticActorCore
from acme_explore.agents.core.method import Method
from acme_explore.agents.core.schedules import OfflineSchedule, OffPolicySchedule
from acme_explore.agents.core.spec import (
    AgentSpec,
    PretrainStage,
    PriorSpec,
    ReplaySource,
    UpdateRule,
)
from acme_explore.agents.explore.custom import explore_method
from acme_explore.agents.explore.learning import RewardModel, Rnd
from acme_explore.agents.sac.config import SacSettings
from acme_explore.agents.sac.learning import Sac
from acme_explore.config.settings import setting
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.mlp import Mlp
from acme_explore.networks.optimizers import Adam, Optimizer
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import LatestSampler, UniformSampler

__all__ = [
    "Adam",
    "AgentSpec",
    "Batch",
    "CriticEnsemble",
    "LatestSampler",
    "Method",
    "Mlp",
    "Optimizer",
    "Policy",
    "Recipe",
    "ReplaySource",
    "RewardModel",
    "Rnd",
    "Sac",
    "SacSettings",
    "Sampling",
    "StochasticActorCore",
    "Stream",
    "Uniform",
    "UniformSampler",
    "explore_method",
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

    def __init__(
        self,
        rule: UpdateRule,
        acting: ActorCore,
        start_training: int,
        online: ReplaySource,
        prior: ReplaySource | None = None,
        stages: tuple[PretrainStage, ...] = (),
        **fields: Any,
    ) -> None:
        needs = {new: fields.pop(old) for old, new in _PRIOR_SPEC_FIELDS.items() if old in fields}
        if needs:
            fields["prior_spec"] = PriorSpec(**needs)
        if "update_every" in fields:
            fields["schedule"] = OffPolicySchedule(fields.pop("update_every"))
        if fields.pop("is_offline", False):
            fields["schedule"] = OfflineSchedule()
        renamed = {_RENAMED_FIELDS.get(key, key): value for key, value in fields.items()}
        super().__init__(rule, acting, start_training, online, prior, stages, **renamed)
