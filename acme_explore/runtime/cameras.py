"""Gives a new run's task the reduction of its cameras' features."""

import dataclasses
from pathlib import Path

from acme_explore.config.settings import Config
from acme_explore.data.encoding import fitted_reduction
from acme_explore.data.source import OnProgress, no_progress
from acme_explore.envs.task import Task
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.stored_task import stored_reduction


def with_reduction(task: Task, config: Config, on_progress: OnProgress = no_progress) -> Task:
    """Fits it on the prior data, unless the run builds on another one.

    That run's networks and experience hold its features, so its reduction is kept.
    """
    if not task.spec.cameras:
        return task
    runs, reads_prior = [config.run.continue_from, *reversed(config.run.earlier_runs)], True
    if not config.is_unchosen:
        agent_spec = Experiment(config, task, Path()).agent_spec
        references = *agent_spec.warm_start.policies, agent_spec.warm_start.initial_experience
        runs += [reference.run for reference in references if reference]
        reads_prior = agent_spec.reads_prior or bool(config.task.control_hz)
    reduction = next(filter(None, (stored_reduction(run, task) for run in runs if run)), None)
    if not reduction and reads_prior and config.prior.sources:
        reduction = fitted_reduction(config.prior, task, on_progress)
    features = dataclasses.replace(task, reduction=reduction).image_features()
    return dataclasses.replace(task, reduction=features.reduction)
