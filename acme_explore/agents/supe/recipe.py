"""SUPE: learns skills from the prior data, and then runs ExPLORe with a skill for an action.

The data serves twice: its windows teach the skills, and are then relabeled as experience of them.
"""

import dataclasses

from acme_explore.agents.explore.recipe import relabeled_streams
from acme_explore.agents.recipe import Recipe, Stage
from acme_explore.agents.sac.update import Sac
from acme_explore.agents.supe.acting import SkillActing
from acme_explore.agents.supe.autoencoder import Autoencoder, WindowSampler
from acme_explore.agents.supe.chooser import SkillChooser
from acme_explore.agents.supe.settings import AutoencoderSettings, SupeSettings
from acme_explore.agents.supe.transform import SkillRows
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.ring import RowLayout


def build(settings: SupeSettings, task: Task) -> Recipe:
    steps, horizon = step_layout(task), settings.skill_horizon
    skills = Autoencoder(settings, steps, horizon)
    keys = dataclasses.fields(AutoencoderSettings)
    stage = Stage(
        skills,
        WindowSampler(steps, settings.vae_batch_size, horizon),
        settings.vae_steps,
        needs_episodes=True,
        initialises=(SkillChooser.name,),
        depends_on=[horizon, *(getattr(settings, key.name) for key in keys)],
    )
    layout = RowLayout(steps.observation_size, skills.size)
    payments = tuple(settings.discount**step for step in range(horizon))
    return Recipe(
        SkillChooser(Sac(settings, layout, settings.prior_rows), skills),
        SkillActing(skills.size, settings.start_training),
        settings.start_training,
        *relabeled_streams(
            settings, task, None, settings.compute_dtype, layout, sum(payments), horizon
        ),
        stages=(stage,),
        transform=SkillRows(layout, skills.name, payments, skills.encode),
    )


def step_layout(task: Task) -> RowLayout:
    if task.spec.pixels:
        raise InputError(
            "supe and auto have no encoder for images. Set pixels=false, or use explore."
        )
    return RowLayout(task.spec.observation_size, task.spec.action_size)
