"""What an algorithm outside the package is made from. docs/own-algorithm.md has an example."""

from acme_explore.agents.core.acting import StochasticActorCore
from acme_explore.agents.core.method import Method
from acme_explore.agents.core.spec import (
    AgentSpec,
    ReplaySource,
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
    "ReplaySource",
    "RewardModel",
    "Rnd",
    "Sac",
    "SacSettings",
    "StochasticActorCore",
    "UniformSampler",
    "explore_method",
    "layout_of",
    "setting",
]
