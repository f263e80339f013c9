"""ExPLORe: SAC on online rows and on prior rows that are labeled optimistically.

A reward model, trained online, labels the prior data, and RND adds a bonus where the agent has
not been. Those states look good, so the policy follows the prior data out to the frontier.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from acme_explore.agents.acting import Acting, RollIn, Sampling
from acme_explore.agents.explore.clone import Clone
from acme_explore.agents.explore.icvf import Icvf, IntentSampler
from acme_explore.agents.explore.settings import ExploreSettings, RelabelSettings
from acme_explore.agents.recipe import Recipe, Stage, Stream
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.agents.sac.update import Sac
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.labelers.inverse_model import InverseModel, InverseNetwork
from acme_explore.labelers.labeler import Adopting, Labeler
from acme_explore.labelers.reward_model import MinimumReward, RewardModel
from acme_explore.labelers.rnd import Rnd
from acme_explore.networks.bodies import Columns, Images
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.policy import PixelPolicy, Policy
from acme_explore.replay.frame_ring import FrameLayout
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.samplers import OncePerSkill, Uniform


def build(settings: ExploreSettings, task: Task) -> Recipe:
    layout = layout_of(task.spec)
    encoder = make_encoder(settings, layout) if isinstance(layout, FrameLayout) else None

    online, prior = relabeled_streams(settings, task, encoder, settings.compute_dtype)

    acting: Acting = Sampling(layout.action_size, settings.start_training)
    stages: tuple[Stage, ...] = ()
    if settings.bc_pretrain_rollin:
        sizes = settings.hidden_dims, layout.action_size
        policy = (
            PixelPolicy(encoder, *sizes) if encoder else Policy(task.spec.observation_size, *sizes)
        )
        clone = Clone(policy, settings.learning_rate)
        sampler = Uniform(layout, settings.utd_ratio, settings.batch_size)
        stages = (Stage(clone, sampler, settings.bc_pretrain_steps),)
        acting = RollIn(clone.name, acting, settings.bc_pretrain_rollin, settings.discount)

    rule = Sac(settings, layout, settings.prior_rows)
    recipe = Recipe(rule, acting, settings.start_training, online, prior, stages)
    recipe = dataclasses.replace(recipe, reads_prior_actions=not settings.infer_actions)
    return _with_icvf(recipe, settings, layout) if settings.use_icvf else recipe


def relabeled_streams(
    settings: RelabelSettings,
    task: Task,
    encoder: Encoder | None = None,
    compute_dtype: str = "float32",
    layout: Layout | None = None,
    steps_paid: float = 1.0,
    skill_horizon: int | None = None,
) -> tuple[Stream, Stream | None]:
    """Returns the online stream and the prior one, for any rule to learn from.

    `layout` and `steps_paid` are for rows that span several steps, and sum their rewards. With
    `skill_horizon` the labelers follow SUPE: they are updated once for each skill, and the reward
    model's minibatches are as large as the online half of SAC's.
    """
    layout = layout or layout_of(task.spec)

    def uniform(rows: int) -> Uniform:
        return Uniform(layout, settings.utd_ratio, rows)

    start = settings.labeler_start
    shared: dict[str, Any] = {
        "encoder": encoder,
        "hidden_dims": settings.hidden_dims,
        "start_step": 2 * settings.start_training if start is None else start,
    }
    rnd = Rnd(
        layout=layout,
        features=settings.rnd_features,
        coeff=settings.coeff,
        learning_rate=settings.rnd_learning_rate or settings.learning_rate,
        **shared,
    )

    online_rows = settings.batch_size - settings.prior_rows
    online = Stream(uniform(online_rows), (rnd,) if settings.use_rnd_online else ())
    prior = None
    if settings.prior_rows:
        own: dict[str, Any] = {
            "sampler": uniform(
                online_rows if skill_horizon and online_rows else settings.batch_size
            ),
            "reset_every": settings.reset_rm_every
            and math.ceil(settings.reset_rm_every / (skill_horizon or 1)),
            "compute_dtype": compute_dtype,
        }
        rewards = _reward_labelers(settings, task, steps_paid, **own, **shared)
        labelers = rewards + ((rnd,) if settings.use_rnd_offline else ())
        if settings.infer_actions:
            labelers = _inverse_model(settings, task, encoder, own["sampler"]), *labelers
        prior = Stream(uniform(settings.prior_rows), labelers)
    if skill_horizon:
        for labeler in {rnd, *(prior.labelers if prior else ())}:
            labeler.sampler = OncePerSkill(labeler.sampler)
    return online, prior


def _with_icvf(recipe: Recipe, settings: ExploreSettings, layout: Layout) -> Recipe:
    """Puts ICVF first, if there is any network that would start from it."""
    if not isinstance(layout, FrameLayout):
        raise InputError("use_icvf pre-trains convolutions, so it needs pixels=true.")
    parts = *recipe.labelers, *(stage.model for stage in recipe.stages)
    models = [model for model in parts if isinstance(model, Adopting)]
    if not models:
        return recipe
    arguments = make_encoder(settings, layout), settings.hidden_dims, settings.learning_rate
    stage = Stage(
        Icvf(*arguments),
        IntentSampler(layout, settings.batch_size),
        settings.icvf_steps,
        needs_episodes=True,
        initialises=tuple(model.name for model in models),
        depends_on=[*arguments, settings.batch_size],
    )
    return dataclasses.replace(recipe, stages=(stage, *recipe.stages))


def _inverse_model(
    settings: RelabelSettings, task: Task, encoder: Encoder | None, sampler: Uniform
) -> InverseModel:
    pair = Images(encoder, 2) if encoder else Columns(np.arange(task.spec.observation_size), 2)
    network = InverseNetwork(pair, settings.hidden_dims, task.spec.action_size)
    return InverseModel(network, sampler, settings.learning_rate, settings.start_training)


def _reward_labelers(
    settings: RelabelSettings, task: Task, steps_paid: float, **arguments: Any
) -> tuple[Labeler, ...]:
    if settings.offline_relabel_type == "gt":
        return ()
    arguments["learning_rate"] = settings.learning_rate
    if settings.offline_relabel_type == "pred":
        return (RewardModel(**arguments),)
    lowest = task.min_reward if settings.min_reward is None else settings.min_reward
    if lowest is None:
        raise InputError(
            f"This method needs the lowest reward of {task.settings.env}, which does not state "
            "one. Add it, as in min_reward=0."
        )
    return (MinimumReward(steps_paid * (lowest + task.settings.reward_shift), **arguments),)
