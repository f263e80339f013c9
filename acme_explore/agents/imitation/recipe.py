"""Imitation: learn from an expert's demonstrations, and never from the task's reward.

BC copies the expert's actions, and BCO first infers them. GAIL and GAIfO pay the agent for steps
that a discriminator takes for the expert's.
"""

import dataclasses
from typing import Any

import numpy as np

from acme_explore.agents.acting import Acting, Greedy, Sampling
from acme_explore.agents.imitation import settings as groups
from acme_explore.agents.imitation.acting import Forgetful, Remembering
from acme_explore.agents.imitation.bco import Bco
from acme_explore.agents.imitation.cloning import Bc
from acme_explore.agents.imitation.demonstrations import demonstration_layout
from acme_explore.agents.imitation.discriminator import Discriminator
from acme_explore.agents.imitation.gail import GailLabeler, GailRewards
from acme_explore.agents.imitation.ppo import Ppo, Rewards, TaskRewards
from acme_explore.agents.imitation.views import plain_body
from acme_explore.agents.loans import Loan
from acme_explore.agents.recipe import Recipe, Stream, UpdateRule
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.agents.sac.update import Sac
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.bodies import Body, Columns, Images
from acme_explore.replay.frame_ring import FrameLayout
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.rounds import Rounds
from acme_explore.replay.samplers import Uniform, all_sources


def bc(settings: groups.BcSettings, task: Task) -> Recipe:
    recipe = _drawing_for_itself(Bc(settings, task), Greedy(), is_offline=True)
    return _imitating(recipe, settings, task, reads_actions=True)


def bco(settings: groups.BcoSettings, task: Task) -> Recipe:
    rounds = Rounds(settings.num_processes, *settings.steps_each)
    inverse, exploration = settings.bco_inv_load, settings.bco_expl_load
    recipe = _drawing_for_itself(
        Bco(settings, task, rounds),
        _acting(settings, task, random_steps=rounds.first_rows),
        rounds=rounds,
        loans=(Loan("bco_inv_load", inverse),) if inverse else (),
        head_start=Loan("bco_expl_load", exploration) if exploration else None,
    )
    return _imitating(recipe, settings, task, reads_actions=settings.bco_oracle_actions)


def ppo(settings: groups.PpoSettings, task: Task, rewards: Rewards | None = None) -> Recipe:
    note_size = settings.recurrent_policy * settings.policy_hidden_dim
    rounds = Rounds(settings.num_processes, settings.num_steps, settings.num_steps, note_size)
    rule = Ppo(settings, task, rewards or TaskRewards())
    return _drawing_for_itself(rule, _acting(settings, task), rounds=rounds)


def gail(settings: groups.GailSettings, task: Task) -> Recipe:
    body = plain_body(settings, task, 1 + settings.disc_pairs, settings.disc_use_goal)
    judge = Discriminator(settings, body, task.spec.action_size)
    recipe = ppo(settings, task, GailRewards(settings, task.spec, judge))
    return _imitating(recipe, settings, task, reads_actions=settings.action_input)


def gail_sac(settings: groups.GailSacSettings, task: Task) -> Recipe:
    layout, observations = layout_of(task.spec), 1 + settings.disc_pairs
    body: Body = Columns(np.arange(task.spec.observation_size), observations)
    if isinstance(layout, FrameLayout):
        body = Images(make_encoder(settings, layout), observations)
    labeler = GailLabeler(settings, task.spec, Discriminator(settings, body, layout.action_size))
    online = Stream(Uniform(layout, settings.utd_ratio, settings.batch_size), (labeler,))
    acting = Sampling(layout.action_size, settings.start_training)
    recipe = Recipe(Sac(settings, layout, prior_rows=0), acting, settings.start_training, online)
    return _imitating(recipe, settings, task, reads_actions=settings.action_input)


def _drawing_for_itself(rule: UpdateRule, acting: Acting, **parts: Any) -> Recipe:
    return Recipe(rule, acting, 0, Stream(all_sources), is_discrete=True, **parts)


def _acting(settings: groups.PolicySettings, task: Task, random_steps: int = 0) -> Acting:
    return (Remembering if settings.recurrent_policy else Forgetful)(task.spec, random_steps)


def _imitating(
    recipe: Recipe, settings: groups.DemonstrationSettings, task: Task, reads_actions: bool
) -> Recipe:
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
        recipe,
        demonstrations=demonstration_layout(task.spec),
        reads_prior_actions=reads_actions,
        min_prior_rows=settings.min_rows,
    )
