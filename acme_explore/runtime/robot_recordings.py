"""A robot's recordings: the prior data from which it takes its limits and its warm-up."""

import dataclasses
import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from acme_explore.data.generate.generation import is_built_in
from acme_explore.data.loading import load_valid_prior
from acme_explore.data.prior import Prior, PriorShard
from acme_explore.data.source import OnProgress, no_progress
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import Experiment
from acme_explore.specs.action_limits import state_of
from acme_explore.specs.task_spec import TaskSpec

_BLOCKS, _BLOCK_STEPS = 100, 100
_MOST_FEATURES = 256  # Of the state, and again of the images.


class Sample(NamedTuple):
    """Stretches of the data's steps. `previous` is the action before, or NaN at a first step."""

    state: np.ndarray
    next_state: np.ndarray
    features: np.ndarray
    action: np.ndarray
    previous: np.ndarray


@dataclasses.dataclass(frozen=True)
class Recordings:
    """The shards whose actions count, of which there is at least one.

    `warnings` are those of data that was read for the robot alone.
    """

    shards: Sequence[PriorShard]
    spec: TaskSpec
    warnings: Sequence[str] = ()

    @functools.cached_property
    def sample(self) -> Sample:
        """All of small data, and evenly spread stretches of large data."""
        blocks, spec = [], self.spec
        for shard in self.shards:
            actions, previous = actions_of(shard)
            starts = np.arange(0, shard.transitions, _BLOCK_STEPS)
            for start in starts[:: -(-len(starts) * len(self.shards) // _BLOCKS)]:
                steps = np.arange(start, min(start + _BLOCK_STEPS, shard.transitions))
                batch = shard.transitions_at(steps)
                states = state_of(spec, batch.observation), state_of(spec, batch.next_observation)
                features = features_of(spec, batch.observation)
                blocks.append((*states, features, actions[steps], previous[steps]))
        return Sample(*map(np.concatenate, zip(*blocks, strict=True)))


def find_recordings(
    experiment: Experiment, prior: Prior | None, on_progress: OnProgress = no_progress
) -> Recordings | None:
    """Returns a robot's recordings. They are read here if the method has no `prior`."""
    if not (experiment.task.settings.control_hz and experiment.agent_spec.prior_spec.reads_actions):
        return None
    if not (data := prior or _load(experiment, on_progress)):
        return None
    # The other shards are earlier runs, which explored, perhaps in a simulator.
    shards = data.shards[: len(experiment.config.prior.sources)]
    warnings = () if prior else data.warnings
    return Recordings(shards, experiment.task.spec, warnings) if shards else None


def _load(experiment: Experiment, on_progress: OnProgress) -> Prior | None:
    task, settings = experiment.task, experiment.config.prior
    is_recorded = settings.sources and not any(map(is_built_in, settings.sources))
    if not (is_recorded and settings.prior_actions):
        return None
    unlabeled = dataclasses.replace(settings, prior_labels="none", prior_successes=None)
    try:
        resumed = bool(experiment.checkpoint)
        return load_valid_prior(
            unlabeled, task, labeled=False, resumed=resumed, on_progress=on_progress
        )
    except InputError as error:
        raise InputError(
            f"{error}\nA robot takes its limits and its warm-up from the prior data, whatever the "
            "method. To do without, set prior=null."
        ) from error


def actions_of(shard: PriorShard) -> tuple[np.ndarray, np.ndarray]:
    """Returns each action, and the one before it in its episode or else NaN."""
    actions, lengths = shard.actions, shard.lengths[shard.lengths > 1] - 1
    previous = np.roll(actions, 1, axis=0)
    previous[np.cumsum(lengths) - lengths] = np.nan
    return actions, previous


def features_of(spec: TaskSpec, observation: np.ndarray) -> np.ndarray:
    """Returns the state and the newest frame's images, each thinned if it is large."""
    parts = [state_of(spec, observation)]
    if pixels := spec.pixels:
        frame = observation[..., -pixels.frame_bytes :]
        parts.append(frame[..., : pixels.frame_bytes - 4 * pixels.state_size])
    thinned = (part[..., :: part.shape[-1] // _MOST_FEATURES + 1] for part in parts)
    return np.concatenate(list(thinned), axis=-1, dtype=np.float32)
