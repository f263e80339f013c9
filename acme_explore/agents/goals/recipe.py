"""HER, MEGA and OMEGA: learn to reach any goal, and practise those at the edge of what is known.

Hindsight turns every episode into a success at something. MEGA then pursues achieved goals that
are rare but still within reach, and OMEGA moves on to the task's own as experience covers them.
"""

import dataclasses
import functools

from acme_explore.agents.goals.acting import GoalActing
from acme_explore.agents.goals.densities import FlowDensity, RndDensity
from acme_explore.agents.goals.hindsight import Hindsight
from acme_explore.agents.goals.learned_reward import LearnedReward
from acme_explore.agents.goals.observer import GoalObserver
from acme_explore.agents.goals.settings import GoalSettings
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.agents.goals.success_model import SuccessModel
from acme_explore.agents.goals.update import GoalRule
from acme_explore.agents.goals.viewing import OwnGoals
from acme_explore.agents.recipe import Recipe, Stream
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.labelers.labeler import Helper
from acme_explore.replay.notes import NotedLayout
from acme_explore.replay.ring import RowLayout


def build(settings: GoalSettings, task: Task) -> Recipe:
    space, action_size = GoalSpace(settings, task), task.spec.action_size
    ends_at_goal = settings.first_visit_succ or task.settings.first_visit_done
    _check_fit(settings, task, ends_at_goal)
    plain = RowLayout(task.spec.observation_size, action_size)

    layout = NotedLayout(plain, note_size=space.size + 1, episodic=True)
    reward = (
        LearnedReward(settings, space, plain) if settings.reward_module == "intrinsic" else None
    )
    online_rows = settings.batch_size - settings.prior_rows
    sampler = Hindsight(settings, space, layout, online_rows, ends_at_goal, reward)
    prior = None
    if settings.prior_rows:
        unnoted = NotedLayout(plain, episodic=True)
        of_prior = dataclasses.replace(sampler, size=settings.prior_rows, prior_layout=unnoted)
        prior = Stream(of_prior, layout=unnoted)

    pursuing = functools.partial(OwnGoals, settings, space, task)
    return Recipe(
        rule=GoalRule(settings, len(space.inputs), action_size, task.episode_steps),
        acting=GoalActing(settings, space, action_size),
        start_training=settings.warm_up,
        online=Stream(sampler, layout=layout),
        prior=prior,
        update_every=settings.optimize_every,
        is_discrete=settings.alg == "dqn",
        helpers=tuple(filter(None, (reward, _scorer(settings, space, plain)))),
        observer=functools.partial(GoalObserver, settings, space, task.episode_steps),
        unread_entries=settings.goal_modalities,
        with_own_goals=pursuing if settings.ag_curiosity else None,
    )


def _scorer(settings: GoalSettings, space: GoalSpace, layout: RowLayout) -> Helper | None:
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
