"""Averages the acting policy once rewards keep coming, so that a task that was solved stays so."""

import optax

from acme_explore.agents.auto.learning import VisitCounts, curiosity
from acme_explore.agents.interfaces import Labeler, Model
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.supe.learning import HighLevelSac, HighLevelState
from acme_explore.networks.mlp import Params


class AveragingSac(HighLevelSac):
    """SAC over skills, whose acting policy takes a second Polyak step of curiosity squared.

    While the agent explores, curiosity is 1 and the policy is the newest actor, since an average
    would return to places that are no longer new. After some ten rewarded steps the second step is
    under 0.01, and later only SAC's own `policy_tau` is left.
    """

    def __init__(self, sac: Sac, skills: Model, visits: VisitCounts) -> None:
        super().__init__(sac, skills)
        self.labeler: Labeler = visits

    def follow(self, state: HighLevelState, weights: Params) -> HighLevelState:
        sac, step = state.sac, curiosity(weights) ** 2
        average = optax.incremental_update(sac.actor.params, sac.average_actor, step)
        return state._replace(sac=sac._replace(average_actor=average))
