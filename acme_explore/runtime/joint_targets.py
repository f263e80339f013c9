"""Finds the actions that are target positions, so that they are learned relative to the pose.

A target that a network gives outright carries that network's whole error, which can be many times
the distance by which the data's targets lead the pose. Stored steps keep the targets themselves.
"""

import dataclasses

import numpy as np

from acme_explore.data.prior import Prior
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.robot_limits import POSE_QUANTILE, own_units, recorded_pose
from acme_explore.runtime.robot_recordings import Recordings, Sample
from acme_explore.runtime.storage.checkpoints import Checkpoint, read_checkpoint
from acme_explore.specs.relative_actions import RELATIVE, Relative, from_lists
from acme_explore.specs.task_spec import TaskSpec

_MARGIN = 1.5  # The reach, as a multiple of the data's distance.
_SMALLEST_REACH = 1e-3  # For a joint that the data only holds still.
_NEIGHBOURS_DISTANCE = 2.0  # As a multiple of the other joints' largest.


def with_relative_actions(
    experiment: Experiment, data: Prior | Recordings | None, first: Checkpoint | None
) -> tuple[Experiment, list[str]]:
    """Returns the experiment with its `relative`, and the line that announces it.

    Trained networks keep their own, so it comes from the checkpoint, or from the `first` one of a
    run that goes on from another.
    """
    task, agent_spec = experiment.task, experiment.agent_spec
    saved = read_checkpoint(experiment.checkpoint) if experiment.checkpoint else first
    is_wanted = experiment.config.run.relative_actions and not task.spec.choices
    # The simulators' tasks stay as their papers have them. PPO needs the actions that it sampled.
    is_own = task.settings.control_hz or not task.declared.is_simulator
    is_possible = agent_spec.prior_spec.reads_actions and not agent_spec.schedule.collects_rollouts
    if saved:
        relative = saved.policy.get(RELATIVE)
    elif data and is_wanted and is_own and is_possible:
        shards = data.shards[: len(experiment.config.prior.sources)] or data.shards
        relative = find_targets(Recordings(shards, task.spec).sample, task.spec)
    else:
        relative = None
    if not relative:
        return experiment, []
    return dataclasses.replace(experiment, relative=relative), [_describe(relative, experiment)]


def find_targets(sample: Sample, spec: TaskSpec) -> Relative | None:
    """Returns None if no value of the action stays near a value of the state."""
    actions = own_units(spec, sample.action)
    pose = recorded_pose(sample, actions)
    columns, scale, offset = (pose[f"pose_{name}"] for name in ("columns", "scale", "offset"))
    distance = np.where(spec.is_discrete, np.inf, pose["pose_distance"])
    if not (is_target := np.isfinite(distance)).any():
        return None

    # A joint that moves little, or not at all, is told by its place among the others.
    places, most = np.arange(len(columns)), _NEIGHBOURS_DISTANCE * distance[is_target].max()
    for known in np.flatnonzero(is_target & (scale == 1) & (offset == 0)):
        beside = (places + columns[known] - known).clip(0, sample.state.shape[1] - 1)
        lead = actions - sample.state[:, beside]
        own = np.quantile(np.abs(lead), POSE_QUANTILE, axis=0, method="higher")
        follows = (own <= most) & (lead.std(axis=0) < actions.std(axis=0) / 2)
        is_new = follows & ~np.isfinite(distance) & ~spec.is_discrete
        columns, distance = np.where(is_new, beside, columns), np.where(is_new, own, distance)
        scale, offset = np.where(is_new, 1.0, scale), np.where(is_new, 0.0, offset)

    is_target, low, half = np.isfinite(distance), np.array(spec.action_low), _half_range(spec)
    reach = np.maximum(_MARGIN * distance / half, _SMALLEST_REACH)
    centre = {"scale": scale / half * is_target, "offset": ((offset - low) / half - 1) * is_target}
    return from_lists({"columns": columns, "reach": np.where(is_target, reach, 1), **centre})


def _half_range(spec: TaskSpec) -> np.ndarray:
    return np.subtract(spec.action_high, spec.action_low) / 2


def _describe(relative: Relative, experiment: Experiment) -> str:
    task, targets = experiment.task, np.flatnonzero(relative["scale"])
    names = task.declared.action_names or [str(index) for index in range(task.spec.action_size)]
    reach = (relative["reach"] * _half_range(task.spec))[targets]
    return (
        f"The action's values {', '.join(names[index] for index in targets)} are target positions, "
        "since the data keeps them near the observed pose. They are learned relative to it, and "
        f"stay within [{', '.join(f'{value:.3g}' for value in reach)}] of it. See relative_actions."
    )
