"""HER, MEGA and OMEGA: learn to reach any goal, and practise those at the edge of what is known.

Hindsight turns every episode into a success at something. MEGA then pursues achieved goals that
are rare but still within reach, and OMEGA moves on to the task's own as experience covers them.
"""

import dataclasses
import functools

from acme_explore.agents.goals.acting import GoalActorCore
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.densities import FlowDensity, RndDensity
from acme_explore.agents.goals.evaluation import IntrinsicGoalEnv
from acme_explore.agents.goals.her import HerSampler
from acme_explore.agents.goals.learned_reward import LearnedReward
from acme_explore.agents.goals.learning import GoalLearner
from acme_explore.agents.goals.observer import GoalObserver
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.goals.success_model import SuccessModel
from acme_explore.agents.interfaces import AuxiliaryModel
from acme_explore.agents.schedules import OffPolicySchedule
from acme_explore.agents.spec import AgentSpec, PriorSpec, ReplaySource
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout


def build(settings: GoalSettings, task: Task) -> AgentSpec:
    space, action_size = GoalSpace(settings, task), task.spec.action_size
    ends_at_goal = settings.first_visit_succ or task.settings.first_visit_done
    _check_fit(settings, task, ends_at_goal)
    plain = TransitionLayout(task.spec.observation_size, action_size)

    layout = ExtrasLayout(plain, extras_size=space.size + 1, episodic=True)
    reward = (
        LearnedReward(settings, space, plain) if settings.reward_module == "intrinsic" else None
    )
    online_batch_size = settings.batch_size - settings.prior_batch_size
    sampler = HerSampler(settings, space, layout, online_batch_size, ends_at_goal, reward)
    prior = None
    if settings.prior_batch_size:
        unnoted = ExtrasLayout(plain, episodic=True)
        of_prior = dataclasses.replace(
            sampler, size=settings.prior_batch_size, prior_layout=unnoted
        )
        prior = ReplaySource(of_prior, layout=unnoted)

    pursuing = functools.partial(IntrinsicGoalEnv, settings, space, task)
    return AgentSpec(
        rule=GoalLearner(settings, len(space.inputs), action_size, task.episode_steps),
        acting=GoalActorCore(settings, space, action_size),
        start_training=settings.warm_up,
        online=ReplaySource(sampler, layout=layout),
        prior=prior,
        schedule=OffPolicySchedule(settings.optimize_every),
        supports_discrete=settings.alg == "dqn",
        auxiliary_models=tuple(filter(None, (reward, _scorer(settings, space, plain)))),
        episode_observer=functools.partial(GoalObserver, settings, space, task.episode_steps),
        prior_spec=PriorSpec(unread_entries=settings.goal_modalities),
        eval_wrapper=pursuing if settings.ag_curiosity else None,
    )


def _scorer(
    settings: GoalSettings, space: GoalSpace, layout: TransitionLayout
) -> AuxiliaryModel | None:
    if settings.density == "rnd":
        return RndDensity(settings, space, layout)
    if settings.density == "flow":
        return FlowDensity(settings, space, layout)
    return SuccessModel(settings, space) if settings.ag_curiosity == "goaldisc" else None


def _check_fit(settings: GoalSettings, task: Task, ends_at_goal: bool) -> None:
    name = task.settings.env
    if task.spec.choices and settings.alg != "dqn":
        raise InputError(
            f"'{name}' has discrete actions, and alg={settings.alg} takes continuous ones. Set "
            "alg=dqn."
        )
    if settings.alg == "dqn" and not task.spec.choices:
        raise InputError(
            f"'{name}' has continuous actions, and alg=dqn takes discrete ones. Set alg to ddpg, "
            "td3 or sac."
        )
    if settings.overshoot_goal_percent and not ends_at_goal:
        raise InputError(
            "overshoot_goal_percent leaves a goal that the agent is paid to stay at. Set "
            "first_visit_succ=true, or remove it."
        )
    for key in "reward_shift", "noise_flag":
        if getattr(task.settings, key):
            raise InputError(f"Hindsight makes its own rewards, so {key} does nothing. Remove it.")
