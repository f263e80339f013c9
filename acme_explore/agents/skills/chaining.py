"""ViSkill's rule: first the skills, then the chain. A subgoal is worth what the next link gets."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.her import Episodes, SubgoalTransitions, sample_where
from acme_explore.agents.skills.learning import Skills, SkillsState, having_seen
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.agents.skills.stacks import member, stacked, with_member
from acme_explore.agents.skills.subgoals import AGENTS, SubgoalBatch, SubgoalState
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics, update_if
from acme_explore.replay.samplers import Buffers


class ViskillState(NamedTuple):
    skills: SkillsState
    choosers: SubgoalState
    is_chaining: jax.Array


class _Drawn(NamedTuple):
    """[links, iterations, B] records, and for each link whether there were any to draw."""

    records: SubgoalTransitions
    has_any: jax.Array


class Viskill:
    name = "policy"

    def __init__(self, settings: ViskillSettings, space: SkillSpace) -> None:
        self.skills, self._agent = (
            Skills(settings, space),
            AGENTS[settings.sc_agent](settings, space),
        )
        self._settings, self._space, self._links = settings, space, space.count - 1

    def init(self, key: jax.Array) -> ViskillState:
        skills_key, chain_key = jax.random.split(key)
        choosers = stacked(self._agent.init, chain_key, self._links)
        is_chaining = jnp.array(self._settings.chain_start == 0)
        return ViskillState(self.skills.init(skills_key), choosers, is_chaining)

    def load_pretrained(self, state: ViskillState, policies: Params) -> ViskillState:
        held = [policy.get("skills", {}) for policy in policies]
        lent, skills = [own[str(i)] for own in held for i in range(len(own))], state.skills.skills
        where = f"skills={','.join(self._settings.skill_runs)}"
        if len(lent) != self._space.count or not all(held):
            raise InputError(
                f"{where} holds {' + '.join(str(len(own)) for own in held)} skills, and the task "
                f"has {self._space.count} subtasks. Name runs of dex, ddpgbc, ddpg_her or viskill "
                "that hold one for each."
            )
        refusal = f"{where} has networks of other sizes. Use the same task and hidden_dims."
        for index, weights in enumerate(lent):
            own = self.skills.agent.load_pretrained(member(skills, index), weights, refusal)
            skills = with_member(skills, index, own)
        return state._replace(skills=state.skills._replace(skills=skills))

    def update(
        self, state: ViskillState, sources: Buffers, key: jax.Array
    ) -> tuple[ViskillState, Metrics]:
        settings, (skills_key, chain_key) = self._settings, jax.random.split(key)
        is_chaining = sources.step >= settings.chain_start
        skills, skill_metrics = update_if(
            settings.update_sl_agent | ~is_chaining,
            lambda own: self.skills.update(own, sources, skills_key, settings.update_sl_agent),
            state.skills,
        )
        # A whole task is as long as one of each subtask, so the chain takes one round in so many.
        choosers, chain_metrics = update_if(
            is_chaining & (sources.step // self.skills.round_steps % self._space.count == 0),
            lambda own: self._train_chain(own, skills, sources, chain_key),
            state.choosers,
        )
        return ViskillState(skills, choosers, is_chaining), skill_metrics | chain_metrics

    def weights(self, state: ViskillState) -> Params:
        weights, choosers = (
            self.skills.weights(state.skills),
            jax.tree.map(np.asarray, state.choosers),
        )
        own = {
            str(i): self._agent.inference_params(member(choosers, i)) for i in range(self._links)
        }
        return weights | {"chain": weights["chain"] | {"choosers": own, "is_on": state.is_chaining}}

    def critic_updates(self, state: ViskillState) -> jax.Array:
        return state.skills.updates + state.choosers.iterations.sum()

    def _train_chain(
        self, choosers: SubgoalState, skills: SkillsState, sources: Buffers, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        settings, agent = self._settings, self._agent
        all_key, successes_key, steps_key = jax.random.split(key, 3)
        drawn = self._draw(sources, all_key, successful=False)
        successes = self._draw(sources, successes_key, successful=True)
        if settings.normalize:
            seen = jax.vmap(having_seen)(choosers.moments, drawn.records.state[:, 0])
            keep = jax.vmap(lambda has_any, *m: jax.tree.map(lambda *x: jnp.where(has_any, *x), *m))
            choosers = choosers._replace(moments=keep(drawn.has_any, seen, choosers.moments))

        def iterate(choosers: SubgoalState, inputs: tuple) -> tuple[SubgoalState, Metrics]:
            link, iteration, key = inputs
            keys = jax.random.split(key, 4)

            def lesson(source: _Drawn, key: jax.Array) -> SubgoalBatch:
                records = member(source.records, (link, iteration))
                return self.lesson(choosers, skills, link, records, key)

            def learn(own: SubgoalState) -> tuple[SubgoalState, Metrics]:
                own, metrics = agent.learn(own, lesson(drawn, keys[0]), keys[1])
                if agent.reads_successes:
                    own = jax.lax.cond(
                        successes.has_any[link],
                        lambda: agent.learn_successes(own, lesson(successes, keys[2]), keys[3]),
                        lambda: own,
                    )
                return agent.end_iteration(own), metrics

            own, metrics = update_if(drawn.has_any[link], learn, member(choosers, link))
            return with_member(choosers, link, own), metrics

        places = np.indices((self._links, settings.sc_update_epoch))
        links, iterations = places.reshape(
            2, -1, order="C" if settings.sc_agent == "sac_sil" else "F"
        )
        inputs = links, iterations, jax.random.split(steps_key, len(links))
        choosers, metrics = jax.lax.scan(iterate, choosers, inputs)
        return choosers, jax.tree.map(jnp.mean, metrics)

    def lesson(
        self,
        choosers: SubgoalState,
        skills: SkillsState,
        link: Any,
        records: SubgoalTransitions,
        key: Any,
    ) -> SubgoalBatch:
        """No subtask but the last pays, so the target is the discounted value of the hand-over."""
        value = records.outcome
        if not self._settings.raw_env_reward:
            x = jnp.concatenate([records.next_state, records.final_goal], axis=-1)
            value = self.skills.agent.value(member(skills.skills, -1), x)
        if self._links > 1:
            following = member(choosers, jnp.minimum(link + 1, self._links - 1))
            x = self._agent.read(following, records.next_state)
            value = jnp.where(link + 1 < self._links, self._agent.value(following, x, key), value)
        x = self._agent.read(member(choosers, link), records.state)
        return SubgoalBatch(x, records.choice, self._settings.discount * value)

    def _draw(self, sources: Buffers, key: jax.Array, successful: bool) -> _Drawn:
        """Each record is equally likely, whether it is the agent's or a demonstration."""
        space, shape = self._space, (self._settings.sc_update_epoch, self._settings.batch_size)
        buffers = [Episodes(sources.online, space.online, space)]
        if self._settings.use_demo_buffer:
            buffers.append(Episodes(sources.prior, space.prior, space))

        def for_link(link: int) -> _Drawn:
            allowed = [buffer.has_records(link, successful) for buffer in buffers]
            slots = sample_where(jnp.concatenate(allowed), shape, jax.random.fold_in(key, link))
            records = buffers[0].records(link, slots)
            if len(buffers) > 1:
                is_own, shown = (
                    slots < len(allowed[0]),
                    buffers[1].records(link, slots - len(allowed[0])),
                )
                choose = jax.vmap(jax.vmap(jnp.where))
                records = jax.tree.map(lambda *both: choose(is_own, *both), records, shown)
            return _Drawn(records, jnp.concatenate(allowed).any())

        return jax.tree.map(lambda *parts: jnp.stack(parts), *map(for_link, range(self._links)))
