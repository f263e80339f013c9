"""ViSkill: a long task as a fixed sequence of subtasks.

Each subtask gets a skill that reaches any goal, learned with demonstrations. A chain then learns
which goal to give each skill, so that the next can succeed from where it is left.
"""

from acme_explore.agents.schedules import OffPolicySchedule
from acme_explore.agents.skills.acting import SubtaskActorCore
from acme_explore.agents.skills.chaining import Viskill
from acme_explore.agents.skills.config import SkillSettings, ViskillSettings
from acme_explore.agents.skills.learning import Skills
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.agents.spec import (
    AgentSpec,
    PriorSpec,
    ReplaySource,
    RunReference,
    UpdateRule,
    WarmStart,
)
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.samplers import all_buffers


def build(settings: SkillSettings, task: Task) -> AgentSpec:
    space = _space(settings, task)
    skills, acting = Skills(settings, space), SubtaskActorCore(space, settings.action_noise)
    return _agent_spec(settings, skills, skills, acting, skills.agent.reads_demonstrations)


def viskill(settings: ViskillSettings, task: Task) -> AgentSpec:
    if not task.task_info.chain or len(task.task_info.chain.subtasks) < 2:
        raise InputError(
            f"method=viskill chains two or more subtasks, and '{task.settings.env}' has fewer. See "
            "docs/skills.md to declare them, or learn one skill with method=dex."
        )
    space = _space(settings, task)
    rule, choice_noise = Viskill(settings, space), settings.sc_noise_eps
    acting = SubtaskActorCore(
        space, settings.action_noise, choice_noise if settings.sc_agent == "ddpg" else None
    )
    reads_prior = settings.use_demo_buffer or rule.skills.agent.reads_demonstrations
    is_best = settings.ckpt_episode == "best"
    skill_runs = tuple(RunReference("skills", run, is_best) for run in settings.skill_runs)
    return _agent_spec(settings, rule, rule.skills, acting, reads_prior, skill_runs)


def _space(settings: SkillSettings, task: Task) -> SkillSpace:
    own, chain = task.settings, task.task_info.chain
    if own.reward_shift or own.noise_flag:
        raise InputError("Skills make their own rewards. Remove reward_shift and noise_flag.")
    if chain and (task.episode_steps < chain.steps or own.first_visit_done):
        raise InputError(
            f"The subtasks of '{own.env}' switch on the clock, and take {chain.steps} steps. "
            "Remove max_episode_steps, action_repeat and first_visit_done."
        )
    space = SkillSpace(settings, task)
    if not task.states_time_limit:
        raise InputError(
            f"Skills earn their updates by the episode, and '{own.env}' does not say how long one "
            "is. Set max_episode_steps."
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
        schedule=OffPolicySchedule(skills.round_steps),
        prior_spec=PriorSpec(
            episode_layout=acting.space.prior if reads_prior else None,
            min_transitions=acting.space.chain.steps if acting.space.chain else 2,
        ),
        warm_start=WarmStart(skill_runs),
    )
