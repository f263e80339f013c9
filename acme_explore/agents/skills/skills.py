"""The rule that trains a skill for each subtask. They take the rounds in turn."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.skills.drawing import Episodes, SkillRows, draw_where
from acme_explore.agents.skills.settings import SkillSettings
from acme_explore.agents.skills.skill import AGENTS, SkillState, having_seen
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.agents.skills.stacks import member, stacked, with_member
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizing import Metrics, if_due
from acme_explore.replay.samplers import Sources


class SkillsState(NamedTuple):
    skills: SkillState
    updates: jax.Array


class Skills:
    name = "policy"

    def __init__(self, settings: SkillSettings, space: SkillSpace) -> None:
        self.agent = AGENTS[settings.sl_agent](settings, space)
        self.round_steps = round(settings.workers * sum(space.lengths) / space.count)
        self._settings, self._space = settings, space

    def init(self, key: jax.Array) -> SkillsState:
        skills = stacked(self.agent.init, key, self._space.count)
        return SkillsState(skills, jnp.zeros((), jnp.int32))

    def update(
        self, state: SkillsState, sources: Sources, key: jax.Array, in_chains: Any = False
    ) -> tuple[SkillsState, Metrics]:
        """Does nothing until the skill whose turn it is has an episode of its own."""
        index = sources.step // self.round_steps % self._space.count
        online = Episodes(sources.online, self._space.online, self._space)
        allowed = online.has_rows(self._settings, index, in_chains)

        def train(state: SkillsState) -> tuple[SkillsState, Metrics]:
            own_key, shown_key = jax.random.split(key)
            skill, shown = member(state.skills, index), None
            own = self._draw(online, allowed, index, own_key)
            moments = skill.moments
            if self.agent.reads_demonstrations:
                prior = Episodes(sources.prior, self._space.prior, self._space)
                is_shown = prior.has_rows(self._settings, index, in_chains=True)
                shown = self._draw(prior, is_shown, index, shown_key)
                # The demonstrations count once, as many rows as they have.
                first = having_seen(moments, shown.x)._replace(rows=is_shown.sum(dtype=jnp.float32))
                moments = jax.tree.map(
                    lambda *m: jnp.where(skill.moments.rows < 1, *m), first, moments
                )
            newly = own.x.reshape(-1, own.x.shape[-1])[: self.round_steps]
            skill, metrics = jax.lax.scan(
                lambda skill, rows: self.agent.iterate(skill, *rows),
                skill._replace(moments=having_seen(moments, newly)),
                (own, shown),
            )
            updates = state.updates + self._settings.update_epoch
            state = SkillsState(with_member(state.skills, index, skill), updates)
            return state, jax.tree.map(jnp.mean, metrics)

        return if_due(allowed.any(), train, state)

    def weights(self, state: SkillsState) -> Params:
        space, skills = self._space, jax.tree.map(np.asarray, state.skills)
        own = {str(i): self.agent.portable(member(skills, i), i) for i in range(space.count)}
        if not space.chain or space.count == 1:
            return {"skills": own}
        positions = np.arange(space.choice_size)
        chain = {
            **{name: getattr(space, name) for name in ("progress", "state", "desired")},
            "starts": np.array(space.chain.starts),
            "is_free": np.array([~np.isin(positions, each.fixed) for each in space.chain.subtasks]),
            "bound": np.float32(space.chain.bound),
            "is_on": np.False_,
        }
        return {"skills": own, "chain": chain}

    def critic_updates(self, state: SkillsState) -> jax.Array:
        return state.updates

    def _draw(self, episodes: Episodes, allowed: jax.Array, index: Any, key: Any) -> SkillRows:
        slots_key, goals_key = jax.random.split(key)
        shape = self._settings.update_epoch, self._settings.batch_size
        slots = draw_where(allowed, shape, slots_key)
        return episodes.skill_rows(self._settings, index, slots, goals_key)
