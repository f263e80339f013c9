"""`auto` in a goal environment: one goal-conditioned skill, which DEX learns in hindsight.

Such an environment can say whether any state reaches any goal. Every prior transition then gets
exact labels for the goals that its episode went on to reach, so no reward model is needed, and the
goals of hindsight take the place of a bonus.
"""

import dataclasses

from acme_explore.agents.auto.config import AutoSettings
from acme_explore.agents.core.spec import AgentSpec
from acme_explore.agents.skills import builder
from acme_explore.agents.skills.config import SkillSettings
from acme_explore.envs.task import Task

_MOST_UPDATES_PER_CYCLE = 1000  # A cycle's batches are all sampled at once.
_WIDENING = 2  # These networks learn every goal, and not one.
_HORIZON_IN_EPISODES = 0.4  # 1 / (1 - discount). Most goals of hindsight lie nearer than this.
_DESCRIPTION = (
    "auto learns by hindsight, since the environment has goals. Its compute_reward labels the data."
)


def build(settings: AutoSettings, task: Task) -> AgentSpec:
    # An update reads a whole batch from each source, and so counts for two of SAC's.
    updates = max(1, settings.utd_ratio * task.episode_steps // 2)
    dex = SkillSettings(
        hidden_dims=tuple(_WIDENING * units for units in settings.hidden_dims),
        batch_size=settings.batch_size,
        discount=1 - 1 / max(2, _HORIZON_IN_EPISODES * task.episode_steps),
        n_seed_steps=settings.start_training,
        workers=1,
        update_epoch=min(updates, _MOST_UPDATES_PER_CYCLE),
        actor_lr=settings.learning_rate,
        critic_lr=settings.learning_rate,
        soft_target_tau=settings.tau,
        aux_weight=SkillSettings.aux_weight if settings.aux_weight is None else settings.aux_weight,
    )
    return dataclasses.replace(builder.build(dex, task), description=_DESCRIPTION)
