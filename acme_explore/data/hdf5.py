"""Reads HDF5 files with D4RL's flat layout, which d3rlpy shares."""

from pathlib import Path

import h5py
import numpy as np

from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.limits import check_size
from acme_explore.errors import InputError

_END_FLAGS = ("terminals", "timeouts", "episode_terminals")
_SCALARS = ("rewards", *_END_FLAGS)
_JUMP = 1e-6


def read_hdf5(path: Path) -> list[Episode]:
    """Cuts the file's rows into episodes. No observation is invented.

    Without `next_observations`, an episode's last row supplies only its final observation.
    """
    columns = _read_columns(path)
    observations, successors = columns["observations"], columns.get("next_observations")
    rows = len(observations)
    terminal = columns.get("terminals", np.zeros(rows)) != 0

    if "episode_terminals" in columns:  # d3rlpy may flag `terminals` on rows before the end.
        ends = columns["episode_terminals"] != 0
    else:
        ends = terminal | (columns.get("timeouts", np.zeros(rows)) != 0)
    if successors is not None:
        ends[:-1] |= np.abs(successors[:-1] - observations[1:]).max(axis=1) > _JUMP
    elif not any(flag in columns for flag in _END_FLAGS):
        raise InputError(
            f"{path} does not say where episodes end. Add `timeouts` or `terminals`, true on "
            "each episode's last row, or `next_observations`."
        )
    ends[-1] = True

    stops = np.flatnonzero(ends) + 1
    episodes = []
    for start, stop in zip([0, *stops[:-1]], stops, strict=True):
        steps = {"action": columns["actions"][start:stop]}
        if "rewards" in columns:
            steps["reward"] = columns["rewards"][start:stop]
            steps["discount"] = (~terminal[start:stop]).astype(np.float32)
        observation = observations[start:stop]
        if successors is not None:
            observation = np.concatenate([observation, successors[stop - 1 : stop]])
            steps = {name: pad_last_step(column) for name, column in steps.items()}
        unobserved = successors is None and "rewards" in columns and bool(terminal[stop - 1])
        episodes.append(Episode(observation, **steps, ends_unobserved=unobserved))
    return episodes


def _read_columns(path: Path) -> dict[str, np.ndarray]:
    """Returns [N, size] observations and actions, and [N] rewards and flags, as float32."""
    try:
        with h5py.File(path, "r") as file:
            for name in "observations", "actions":
                if name not in file:
                    raise InputError(
                        f"{path} has no `{name}`, only {', '.join(list(file)[:8]) or 'nothing'}. "
                        "A D4RL-style file has flat `observations` and `actions` arrays."
                    )
            names = ("observations", "next_observations", "actions", *_SCALARS)
            stored = {name: file[name] for name in names if name in file}
            _check_shapes(path, stored)
            check_size(4 * sum(array.size for array in stored.values()), path)
            return {
                name: np.asarray(array, np.float32).reshape(
                    -1 if name in _SCALARS else (len(array), -1)
                )
                for name, array in stored.items()
            }
    except OSError as error:
        raise InputError(
            f"{path} cannot be read as HDF5: {error}. prior= takes a whole D4RL-style HDF5 file "
            "or an RLDS folder."
        ) from error


def _check_shapes(path: Path, stored: dict[str, h5py.Dataset]) -> None:
    for name, array in stored.items():
        if not isinstance(array, h5py.Dataset) or not array.shape or array.dtype.kind not in "biuf":
            raise InputError(f"{path}: `{name}` must be one array of numbers, a row per step.")
    observations = stored["observations"]
    if observations.size == 0:
        raise InputError(f"{path} holds no steps: `observations` has shape {observations.shape}.")
    for name, array in stored.items():
        if (
            len(array) != len(observations)
            or (name in _SCALARS and array.size != len(array))
            or (name == "next_observations" and array.shape != observations.shape)
        ):
            raise InputError(
                f"{path}: `{name}` has shape {array.shape}, which does not go with "
                f"`observations` of shape {observations.shape}. Store one row per step in each."
            )
