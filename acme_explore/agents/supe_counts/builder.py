"""`supe_counts`: ExPLORe over skills, with a count-based bonus, and with no scale to tune.

It keeps SUPE's structure, and replaces the parts that need tuning for each task. A first stage
measures the mean, the spread and the usual change of each observation value in the prior data
(`ObservationStats`), and all later parts work in those units. Rewards are scaled to the range seen
so far (`rewards.py`).

A skill lasts a few steps, so that values spread quickly and exploration does not dither. With few
actions, a skill is one action that is held, and a prior window is labeled with its mean action. A
body with many joints gets nowhere by holding an action, so its skills are learned from the prior
data, by SUPE's auto-encoder.

In place of RND, the bonus is 1 / (1 + visits) of the next state (`VisitCounts`). It fades while
rewards keep coming, so that the agent stays with a goal that it has found. The reward model reads
the next state (`NextStateRewardModel`), and its minibatches oversample high rewards, so that it
learns from the first success (`HighRewardSampler`).
"""

import dataclasses

from acme_explore.agents.core.spec import AgentSpec, Labeler, PretrainStage, ReplaySource
from acme_explore.agents.explore.learning import RewardModel
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.supe.acting import SkillActorCore
from acme_explore.agents.supe.builder import skill_stage, step_layout
from acme_explore.agents.supe.config import AutoencoderSettings
from acme_explore.agents.supe.learning import (
    Autoencoder,
    HighLevelSac,
    StandardizingAutoencoder,
    WindowSampler,
)
from acme_explore.agents.supe.transform import SkillTransform
from acme_explore.agents.supe_counts.config import MOST_HELD_ACTIONS, SupeCountsSettings
from acme_explore.agents.supe_counts.learning import ObservationStats, VisitCounts
from acme_explore.agents.supe_counts.rewards import NextStateRewardModel, RewardNormalizer
from acme_explore.envs.task import Task
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import HighRewardSampler, UniformSampler

_FADING_EPISODES = 5  # Rewards reduce the bonus for about this many episodes.
_STATS_BATCHES, _STATS_BATCH_SIZE = 250, 1024
_SKILL_PRIOR_STEPS = 2000  # Learned skills are sampled from their prior for this long.
_AUTOENCODER = AutoencoderSettings(
    vae_hidden_dims=(128, 128),
    vae_encoder_dims=(32,),
    vae_batch_size=128,
    vae_learning_rate=1e-3,
)


def build(settings: SupeCountsSettings, task: Task) -> AgentSpec:
    steps, episode_steps = step_layout(task), task.episode_steps
    learns_skills = settings.learns_skills(steps.action_size)
    horizon = settings.horizon(steps.action_size, episode_steps)
    layout = steps._replace(action_size=_AUTOENCODER.skill_dim) if learns_skills else steps

    reward_model = _reward_model(settings, layout)
    visits = VisitCounts(
        layout,
        horizon=horizon,
        width=settings.tile_width,
        coeff=settings.coeff,
        fades_over=_FADING_EPISODES * episode_steps if settings.fade_bonus else None,
        favours_slow=learns_skills and settings.slow_tiles,
    )
    standardizes = settings.standardize_observations
    stats = ObservationStats(steps.observation_size, horizon, standardizes=standardizes)
    stats_stage = PretrainStage(
        stats,
        WindowSampler(steps, _STATS_BATCH_SIZE, horizon),
        _STATS_BATCHES,
        needs_episodes=True,
        initialises=(reward_model.name, visits.name, *([] if learns_skills else [Sac.name])),
        depends_on=[horizon, _STATS_BATCH_SIZE, standardizes],
    )
    skills: ObservationStats | Autoencoder | StandardizingAutoencoder = stats
    stages, warm_up = [stats_stage], settings.start_training
    if learns_skills:
        autoencoder = dataclasses.replace(
            _AUTOENCODER,
            vae_steps=settings.vae_steps,
            kl_coef=settings.kl_coef,
            standardize_observations=standardizes,
        )
        skills, stage = skill_stage(autoencoder, steps, horizon)
        stages.append(stage)
        warm_up = max(warm_up, _SKILL_PRIOR_STEPS)

    normalizers: tuple[Labeler, ...] = ()
    if settings.normalize_rewards:
        discount = settings.discount
        future_weight = discount / (1 - discount) if discount < 1 else episode_steps / horizon
        normalizers = (RewardNormalizer(layout, future_weight),)
    prior_batch_size = settings.batch_size // 2
    online = UniformSampler(layout, settings.utd_ratio, settings.batch_size - prior_batch_size)
    prior = UniformSampler(layout, settings.utd_ratio, prior_batch_size)
    reward_weights = (1 / horizon,) * horizon
    return AgentSpec(
        rule=HighLevelSac(Sac(settings, layout, prior_batch_size), skills),
        acting=SkillActorCore(layout.action_size, warm_up),
        start_training=settings.start_training,
        online=ReplaySource(online, (*normalizers, *([visits] if settings.online_bonus else []))),
        prior=ReplaySource(prior, (reward_model, *normalizers, visits)),
        stages=tuple(stages),
        needs_time_limit=not settings.skill_horizon or settings.fade_bonus,
        transform=SkillTransform(
            layout, skills.name, reward_weights, skills.encode, keeps_short=not learns_skills
        ),
        description=_describe(settings, steps.action_size, horizon, learns_skills),
    )


def _reward_model(settings: SupeCountsSettings, layout: TransitionLayout) -> Labeler:
    uniform = UniformSampler(layout, 1, settings.batch_size)
    model = RewardModel(
        sampler=HighRewardSampler(uniform, settings.best_rows) if settings.best_rows else uniform,
        hidden_dims=settings.hidden_dims,
        learning_rate=settings.learning_rate,
        start_step=settings.start_training,
        reset_every=None,
        compute_dtype=settings.compute_dtype,
    )
    return NextStateRewardModel(
        model, layout.observation_size, is_bounded=settings.normalize_rewards
    )


def _describe(settings: SupeCountsSettings, actions: int, horizon: int, learns_skills: bool) -> str:
    """Returns a sentence about which skills the run has, and why."""
    if learns_skills:
        choice = f"learns skills of {horizon} steps from the prior data"
        reason = f"an action has {actions} values, too many to explore by holding one"
    else:
        choice = f"holds each action for {horizon} steps"
        reason = f"an action has at most {MOST_HELD_ACTIONS} values"
    return f"The agent {choice}." if settings.skills else f"The agent {choice}, since {reason}."
