"""Imitation: learn from an expert's demonstrations, and never from the task's reward.

BC copies the expert's actions, and BCO first infers them. GAIL and GAIfO pay the agent for steps
that a discriminator takes for the expert's.
"""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.acting import ActorCore, GreedyActorCore, StochasticActorCore
from acme_explore.agents.imitation import config as groups
from acme_explore.agents.imitation.acting import FeedForwardActorCore, RecurrentActorCore
from acme_explore.agents.imitation.bco import Bco
from acme_explore.agents.imitation.demonstrations import demonstration_layout
from acme_explore.agents.imitation.discriminator import Discriminator
from acme_explore.agents.imitation.gail import GailLabeler, GailRewards
from acme_explore.agents.imitation.learning import Bc
from acme_explore.agents.imitation.ppo import Ppo, Rewards, TaskRewards
from acme_explore.agents.imitation.torsos import plain_torso
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.agents.schedules import OfflineSchedule, OnPolicySchedule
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
from acme_explore.networks.torsos import ImageTorso, Torso, VectorTorso
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import UniformSampler, all_buffers


def bc(settings: groups.BcSettings, task: Task) -> AgentSpec:
    agent_spec = _drawing_for_itself(
        Bc(settings, task), GreedyActorCore(), schedule=OfflineSchedule()
    )
    return _imitating(agent_spec, settings, task, reads_actions=True)


def bco(settings: groups.BcoSettings, task: Task) -> AgentSpec:
    schedule = OnPolicySchedule(settings.num_processes, *settings.steps_each)
    inverse, exploration = settings.bco_inv_load, settings.bco_expl_load
    agent_spec = _drawing_for_itself(
        Bco(settings, task, schedule),
        _acting(settings, task, random_steps=schedule.first_size),
        schedule=schedule,
        warm_start=WarmStart(
            policies=(RunReference("bco_inv_load", inverse),) if inverse else (),
            initial_experience=RunReference("bco_expl_load", exploration) if exploration else None,
        ),
    )
    return _imitating(agent_spec, settings, task, reads_actions=settings.bco_oracle_actions)


def ppo(settings: groups.PpoSettings, task: Task, rewards: Rewards | None = None) -> AgentSpec:
    extras_size = settings.recurrent_policy * settings.policy_hidden_dim
    schedule = OnPolicySchedule(
        settings.num_processes, settings.num_steps, settings.num_steps, extras_size
    )
    rule = Ppo(settings, task, rewards or TaskRewards())
    return _drawing_for_itself(rule, _acting(settings, task), schedule=schedule)


def gail(settings: groups.GailSettings, task: Task) -> AgentSpec:
    body = plain_torso(settings, task, 1 + settings.disc_pairs, settings.disc_use_goal)
    judge = Discriminator(settings, body, task.spec.action_size)
    agent_spec = ppo(settings, task, GailRewards(settings, task.spec, judge))
    return _imitating(agent_spec, settings, task, reads_actions=settings.action_input)


def gail_sac(settings: groups.GailSacSettings, task: Task) -> AgentSpec:
    layout, observations = layout_of(task.spec), 1 + settings.disc_pairs
    body: Torso = VectorTorso(np.arange(task.spec.observation_size), observations)
    if isinstance(layout, FrameLayout):
        body = ImageTorso(make_encoder(settings, layout), observations)
    labeler = GailLabeler(settings, task.spec, Discriminator(settings, body, layout.action_size))
    online = ReplaySource(
        UniformSampler(layout, settings.utd_ratio, settings.batch_size), (labeler,)
    )
    acting = StochasticActorCore(layout.action_size, settings.start_training)
    agent_spec = AgentSpec(
        Sac(settings, layout, prior_batch_size=0), acting, settings.start_training, online
    )
    return _imitating(agent_spec, settings, task, reads_actions=settings.action_input)


def _drawing_for_itself(rule: UpdateRule, acting: ActorCore, **parts: Any) -> AgentSpec:
    return AgentSpec(rule, acting, 0, ReplaySource(all_buffers), supports_discrete=True, **parts)


def _acting(settings: groups.PolicySettings, task: Task, random_steps: int = 0) -> ActorCore:
    return (RecurrentActorCore if settings.recurrent_policy else FeedForwardActorCore)(
        task.spec, random_steps
    )


def _imitating(
    agent_spec: AgentSpec, settings: groups.DemonstrationSettings, task: Task, reads_actions: bool
) -> AgentSpec:
    for keys, is_misfit, needs in (
        (
            ("il_in_action_norm", "il_out_action_norm", "stochastic_policy"),
            task.spec.choices,
            "continuous actions",
        ),
        (("bc_state_norm", "bc_noise"), task.spec.pixels, "vector observations"),
    ):
        for key in keys:
            if is_misfit and getattr(settings, key, False):
                raise InputError(f"{key} is for {needs}, unlike {task.settings.env}'s. Remove it.")
    return dataclasses.replace(
        agent_spec,
        prior_spec=PriorSpec(
            episode_layout=demonstration_layout(task.spec),
            reads_actions=reads_actions,
            min_transitions=settings.min_rows,
        ),
    )
