"""`relabel_data`: writes a dataset with the labels that a run's labelers give it."""

import dataclasses
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from acme_explore.agents.core.label_breakdown import LabelBreakdown
from acme_explore.api.data.request import (
    data_settings,
    is_prior_key,
    locate_source,
    showing_progress,
)
from acme_explore.data.adapt.episode_adapter import EpisodeAdapter
from acme_explore.data.adapt.filters import selected
from acme_explore.data.adapt.task_adapter import ACTION_LIMIT, TaskAdapter
from acme_explore.data.adapt.thinning import thinned
from acme_explore.data.encoding import FrameEncoder
from acme_explore.data.episode import Episode
from acme_explore.data.locating import absolute_source
from acme_explore.data.saving import DatasetWriter
from acme_explore.data.source import ONLY_SPLIT, no_progress
from acme_explore.data.validate.verdict import check_source
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.replay.batch import Batch
from acme_explore.replay.chunks import stacks
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.bundle import restore_tree
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.restore import open_run
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system.native import start_jax_here
from acme_explore.specs.relative_actions import RELATIVE


def relabel_data(
    run: str | Path,
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
) -> dict[str, Any]:
    """Writes a source as RLDS, with the run's learned `reward`, mask (`discount`) and `bonus`.

    The source is read with the run's own keys and frame, unless `overrides` change them. Returns
    the dataset's `path`, counts under `splits`, and `warnings`.
    """
    writer = DatasetWriter(out)
    config, checkpoint = open_run(run)
    for key in overrides or {}:
        if not is_prior_key(key):
            raise InputError(f"{key}= cannot be changed here: the task is the run's own.")
    with showing_progress() as on_progress:
        start_jax_here(config.run.threads)  # Or JAX would reserve most of a live run's GPU.
        settings, task = data_settings(run, overrides)
        assert task is not None
        if task.declared.is_simulator:  # A goal method needs the resets that test its goals.
            task = dataclasses.replace(load_task(task.settings), reduction=task.reduction)
        relative = checkpoint.policy.get(RELATIVE)
        experiment = Experiment(config, task, RunFolder(run).path, relative=relative)
        label = _make_label_function(experiment, checkpoint)
        opened = locate_source(source, settings, task, on_progress).open(settings.prior_split)
        reads_actions = experiment.agent_spec.prior_spec.reads_actions
        opened = thinned(opened, task.settings, settings, reads_actions)
        adapt = EpisodeAdapter(opened, settings, task, for_training=False)
        warnings = check_source(opened, settings, task, on_progress, reads_actions)
        encode = FrameEncoder(task, 0, no_progress) if task.spec.cameras else None
        to_task = TaskAdapter(opened, settings, task, False, actions=reads_actions, encode=encode)

        def relabel(stored: Episode, index: int) -> Episode:
            episode, labels = adapt(stored, index), label(to_task(stored, index))
            for column in labels.values():
                column[episode.rows :] = 0  # RLDS's last step, where no action was taken.
            return episode.with_columns({**episode.columns, **labels})

        episodes = selected(opened, settings, relabel, (), on_progress, "relabeling")
        origin = {
            "source": absolute_source(str(source)),
            "run": str(RunFolder(run).path),
            "env_steps": checkpoint.env_steps,
            **adapt.stated(),
        }
        return writer.write(lambda: {ONLY_SPLIT: episodes}, origin) | {"warnings": warnings}


def _make_label_function(
    experiment: Experiment, checkpoint: Checkpoint
) -> Callable[[Episode], dict[str, np.ndarray]]:
    """Returns a function from an episode to its columns of labels, one value for each step."""
    agent_spec, method = experiment.agent_spec, experiment.config.run.method
    labelers = agent_spec.prior.labelers if agent_spec.prior else ()
    if not labelers or any(checkpoint.trained_steps[m.name] <= m.start_step for m in labelers):
        raise InputError(
            f"{experiment.folder} has learned no reward model (method={method}, step "
            f"{checkpoint.env_steps:,}). Use a run of explore or naive that is past labeler_start."
        )
    if agent_spec.transform:
        raise InputError(
            f"The reward model of method={method} labels whole skills, and a dataset has single "
            "steps. Use a run of explore or naive."
        )
    templates = {each.name: jax.eval_shape(each.init, jax.random.key(0)) for each in labelers}
    states = restore_tree(templates, checkpoint.states)
    weights = jax.device_put({each.name: each.weights(states[each.name]) for each in labelers})
    breakdown = LabelBreakdown(labelers)

    def label(episode: Episode) -> dict[str, np.ndarray]:
        frames, steps = episode.columns["observation"], np.arange(episode.steps)
        observation = stacks(frames, steps, 0, experiment.task.spec.frame_stack)
        action = episode.columns["action"].clip(-ACTION_LIMIT, ACTION_LIMIT)
        action = experiment.learned_actions(action, observation)
        unknown = np.zeros(episode.steps, np.float32)
        next_observation = np.concatenate([observation[1:], observation[-1:]])
        labels = breakdown(weights, Batch(observation, action, unknown, unknown, next_observation))
        return labels | {"reward": labels["reward"] - experiment.config.task.reward_shift}

    return label
