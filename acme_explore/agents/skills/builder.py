"""Builds ViSkill and its skill learners, for long tasks that are a fixed sequence of subtasks.

ViSkill (Huang et al., 2023, "Value-Informed Skill Chaining for Policy Learning of Long-Horizon
Tasks with Surgical Robot") has two stages. The first learns a goal-conditioned skill for each
subtask, by DDPG with hindsight experience replay. DDPGBC (Nair et al., 2018) adds a Q-filtered
cloning loss on demonstrations, and DEX (Huang et al., 2023) regularises both actor and critic
towards a nearest-neighbour estimate of the expert's action. A skill can succeed and still end in a
state from which the next skill fails. So the second stage learns which subgoal to give each skill,
and values a subgoal by the next subtask's value of the state that it leads to.

The first stage is in `learning.py` and `her.py`, and is also a method of its own with each of the
three learners. The second is in `chaining.py` and `subgoals.py`.
"""

import dataclasses

from acme_explore.agents.core.schedules import OffPolicySchedule
from acme_explore.agents.core.spec import (
    AgentSpec,
    PriorSpec,
    ReplaySource,
    RunReference,
    UpdateRule,
    WarmStart,
)
from acme_explore.agents.skills.acting import SubtaskActorCore
from acme_explore.agents.skills.chaining import Viskill
from acme_explore.agents.skills.config import ScaledDexSettings, SkillSettings, ViskillSettings
from acme_explore.agents.skills.learning import Skills
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.samplers import all_buffers

_MOST_UPDATES_PER_CYCLE = 1000  # A cycle's batches are all sampled at once.
_WIDENING = 2  # These networks learn every goal, and not one.
_HORIZON_IN_EPISODES = 0.4  # 1 / (1 - discount). Most goals of hindsight lie nearer than this.


def build(settings: SkillSettings, task: Task) -> AgentSpec:
    """Returns the first stage alone: the methods `ddpg_her`, `ddpgbc` and `dex`."""
    space = _space(settings, task)
    skills, acting = Skills(settings, space), SubtaskActorCore(space, settings.action_noise)
    return _agent_spec(settings, skills, skills, acting, skills.agent.reads_demonstrations)


def scaled_dex(settings: ScaledDexSettings, task: Task) -> AgentSpec:
    """Returns DEX with a discount and a number of updates that follow from the episodes' length.

    An environment with goals can say whether any state reaches any goal. Every prior transition
    then gets exact labels for the goals that its episode went on to reach, so no reward model is
    needed, and the goals of hindsight take the place of a bonus.
    """
    # An update reads a whole batch from each source, and so counts for two of SAC's.
    updates = max(1, settings.utd_ratio * task.episode_steps // 2)
    dex = SkillSettings(
        hidden_dims=tuple(_WIDENING * units for units in settings.hidden_dims),
        batch_size=settings.batch_size,
        discount=1 - 1 / max(2, _HORIZON_IN_EPISODES * task.episode_steps),
        n_seed_steps=settings.start_training,
        workers=1,
        update_epoch=min(updates, _MOST_UPDATES_PER_CYCLE),
        actor_lr=settings.learning_rate,
        critic_lr=settings.learning_rate,
        soft_target_tau=settings.tau,
        aux_weight=settings.aux_weight,
    )
    description = "The agent learns by hindsight. The environment's compute_reward labels the data."
    return dataclasses.replace(build(dex, task), description=description)


def viskill(settings: ViskillSettings, task: Task) -> AgentSpec:
    """Returns both stages, or only the second if `skills` names earlier runs."""
    if not task.task_info.chain or len(task.task_info.chain.subtasks) < 2:
        raise InputError(
            f"method=viskill chains two or more subtasks, and '{task.settings.env}' has fewer. See "
            "docs/skills.md to declare them, or learn one skill with method=dex."
        )
    space = _space(settings, task)
    rule = Viskill(settings, space)
    subgoal_noise = settings.sc_noise_eps if settings.sc_agent == "ddpg" else None
    acting = SubtaskActorCore(space, settings.action_noise, subgoal_noise)
    reads_prior = settings.use_demo_buffer or rule.skills.agent.reads_demonstrations
    is_best = settings.ckpt_episode == "best"
    skill_runs = tuple(RunReference("skills", run, is_best) for run in settings.skill_runs)
    return _agent_spec(settings, rule, rule.skills, acting, reads_prior, skill_runs)


def _space(settings: SkillSettings, task: Task) -> SkillSpace:
    """Returns the task's `SkillSpace`, and refuses task settings that skills cannot follow."""
    options, chain = task.settings, task.task_info.chain
    if options.reward_shift or options.noise_flag:
        raise InputError("Skills make their own rewards. Remove reward_shift and noise_flag.")
    if chain and (task.episode_steps < chain.steps or options.first_visit_done):
        raise InputError(
            f"The subtasks of '{options.env}' switch on the clock, and take {chain.steps} steps. "
            "Remove max_episode_steps, action_repeat and first_visit_done."
        )
    space = SkillSpace(settings, task)
    if not task.states_time_limit:
        raise InputError(
            f"Skills are updated after a number of episodes, and '{options.env}' does not say how "
            "long one is. Set max_episode_steps."
        )
    return space


def _agent_spec(
    settings: SkillSettings,
    rule: UpdateRule,
    skills: Skills,
    acting: SubtaskActorCore,
    reads_prior: bool,
    skill_runs: tuple[RunReference, ...] = (),
) -> AgentSpec:
    return AgentSpec(
        rule=rule,
        acting=acting,
        start_training=settings.n_seed_steps,
        online=ReplaySource(all_buffers, layout=acting.space.online),
        schedule=OffPolicySchedule(skills.cycle_steps),
        prior_spec=PriorSpec(
            episode_layout=acting.space.prior if reads_prior else None,
            min_transitions=acting.space.chain.steps if acting.space.chain else 2,
        ),
        warm_start=WarmStart(skill_runs),
    )
