"""What an algorithm outside the package is made from. docs/own-algorithm.md has an example."""

from acme_explore.agents.acting import Sampling
from acme_explore.agents.method import Method
from acme_explore.agents.recipe import Recipe, Stream
from acme_explore.config.settings import setting
from acme_explore.networks.critics import CriticEnsemble
from acme_explore.networks.mlp import Mlp
from acme_explore.networks.optimizing import Adam
from acme_explore.networks.policy import Policy
from acme_explore.replay.batch import Batch
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import Uniform

__all__ = [
    "Adam",
    "Batch",
    "CriticEnsemble",
    "Method",
    "Mlp",
    "Policy",
    "Recipe",
    "Sampling",
    "Stream",
    "Uniform",
    "layout_of",
    "setting",
]
