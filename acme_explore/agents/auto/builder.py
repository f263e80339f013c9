"""`auto`: ExPLORe over held actions, with a count-based bonus that has no scale to tune.

`auto` keeps SUPE's structure, and replaces the parts that need tuning for each task. A first stage
measures the mean, the spread and the usual change of each observation value in the prior data
(`ObservationStats`), and all later parts work in those units. A skill is one action that is held
for a few steps, so that values spread quickly and exploration does not dither. A prior window is
labeled with its mean action. In place of RND, the bonus is 1 / (1 + visits) of the next state
(`VisitCounts`). It fades while rewards keep coming, so that the agent stays with a goal that it has
found. The reward model reads the next state (`NextStateRewardModel`), and its minibatches
oversample high rewards, so that it learns from the first success (`HighRewardSampler`).
"""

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

_CHOICES_PER_EPISODE, _LONGEST_HOLD = 75, 8  # These give the default `skill_horizon`.
_FADING_EPISODES = 5  # Rewards reduce the bonus for about this many episodes.
_STATS_BATCHES, _STATS_BATCH_SIZE = 250, 1024


def build(settings: AutoSettings, task: Task) -> AgentSpec:
    layout, episode_steps = step_layout(task), task.episode_steps
    default_hold = min(_LONGEST_HOLD, math.ceil(episode_steps / _CHOICES_PER_EPISODE))
    hold = settings.skill_horizon or default_hold
    reward_model = _reward_model(settings, layout)
    visits = VisitCounts(
        layout,
        horizon=hold,
        width=settings.tile_width,
        coeff=settings.coeff,
        fades_over=_FADING_EPISODES * episode_steps if settings.fade_bonus else None,
    )
    stats = ObservationStats(layout.observation_size, hold)
    stage = PretrainStage(
        stats,
        WindowSampler(layout, _STATS_BATCH_SIZE, hold),
        _STATS_BATCHES,
        needs_episodes=True,
        initialises=(HighLevelSac.name, reward_model.name, visits.name),
        depends_on=[hold, _STATS_BATCH_SIZE],
    )
    prior_batch_size = settings.batch_size // 2
    online = UniformSampler(layout, settings.utd_ratio, settings.batch_size - prior_batch_size)
    prior = UniformSampler(layout, settings.utd_ratio, prior_batch_size)
    reward_weights = (1 / hold,) * hold
    return AgentSpec(
        rule=HighLevelSac(Sac(settings, layout, prior_batch_size), stats),
        acting=SkillActorCore(layout.action_size, settings.start_training),
        start_training=settings.start_training,
        online=ReplaySource(online, (visits,) if settings.online_bonus else ()),
        prior=ReplaySource(prior, (reward_model, visits)),
        stages=(stage,),
        transform=SkillTransform(
            layout, stats.name, reward_weights, stats.encode, keeps_short=True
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
