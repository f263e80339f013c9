"""Gives a robot's stored policy the limits that its run has now."""

import contextlib
import logging
from pathlib import Path

from acme_explore.config.settings import Config
from acme_explore.data.source import no_progress
from acme_explore.errors import InputError
from acme_explore.networks.numpy_mlp import Weights
from acme_explore.runtime.storage.restore import open_policy
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import stored_task
from acme_explore.specs.action_limits import LIMITS, Limits


def with_current_limits(
    weights: Weights, run: str | Path, config: Config, *, will_move: bool
) -> Weights:
    """The best policy may be from before the limits were changed, or before there were any.

    Where none can be found, a caller that `will_move` the robot is refused, and any other warned.
    """
    if not config.task.control_hz or stored_task(run, config.task).spec.choices:
        return weights
    limits = weights.get(LIMITS)
    with contextlib.suppress(InputError):  # The run may have only its best policy left.
        limits = open_policy(run, best=False).weights.get(LIMITS, limits)
    try:
        return {**weights, LIMITS: limits or _derived(run, config)}
    except InputError as error:
        message = (
            f"The robot's policy in {run} has no limits on its actions, and none can be derived: "
            f"{error} Put the prior data back, or set max_action_change in {RunFolder(run).config}."
        )
        if will_move:
            raise InputError(message) from error
        logging.getLogger(__name__).warning("warning: %s", message)
        return weights


def _derived(run: str | Path, config: Config) -> Limits:
    """Returns the limits that resuming would give a run of a release that stored none."""
    # These load JAX, which other runs do not need here.
    from acme_explore.runtime.experiment import Experiment
    from acme_explore.runtime.prepare import load_checked_prior
    from acme_explore.runtime.robot_limits import action_limits
    from acme_explore.runtime.robot_recordings import find_recordings

    task, folder = stored_task(run, config.task), RunFolder(run).path
    # With a checkpoint, the data is not refused for what the run has already trained on.
    experiment = Experiment(config, task, folder, checkpoint=folder)
    try:
        recordings = find_recordings(experiment, load_checked_prior(experiment, no_progress))
        if not recordings:
            raise InputError("The run has no prior actions.")
    except InputError:
        if config.task.max_action_change is None:
            raise
        recordings = None
    return action_limits(recordings, task)
