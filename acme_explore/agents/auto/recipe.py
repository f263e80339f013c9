"""`auto`: ExPLORe over held actions, with a bonus from counts that has no scale to tune."""

import math

from acme_explore.agents.auto.measuring import Measuring
from acme_explore.agents.auto.settings import AutoSettings
from acme_explore.agents.recipe import Recipe, Stage, Stream
from acme_explore.agents.sac.update import Sac
from acme_explore.agents.supe.acting import SkillActing
from acme_explore.agents.supe.autoencoder import WindowSampler
from acme_explore.agents.supe.chooser import SkillChooser
from acme_explore.agents.supe.recipe import step_layout
from acme_explore.agents.supe.transform import SkillRows
from acme_explore.envs.task import Task
from acme_explore.labelers.arrival_model import ArrivalModel
from acme_explore.labelers.reward_model import RewardModel
from acme_explore.labelers.visit_counts import VisitCounts
from acme_explore.replay.ring import RowLayout
from acme_explore.replay.samplers import BestPaid, Uniform

_CHOICES_PER_EPISODE, _LONGEST_HOLD = 75, 8
_FADING_EPISODES = 5
_MEASURED_BATCHES, _MEASURED_WINDOWS = 250, 1024


def build(settings: AutoSettings, task: Task) -> Recipe:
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
    measuring = Measuring(layout.observation_size, hold)
    stage = Stage(
        measuring,
        WindowSampler(layout, _MEASURED_WINDOWS, hold),
        _MEASURED_BATCHES,
        needs_episodes=True,
        initialises=(SkillChooser.name, rewards.name, visits.name),
        depends_on=[hold, _MEASURED_WINDOWS],
    )
    prior_rows = settings.batch_size // 2
    online = Uniform(layout, settings.utd_ratio, settings.batch_size - prior_rows)
    return Recipe(
        SkillChooser(Sac(settings, layout, prior_rows), measuring),
        SkillActing(layout.action_size, settings.start_training),
        settings.start_training,
        Stream(online, (visits,) if settings.online_bonus else ()),
        Stream(Uniform(layout, settings.utd_ratio, prior_rows), (rewards, visits)),
        stages=(stage,),
        transform=SkillRows(
            layout, measuring.name, (1 / hold,) * hold, measuring.encode, keeps_short=True
        ),
    )


def _reward_model(settings: AutoSettings, layout: RowLayout) -> ArrivalModel:
    uniform = Uniform(layout, 1, settings.batch_size)
    model = RewardModel(
        sampler=uniform,
        hidden_dims=settings.hidden_dims,
        learning_rate=settings.learning_rate,
        start_step=settings.start_training,
        reset_every=None,
        compute_dtype=settings.compute_dtype,
    )
    sampler = BestPaid(uniform, settings.best_rows) if settings.best_rows else uniform
    return ArrivalModel(model, sampler, layout.observation_size)
