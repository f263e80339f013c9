"""Builds the imitation methods, which learn from demonstrations and never see the task's reward.

Behaviour cloning (BC) fits the policy to the expert's actions by supervised learning. BCO (Torabi,
Warnell and Stone, 2018) needs only the expert's observations: it fits an inverse dynamics model to
the agent's own transitions, infers the missing actions with that model, and clones them. GAIL (Ho
and Ermon, 2016) trains a discriminator to tell the expert's (s, a) from the agent's, and rewards
the agent for steps that the discriminator takes for the expert's. GAIfO (Torabi, Warnell and Stone,
2018) does the same with (s, s'), so it needs no actions either. Both maximise that reward with PPO
(Schulman et al., 2017) or with SAC. PPO is also a method of its own, on the task's reward.

The options and their defaults follow Andrew Szot's rl-toolkit. `losses.py` holds the equations.
"""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.core.acting import ActorCore, GreedyActorCore, StochasticActorCore
from acme_explore.agents.core.schedules import OfflineSchedule, OnPolicySchedule
from acme_explore.agents.core.spec import (
    AgentSpec,
    PriorSpec,
    ReplaySource,
    RunReference,
    UpdateRule,
    WarmStart,
)
from acme_explore.agents.imitation import config
from acme_explore.agents.imitation.acting import FeedForwardActorCore, RecurrentActorCore
from acme_explore.agents.imitation.bco import Bco
from acme_explore.agents.imitation.demonstrations import demonstration_layout
from acme_explore.agents.imitation.gail import Discriminator, GailLabeler, GailRewards
from acme_explore.agents.imitation.learning import Bc
from acme_explore.agents.imitation.networks import feed_forward_torso
from acme_explore.agents.imitation.ppo import Ppo, Rewards, TaskRewards
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.torsos import ImageTorso, Torso, VectorTorso
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import UniformSampler, all_buffers

_SCALE_ACTIONS = "il_in_action_norm", "il_out_action_norm"
_NEED_CONTINUOUS_ACTIONS = *_SCALE_ACTIONS, "stochastic_policy"
_NEED_VECTOR_OBSERVATIONS = "bc_state_norm", "bc_noise"


def bc(settings: config.BcSettings, task: Task) -> AgentSpec:
    """Returns behaviour cloning, which uses the environment only for evaluation."""
    agent_spec = _agent_spec(Bc(settings, task), GreedyActorCore(), schedule=OfflineSchedule())
    return _with_demonstrations(agent_spec, settings, task, reads_actions=True)


def bco(settings: config.BcoSettings, task: Task) -> AgentSpec:
    """Returns BCO, whose first rollout is uniformly random."""
    schedule = OnPolicySchedule(settings.num_processes, *settings.steps_per_environment)
    inverse, exploration = settings.bco_inv_load, settings.bco_expl_load
    agent_spec = _agent_spec(
        Bco(settings, task, schedule),
        _actor_core(settings, task, random_steps=schedule.first_size),
        schedule=schedule,
        warm_start=WarmStart(
            policies=(RunReference("bco_inv_load", inverse),) if inverse else (),
            initial_experience=RunReference("bco_expl_load", exploration) if exploration else None,
        ),
    )
    return _with_demonstrations(agent_spec, settings, task, settings.bco_oracle_actions)


def ppo(settings: config.PpoSettings, task: Task, rewards: Rewards | None = None) -> AgentSpec:
    """Returns PPO on the given `rewards`, which by default are the task's."""
    extras_size = settings.recurrent_policy * settings.policy_hidden_dim
    schedule = OnPolicySchedule(
        settings.num_processes, settings.num_steps, settings.num_steps, extras_size
    )
    rule = Ppo(settings, task, rewards or TaskRewards())
    return _agent_spec(rule, _actor_core(settings, task), schedule=schedule)


def gail(settings: config.GailSettings, task: Task) -> AgentSpec:
    """Returns GAIL over PPO, or GAIfO if `disc_pairs` is set."""
    torso = feed_forward_torso(settings, task, 1 + settings.disc_pairs, settings.disc_use_goal)
    discriminator = Discriminator(settings, torso, task.spec.action_size)
    agent_spec = ppo(settings, task, GailRewards(settings, task.spec, discriminator))
    return _with_demonstrations(agent_spec, settings, task, reads_actions=settings.action_input)


def gail_sac(settings: config.GailSacSettings, task: Task) -> AgentSpec:
    """Returns GAIL over SAC, or GAIfO if `disc_pairs` is set.

    The SAC is the standard one of `agents/sac/`. It trains on online transitions alone, whose
    rewards the discriminator replaces as they are sampled.
    """
    layout, observations = layout_of(task.spec), 1 + settings.disc_pairs
    torso: Torso = VectorTorso(np.arange(task.spec.observation_size), observations)
    if isinstance(layout, FrameLayout):
        torso = ImageTorso(make_encoder(settings, layout), observations)
    labeler = GailLabeler(settings, task.spec, Discriminator(settings, torso, layout.action_size))
    sampler = UniformSampler(layout, settings.utd_ratio, settings.batch_size)
    agent_spec = AgentSpec(
        rule=Sac(settings, layout, prior_batch_size=0),
        acting=StochasticActorCore(layout.action_size, settings.start_training),
        start_training=settings.start_training,
        online=ReplaySource(sampler, (labeler,)),
    )
    return _with_demonstrations(agent_spec, settings, task, reads_actions=settings.action_input)


def _agent_spec(rule: UpdateRule, acting: ActorCore, **fields: Any) -> AgentSpec:
    """Returns the spec of a rule that gets the whole buffers and forms its own minibatches."""
    return AgentSpec(rule, acting, 0, ReplaySource(all_buffers), supports_discrete=True, **fields)


def _actor_core(settings: config.PolicySettings, task: Task, random_steps: int = 0) -> ActorCore:
    actor_core = RecurrentActorCore if settings.recurrent_policy else FeedForwardActorCore
    return actor_core(task.spec, random_steps)


def _with_demonstrations(
    agent_spec: AgentSpec, settings: config.DemonstrationSettings, task: Task, reads_actions: bool
) -> AgentSpec:
    """Returns the spec with its need for demonstrations, if the settings suit the task."""
    for keys, is_unsuitable, needs in (
        (_NEED_CONTINUOUS_ACTIONS, task.spec.choices, "continuous actions"),
        (_NEED_VECTOR_OBSERVATIONS, task.spec.pixels, "vector observations"),
    ):
        for key in keys:
            if is_unsuitable and getattr(settings, key, False):
                raise InputError(f"{key} is for {needs}, unlike {task.settings.env}'s. Remove it.")
    prior_spec = PriorSpec(
        episode_layout=demonstration_layout(task.spec),
        reads_actions=reads_actions,
        min_transitions=settings.min_transitions,
    )
    is_scaled = any(getattr(settings, key, False) for key in _SCALE_ACTIONS)
    follows_prior = "the scale of actions" if is_scaled else ""
    return dataclasses.replace(agent_spec, prior_spec=prior_spec, follows_prior=follows_prior)
