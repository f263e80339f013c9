"""Builds HER, MEGA and OMEGA, which learn to reach any goal from a sparse reward.

An off-policy learner (`learning.py`, `algorithms.py`) trains a policy and critics that take a state
and a goal. Hindsight experience replay (HER: Andrychowicz et al., 2017) gives each sampled
transition a new goal, often one that its episode went on to achieve, and recomputes the reward, so
that failed episodes also contain successes (`her.py`). MEGA (Pitis, Chan, Zhao, Stadie and Ba,
"Maximum Entropy Gain Exploration for Long Horizon Multi-goal Reinforcement Learning", 2020) also
selects the goals that the actors pursue, so as to raise the entropy of the achieved goals. The
learner publishes achieved goals as candidates, with a density model (`observer.py`). At each reset
an actor takes the candidate of minimum density (`selection.density_scores`) among those whose
Q-value is not below an adaptive cutoff (`Cutoff`), and explores more once it is there
(`acting.py`). OMEGA keeps the task's own goal with probability alpha = 1 / max(beta + KL(desired ||
achieved), 1), which rises to 1 as the achieved goals come to cover the task's
(`observer.task_goal_share`).
"""

import dataclasses
import functools

from acme_explore.agents.core.schedules import OffPolicySchedule
from acme_explore.agents.core.spec import AgentSpec, AuxiliaryModel, PriorSpec, ReplaySource
from acme_explore.agents.goals.acting import GoalActorCore
from acme_explore.agents.goals.classifiers import LearnedReward, SuccessModel
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.densities import FlowDensity, RndDensity
from acme_explore.agents.goals.her import HerSampler
from acme_explore.agents.goals.learning import GoalLearner
from acme_explore.agents.goals.observer import GoalObserver
from acme_explore.agents.goals.selection import IntrinsicGoalEnv
from acme_explore.agents.goals.space import GoalSpace
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.utils.installation import require_extra


def build(settings: GoalSettings, task: Task) -> AgentSpec:
    space, action_size = GoalSpace(settings, task), task.spec.action_size
    ends_at_goal = settings.first_visit_succ or task.settings.first_visit_done
    _check_compatible(settings, task, ends_at_goal)

    plain = TransitionLayout(task.spec.observation_size, action_size)
    # The extras are the pursued goal and one value: see `GoalActorCore`.
    layout = ExtrasLayout(plain, extras_size=space.size + 1, episodic=True)
    learns_reward = settings.reward_module == "intrinsic"
    reward = LearnedReward(settings, space, plain) if learns_reward else None
    online_batch_size = settings.batch_size - settings.prior_batch_size
    sampler = HerSampler(settings, space, layout, online_batch_size, ends_at_goal, reward)
    prior = None
    if settings.prior_batch_size:
        prior_layout = ExtrasLayout(plain, episodic=True)
        prior_sampler = dataclasses.replace(
            sampler, size=settings.prior_batch_size, prior_layout=prior_layout
        )
        prior = ReplaySource(prior_sampler, layout=prior_layout)

    eval_wrapper = functools.partial(IntrinsicGoalEnv, settings, space, task)
    return AgentSpec(
        rule=GoalLearner(settings, len(space.inputs), action_size, task.episode_steps),
        acting=GoalActorCore(settings, space, action_size),
        start_training=settings.warm_up,
        online=ReplaySource(sampler, layout=layout),
        prior=prior,
        schedule=OffPolicySchedule(settings.optimize_every),
        supports_discrete=settings.alg == "dqn",
        auxiliary_models=tuple(filter(None, (reward, _scoring_model(settings, space, plain)))),
        episode_observer=functools.partial(GoalObserver, settings, space, task.episode_steps),
        prior_spec=PriorSpec(unread_entries=settings.goal_modalities),
        eval_wrapper=eval_wrapper if settings.ag_curiosity else None,
        follows_prior="the normalizer" if settings.normalizer else "",
    )


def _scoring_model(
    settings: GoalSettings, space: GoalSpace, layout: TransitionLayout
) -> AuxiliaryModel | None:
    """Returns the learned model that scores goal candidates, if the strategy has one."""
    if settings.density == "rnd":
        return RndDensity(settings, space, layout)
    if settings.density == "flow":
        return FlowDensity(settings, space, layout)
    return SuccessModel(settings, space) if settings.ag_curiosity == "goaldisc" else None


def _check_compatible(settings: GoalSettings, task: Task, ends_at_goal: bool) -> None:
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
    if settings.prioritized_mode == "mep":
        require_extra("mep", "prioritized_mode=mep")
    if settings.overshoot_goal_percent and not ends_at_goal:
        raise InputError(
            "overshoot_goal_percent leaves a goal where staying is rewarded. Set "
            "first_visit_succ=true, or remove it."
        )
    for key in "reward_shift", "noise_flag":
        if getattr(task.settings, key):
            raise InputError(f"Hindsight makes its own rewards, so {key} does nothing. Remove it.")
