"""ViSkill's update rule (Huang et al., 2023), which learns the skills and then their subgoals."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.skills.config import ViskillSettings
from acme_explore.agents.skills.her import Episodes, SubgoalTransitions, sample_where
from acme_explore.agents.skills.learning import Skills, SkillsState
from acme_explore.agents.skills.networks import member, stacked, updated_moments, with_member
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.agents.skills.subgoals import SUBGOAL_LEARNERS, SubgoalBatch, SubgoalState
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics, update_if
from acme_explore.replay.samplers import Buffers


class ViskillState(NamedTuple):
    """`choosers` holds the subgoal learners' states, stacked over all subtasks but the last."""

    skills: SkillsState
    choosers: SubgoalState
    is_chaining: jax.Array


class _Samples(NamedTuple):
    """[subtasks, iterations, B] transitions, and whether each subtask had any to sample."""

    transitions: SubgoalTransitions
    has_any: jax.Array


class Viskill:
    """Trains the skills until step `chain_start`, and the subgoal learners from then on.

    Every subtask has a subgoal learner except the last, whose goal is the task's own. With
    `update_sl_agent`, the skills also go on learning in the second stage.
    """

    name = "policy"

    def __init__(self, settings: ViskillSettings, space: SkillSpace) -> None:
        self.skills = Skills(settings, space)
        self._learner = SUBGOAL_LEARNERS[settings.sc_agent](settings, space)
        self._settings, self._space, self._num_learners = settings, space, space.count - 1

    def init(self, key: jax.Array) -> ViskillState:
        skills_key, chain_key = jax.random.split(key)
        learners = stacked(self._learner.init, chain_key, self._num_learners)
        is_chaining = jnp.array(self._settings.chain_start == 0)
        return ViskillState(self.skills.init(skills_key), learners, is_chaining)

    def load_pretrained(self, state: ViskillState, policies: Params) -> ViskillState:
        """Returns the state with the skills of earlier runs, whose policies hold them in order."""
        by_run = [policy.get("skills", {}) for policy in policies]
        pretrained = [run[str(i)] for run in by_run for i in range(len(run))]
        where = f"skills={','.join(self._settings.skill_runs)}"
        if len(pretrained) != self._space.count or not all(by_run):
            raise InputError(
                f"{where} holds {' + '.join(str(len(run)) for run in by_run)} skills, and the task "
                f"has {self._space.count} subtasks. Name runs of dex, ddpgbc, ddpg_her or viskill "
                "that hold one for each."
            )
        refusal = f"{where} has networks of other sizes. Use the same task and hidden_dims."
        skills = state.skills.skills
        for index, weights in enumerate(pretrained):
            skill = self.skills.agent.load_pretrained(member(skills, index), weights, refusal)
            skills = with_member(skills, index, skill)
        return state._replace(skills=state.skills._replace(skills=skills))

    def update(
        self, state: ViskillState, buffers: Buffers, key: jax.Array
    ) -> tuple[ViskillState, Metrics]:
        settings = self._settings
        skills_key, chain_key = jax.random.split(key)
        is_chaining = buffers.step >= settings.chain_start
        skills, skill_metrics = update_if(
            settings.update_sl_agent | ~is_chaining,
            lambda old: self.skills.update(old, buffers, skills_key, settings.update_sl_agent),
            state.skills,
        )
        # A whole task is `count` average subtasks long, so the chain trains every `count` cycles.
        learners, chain_metrics = update_if(
            is_chaining & (buffers.step // self.skills.cycle_steps % self._space.count == 0),
            lambda old: self._train_chain(old, skills, buffers, chain_key),
            state.choosers,
        )
        return ViskillState(skills, learners, is_chaining), skill_metrics | chain_metrics

    def weights(self, state: ViskillState) -> Params:
        weights = self.skills.weights(state.skills)
        learners = jax.tree.map(np.asarray, state.choosers)
        policies = {
            str(i): self._learner.inference_params(member(learners, i))
            for i in range(self._num_learners)
        }
        chain = weights["chain"] | {"choosers": policies, "is_on": state.is_chaining}
        return weights | {"chain": chain}

    def critic_updates(self, state: ViskillState) -> jax.Array:
        return state.skills.updates + state.choosers.iterations.sum()

    def subgoal_batch(
        self,
        learners: SubgoalState,
        skills: SkillsState,
        subtask: Any,
        transitions: SubgoalTransitions,
        key: jax.Array,
    ) -> SubgoalBatch:
        """Returns the batch of subtask i, with the value-informed target gamma V_{i+1}(s_{i+1}).

        The target has no reward term, since only the last subtask is rewarded. V_{i+1} is the next
        subgoal learner's value. Before the last subtask it is the task's outcome, or without
        `raw_env_reward` the last skill's value.
        """
        learner, count = self._learner, self._num_learners
        value = transitions.outcome
        if not self._settings.raw_env_reward:
            x = jnp.concatenate([transitions.next_state, transitions.final_goal], axis=-1)
            value = self.skills.agent.value(member(skills.skills, -1), x)
        if count > 1:
            following = member(learners, jnp.minimum(subtask + 1, count - 1))
            x = learner.preprocess(following, transitions.next_state)
            value = jnp.where(subtask + 1 < count, learner.value(following, x, key), value)
        x = learner.preprocess(member(learners, subtask), transitions.state)
        return SubgoalBatch(x, transitions.subgoal, self._settings.discount * value)

    def _train_chain(
        self, learners: SubgoalState, skills: SkillsState, buffers: Buffers, key: jax.Array
    ) -> tuple[SubgoalState, Metrics]:
        """Makes `sc_update_epoch` iterations of each subgoal learner that has transitions."""
        settings, learner = self._settings, self._learner
        all_key, successes_key, steps_key = jax.random.split(key, 3)
        samples = self._sample(buffers, all_key, successful=False)
        successes = self._sample(buffers, successes_key, successful=True)
        if settings.normalize:
            moments = jax.vmap(updated_moments)(learners.moments, samples.transitions.state[:, 0])
            moments = jax.vmap(_select)(samples.has_any, moments, learners.moments)
            learners = learners._replace(moments=moments)

        def iterate(learners: SubgoalState, inputs: tuple) -> tuple[SubgoalState, Metrics]:
            subtask, iteration, key = inputs
            keys = jax.random.split(key, 4)

            def batch(source: _Samples, key: jax.Array) -> SubgoalBatch:
                transitions = member(source.transitions, (subtask, iteration))
                return self.subgoal_batch(learners, skills, subtask, transitions, key)

            def learn(state: SubgoalState) -> tuple[SubgoalState, Metrics]:
                state, metrics = learner.learn(state, batch(samples, keys[0]), keys[1])
                if learner.reads_successes:
                    state = jax.lax.cond(
                        successes.has_any[subtask],
                        lambda: learner.learn_successes(state, batch(successes, keys[2]), keys[3]),
                        lambda: state,
                    )
                return learner.end_iteration(state), metrics

            state, metrics = update_if(samples.has_any[subtask], learn, member(learners, subtask))
            return with_member(learners, subtask, state), metrics

        # As in ViSkill's code, the subtasks are the outer loop for `sac_sil`, and else the inner.
        grid = np.indices((self._num_learners, settings.sc_update_epoch))
        is_outer = settings.sc_agent == "sac_sil"
        subtasks, iterations = grid.reshape(2, -1, order="C" if is_outer else "F")
        inputs = subtasks, iterations, jax.random.split(steps_key, len(subtasks))
        learners, metrics = jax.lax.scan(iterate, learners, inputs)
        return learners, jax.tree.map(jnp.mean, metrics)

    def _sample(self, buffers: Buffers, key: jax.Array, successful: bool) -> _Samples:
        """Samples uniformly from the agent's transitions and the demonstrations together."""
        space, shape = self._space, (self._settings.sc_update_epoch, self._settings.batch_size)
        sources = [Episodes(buffers.online, space.online, space)]
        if self._settings.use_demo_buffer:
            sources.append(Episodes(buffers.prior, space.prior, space))

        def for_subtask(index: int) -> _Samples:
            allowed = [source.subgoal_mask(index, successful) for source in sources]
            slots = sample_where(jnp.concatenate(allowed), shape, jax.random.fold_in(key, index))
            transitions = sources[0].subgoal_transitions(index, slots)
            if len(sources) > 1:
                is_online = slots < len(allowed[0])
                demo = sources[1].subgoal_transitions(index, slots - len(allowed[0]))
                transitions = jax.vmap(jax.vmap(_select))(is_online, transitions, demo)
            return _Samples(transitions, jnp.concatenate(allowed).any())

        samples = map(for_subtask, range(self._num_learners))
        return jax.tree.map(lambda *leaves: jnp.stack(leaves), *samples)


def _select(condition: jax.Array, if_true: Any, if_false: Any) -> Any:
    """Returns one of two pytrees of the same structure, by a traced scalar `condition`."""
    return jax.tree.map(lambda *both: jnp.where(condition, *both), if_true, if_false)
