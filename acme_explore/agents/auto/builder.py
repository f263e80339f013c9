"""`auto`: ExPLORe over held actions, with a bonus from counts that has no scale to tune."""

import math

from acme_explore.agents.auto.config import AutoSettings
from acme_explore.agents.auto.learning import NextStateRewardModel, ObservationStats, VisitCounts
from acme_explore.agents.explore.learning import RewardModel
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.spec import AgentSpec, PretrainStage, ReplaySource
from acme_explore.agents.supe.acting import SkillActorCore
from acme_explore.agents.supe.builder import step_layout
from acme_explore.agents.supe.learning import HighLevelSac, WindowSampler
from acme_explore.agents.supe.transform import SkillTransform
from acme_explore.envs.task import Task
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.samplers import HighRewardSampler, UniformSampler

_CHOICES_PER_EPISODE, _LONGEST_HOLD = 75, 8
_FADING_EPISODES = 5
_MEASURED_BATCHES, _MEASURED_WINDOWS = 250, 1024


def build(settings: AutoSettings, task: Task) -> AgentSpec:
    layout, episode = step_layout(task), task.episode_steps
    hold = settings.skill_horizon or min(_LONGEST_HOLD, math.ceil(episode / _CHOICES_PER_EPISODE))
    rewards = _reward_model(settings, layout)
    visits = VisitCounts(
        layout,
        horizon=hold,
        width=settings.tile_width,
        coeff=settings.coeff,
        fades_over=_FADING_EPISODES * episode if settings.fade_bonus else None,
    )
    measuring = ObservationStats(layout.observation_size, hold)
    stage = PretrainStage(
        measuring,
        WindowSampler(layout, _MEASURED_WINDOWS, hold),
        _MEASURED_BATCHES,
        needs_episodes=True,
        initialises=(HighLevelSac.name, rewards.name, visits.name),
        depends_on=[hold, _MEASURED_WINDOWS],
    )
    prior_batch_size = settings.batch_size // 2
    online = UniformSampler(layout, settings.utd_ratio, settings.batch_size - prior_batch_size)
    return AgentSpec(
        HighLevelSac(Sac(settings, layout, prior_batch_size), measuring),
        SkillActorCore(layout.action_size, settings.start_training),
        settings.start_training,
        ReplaySource(online, (visits,) if settings.online_bonus else ()),
        ReplaySource(
            UniformSampler(layout, settings.utd_ratio, prior_batch_size), (rewards, visits)
        ),
        stages=(stage,),
        transform=SkillTransform(
            layout, measuring.name, (1 / hold,) * hold, measuring.encode, keeps_short=True
        ),
    )


def _reward_model(settings: AutoSettings, layout: TransitionLayout) -> NextStateRewardModel:
    uniform = UniformSampler(layout, 1, settings.batch_size)
    model = RewardModel(
        sampler=uniform,
        hidden_dims=settings.hidden_dims,
        learning_rate=settings.learning_rate,
        start_step=settings.start_training,
        reset_every=None,
        compute_dtype=settings.compute_dtype,
    )
    sampler = HighRewardSampler(uniform, settings.best_rows) if settings.best_rows else uniform
    return NextStateRewardModel(model, sampler, layout.observation_size)
