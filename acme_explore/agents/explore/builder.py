"""ExPLORe: SAC on online rows and on prior rows that are labeled optimistically.

A reward model, trained online, labels the prior data, and RND adds a bonus where the agent has
not been. Those states look good, so the policy follows the prior data out to the frontier.
"""

import dataclasses
import math
from typing import Any

import numpy as np

from acme_explore.agents.acting import ActorCore, RollInActorCore, StochasticActorCore
from acme_explore.agents.explore.config import ExploreSettings, RelabelSettings
from acme_explore.agents.explore.learning import InverseModel, MinimumReward, RewardModel, Rnd
from acme_explore.agents.explore.pretraining import Clone, Icvf, IntentSampler
from acme_explore.agents.interfaces import Labeler, LoadsPretrained
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.agents.spec import AgentSpec, PretrainStage, PriorSpec, ReplaySource
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.policy import PixelPolicy, Policy
from acme_explore.networks.torsos import ImageTorso, VectorTorso
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.samplers import OncePerSkillSampler, UniformSampler


def build(settings: ExploreSettings, task: Task) -> AgentSpec:
    layout = layout_of(task.spec)
    encoder = make_encoder(settings, layout) if isinstance(layout, FrameLayout) else None

    online, prior = replay_sources(settings, task, encoder, settings.compute_dtype)

    acting: ActorCore = StochasticActorCore(layout.action_size, settings.start_training)
    stages: tuple[PretrainStage, ...] = ()
    if settings.bc_pretrain_rollin:
        sizes = settings.hidden_dims, layout.action_size
        policy = (
            PixelPolicy(encoder, *sizes) if encoder else Policy(task.spec.observation_size, *sizes)
        )
        clone = Clone(policy, settings.learning_rate)
        sampler = UniformSampler(layout, settings.utd_ratio, settings.batch_size)
        stages = (PretrainStage(clone, sampler, settings.bc_pretrain_steps),)
        acting = RollInActorCore(clone.name, acting, settings.bc_pretrain_rollin, settings.discount)

    rule = Sac(settings, layout, settings.prior_batch_size)
    agent_spec = AgentSpec(rule, acting, settings.start_training, online, prior, stages)
    agent_spec = dataclasses.replace(
        agent_spec, prior_spec=PriorSpec(reads_actions=not settings.infer_actions)
    )
    return _with_icvf(agent_spec, settings, layout) if settings.use_icvf else agent_spec


def replay_sources(
    settings: RelabelSettings,
    task: Task,
    encoder: Encoder | None = None,
    compute_dtype: str = "float32",
    layout: Layout | None = None,
    reward_weight_sum: float = 1.0,
    skill_horizon: int | None = None,
) -> tuple[ReplaySource, ReplaySource | None]:
    """Returns the online stream and the prior one, for any rule to learn from.

    `layout` and `steps_paid` are for rows that span several steps, and sum their rewards. With
    `skill_horizon` the labelers follow SUPE: they are updated once for each skill, and the reward
    model's minibatches are as large as the online half of SAC's.
    """
    layout = layout or layout_of(task.spec)

    def uniform(rows: int) -> UniformSampler:
        return UniformSampler(layout, settings.utd_ratio, rows)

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

    online_batch_size = settings.batch_size - settings.prior_batch_size
    online = ReplaySource(uniform(online_batch_size), (rnd,) if settings.use_rnd_online else ())
    prior = None
    if settings.prior_batch_size:
        own: dict[str, Any] = {
            "sampler": uniform(
                online_batch_size if skill_horizon and online_batch_size else settings.batch_size
            ),
            "reset_every": settings.reset_rm_every
            and math.ceil(settings.reset_rm_every / (skill_horizon or 1)),
            "compute_dtype": compute_dtype,
        }
        rewards = _reward_labelers(settings, task, reward_weight_sum, **own, **shared)
        labelers = rewards + ((rnd,) if settings.use_rnd_offline else ())
        if settings.infer_actions:
            labelers = _inverse_model(settings, task, encoder, own["sampler"]), *labelers
        prior = ReplaySource(uniform(settings.prior_batch_size), labelers)
    if skill_horizon:
        for labeler in {rnd, *(prior.labelers if prior else ())}:
            labeler.sampler = OncePerSkillSampler(labeler.sampler)
    return online, prior


def _with_icvf(agent_spec: AgentSpec, settings: ExploreSettings, layout: Layout) -> AgentSpec:
    """Puts ICVF first, if there is any network that would start from it."""
    if not isinstance(layout, FrameLayout):
        raise InputError("use_icvf pre-trains convolutions, so it needs pixels=true.")
    parts = *agent_spec.labelers, *(stage.model for stage in agent_spec.stages)
    models = [model for model in parts if isinstance(model, LoadsPretrained)]
    if not models:
        return agent_spec
    arguments = make_encoder(settings, layout), settings.hidden_dims, settings.learning_rate
    stage = PretrainStage(
        Icvf(*arguments),
        IntentSampler(layout, settings.batch_size),
        settings.icvf_steps,
        needs_episodes=True,
        initialises=tuple(model.name for model in models),
        depends_on=[*arguments, settings.batch_size],
    )
    return dataclasses.replace(agent_spec, stages=(stage, *agent_spec.stages))


def _inverse_model(
    settings: RelabelSettings, task: Task, encoder: Encoder | None, sampler: UniformSampler
) -> InverseModel:
    pair = (
        ImageTorso(encoder, 2) if encoder else VectorTorso(np.arange(task.spec.observation_size), 2)
    )
    network = InverseNetwork(pair, settings.hidden_dims, task.spec.action_size)
    return InverseModel(network, sampler, settings.learning_rate, settings.start_training)


def _reward_labelers(
    settings: RelabelSettings, task: Task, reward_weight_sum: float, **arguments: Any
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
    return (MinimumReward(reward_weight_sum * (lowest + task.settings.reward_shift), **arguments),)
