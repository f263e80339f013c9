"""ViSkill: a long task as a fixed sequence of subtasks.

Each subtask gets a skill that reaches any goal, learned with demonstrations. A chain then learns
which goal to give each skill, so that the next can succeed from where it is left.
"""

from acme_explore.agents.loans import Loan
from acme_explore.agents.recipe import Recipe, Stream, UpdateRule
from acme_explore.agents.skills.acting import SkillActing
from acme_explore.agents.skills.chaining import Viskill
from acme_explore.agents.skills.settings import SkillSettings, ViskillSettings
from acme_explore.agents.skills.skills import Skills
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.samplers import all_sources


def build(settings: SkillSettings, task: Task) -> Recipe:
    space = _space(settings, task)
    skills, acting = Skills(settings, space), SkillActing(space, settings.action_noise)
    return _recipe(settings, skills, skills, acting, skills.agent.reads_demonstrations)


def viskill(settings: ViskillSettings, task: Task) -> Recipe:
    if not task.facts.chain or len(task.facts.chain.subtasks) < 2:
        raise InputError(
            f"method=viskill chains two or more subtasks, and '{task.settings.env}' has fewer. See "
            "docs/skills.md to declare them, or learn one skill with method=dex."
        )
    space = _space(settings, task)
    rule, choice_noise = Viskill(settings, space), settings.sc_noise_eps
    acting = SkillActing(
        space, settings.action_noise, choice_noise if settings.sc_agent == "ddpg" else None
    )
    reads_prior = settings.use_demo_buffer or rule.skills.agent.reads_demonstrations
    is_best = settings.ckpt_episode == "best"
    loans = tuple(Loan("skills", run, is_best) for run in settings.skill_runs)
    return _recipe(settings, rule, rule.skills, acting, reads_prior, loans)


def _space(settings: SkillSettings, task: Task) -> SkillSpace:
    own, chain = task.settings, task.facts.chain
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


def _recipe(
    settings: SkillSettings,
    rule: UpdateRule,
    skills: Skills,
    acting: SkillActing,
    reads_prior: bool,
    loans: tuple[Loan, ...] = (),
) -> Recipe:
    return Recipe(
        rule=rule,
        acting=acting,
        start_training=settings.n_seed_steps,
        online=Stream(all_sources, layout=acting.space.online),
        update_every=skills.round_steps,
        demonstrations=acting.space.prior if reads_prior else None,
        min_prior_rows=acting.space.chain.steps if acting.space.chain else 2,
        loans=loans,
    )
