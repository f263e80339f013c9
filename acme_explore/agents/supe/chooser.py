"""SAC as the chooser of skills, which it carries to the actors unchanged."""

from typing import NamedTuple

import jax

from acme_explore.agents.sac.update import Sac, SacState
from acme_explore.labelers.labeler import Model
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.scales import standardized_rows


class ChooserState(NamedTuple):
    sac: SacState
    skills: Params


class SkillChooser:
    """It reads observations as the skills do, through their `scales` if they have any."""

    name = Sac.name

    def __init__(self, sac: Sac, skills: Model) -> None:
        self._sac, self._skills = sac, skills

    def init(self, key: jax.Array) -> ChooserState:
        untrained = self._skills.weights(self._skills.init(key))
        return self.adopt(ChooserState(self._sac.init(key), {}), untrained)

    def adopt(self, state: ChooserState, weights: Params) -> ChooserState:
        return state._replace(skills={k: part for k, part in weights.items() if k != "encoder"})

    def update(
        self, state: ChooserState, batch: Batch, key: jax.Array
    ) -> tuple[ChooserState, Metrics]:
        if "scales" in state.skills:
            batch = standardized_rows(state.skills["scales"], batch)
        sac, metrics = self._sac.update(state.sac, batch, key)
        return state._replace(sac=sac), metrics

    def weights(self, state: ChooserState) -> Params:
        return {**self._sac.weights(state.sac), **state.skills}

    def critic_updates(self, state: ChooserState) -> jax.Array:
        return self._sac.critic_updates(state.sac)
