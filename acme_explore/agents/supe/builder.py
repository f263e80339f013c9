"""SUPE: learns skills from the prior data, and then runs ExPLORe with skills as the actions.

SUPE (Wilcoxson, Li, Frans and Levine, 2025) uses the unlabeled prior data twice. First it trains a
variational auto-encoder on windows of H steps, and freezes it (`Autoencoder`). The decoder
pi(a | s, z) is then a low-level policy, which runs a skill z for H steps. Second, the encoder
labels each prior window as one high-level transition, (s_0, tanh(mean of q(z | window)), s_H)
(`SkillTransform`). Online, SAC chooses a skill every H steps (`HighLevelSac`, `SkillActorCore`),
and the skill's reward is the discounted sum of its steps' rewards. The rest is ExPLORe on these
high-level transitions: see `explore/builder.py`. By default the online transitions get the RND
bonus too, and the warm-up samples its skills from the learned prior p(z | s_0).
"""

import dataclasses

from acme_explore.agents.core.spec import AgentSpec, PretrainStage
from acme_explore.agents.explore.builder import LabelerFactory, replay_sources
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.supe.acting import SkillActorCore
from acme_explore.agents.supe.config import AutoencoderSettings, SupeSettings
from acme_explore.agents.supe.learning import (
    Autoencoder,
    HighLevelSac,
    StandardizingAutoencoder,
    WindowSampler,
)
from acme_explore.agents.supe.transform import SkillTransform
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.buffer import TransitionLayout


def build(settings: SupeSettings, task: Task) -> AgentSpec:
    steps, horizon = step_layout(task), settings.skill_horizon
    skills, stage = skill_stage(settings, steps, horizon)
    layout = TransitionLayout(steps.observation_size, settings.skill_dim)
    reward_weights = tuple(settings.discount**step for step in range(horizon))
    labelers = LabelerFactory(
        settings,
        task,
        layout,
        compute_dtype=settings.compute_dtype,
        skill_reward_weights=reward_weights,
    )
    online, prior = replay_sources(labelers)
    return AgentSpec(
        rule=HighLevelSac(Sac(settings, layout, settings.prior_batch_size), skills),
        acting=SkillActorCore(settings.skill_dim, settings.start_training),
        start_training=settings.start_training,
        online=online,
        prior=prior,
        stages=(stage,),
        transform=SkillTransform(layout, skills.name, reward_weights, skills.encode),
    )


def skill_stage(
    settings: AutoencoderSettings, steps: TransitionLayout, horizon: int
) -> tuple[Autoencoder | StandardizingAutoencoder, PretrainStage]:
    """Returns the auto-encoder, and the stage that trains it and hands it to `HighLevelSac`."""
    skills: Autoencoder | StandardizingAutoencoder = Autoencoder(settings, steps, horizon)
    if settings.standardize_observations:
        skills = StandardizingAutoencoder(skills, steps)
    keys = dataclasses.fields(AutoencoderSettings)
    return skills, PretrainStage(
        skills,
        WindowSampler(steps, settings.vae_batch_size, horizon),
        settings.vae_steps,
        needs_episodes=True,
        initialises=(HighLevelSac.name,),
        depends_on=[horizon, *(getattr(settings, key.name) for key in keys)],
    )


def step_layout(task: Task) -> TransitionLayout:
    """Returns the layout of single environment steps. Refuses a task with images."""
    if task.spec.pixels:
        raise InputError("This method has no encoder for images. Set pixels=false, or use explore.")
    return TransitionLayout(task.spec.observation_size, task.spec.action_size)
