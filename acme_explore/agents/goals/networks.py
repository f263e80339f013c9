"""The MLP that the goal methods use for actors, critics and the success classifier."""

import haiku as hk

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.networks.mlp import Initializers, Mlp

_INITS = Initializers(
    hidden_weights=hk.initializers.Orthogonal(), output_weights=hk.initializers.Orthogonal(0.1)
)


def make_mlp(settings: GoalSettings, inputs: int, outputs: int) -> Mlp:
    """Returns an MLP with MEGA's initialisation: orthogonal, with a small output layer."""
    norm = settings.alg != "sac" if settings.layer_norm is None else settings.layer_norm
    return Mlp(
        inputs, settings.layers, outputs, layer_norm=norm, activation=settings.activ, inits=_INITS
    )
