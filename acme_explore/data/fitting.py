"""Brings stored episodes into a task's frame and scale, or says why they do not fit."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from acme_explore.config.settings import Frame, PriorSettings
from acme_explore.data.episode import Episode
from acme_explore.envs import point_maze
from acme_explore.envs.spec import flatten_observation
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

_MAX_SHARE_IN_WALLS = 0.05


def fit_to_task(episodes: Sequence[Episode], settings: PriorSettings, task: Task) -> list[Episode]:
    """Returns episodes with flat observations in the task's frame, and rescaled actions."""
    frame = _frame(settings, task)
    fitted = []
    for index, episode in enumerate(episodes):
        keys = list(episode.observation) if isinstance(episode.observation, Mapping) else None
        observation = flatten_observation(episode.observation, keys, (len(episode.action),))
        action = np.array(episode.action, np.float32)
        if not episode.ends_unobserved:
            action[-1] = 0.0  # RLDS leaves it undefined.
        _check_sizes(observation, action, frame, settings, task)
        for name, column in ("observation", observation), ("action", action):
            check_finite(column, f"{settings.prior}: the {name} of episode {index}")

        if frame.observation_matrix is not None:
            observation = observation @ np.transpose(frame.observation_matrix)
        if frame.observation_offset is not None:
            observation = observation + frame.observation_offset
        if frame.action_matrix is not None:
            action = action @ np.transpose(frame.action_matrix)
        fitted.append(
            dataclasses.replace(
                episode, observation=observation, action=task.spec.from_env_actions(action)
            )
        )
    _check_inside_maze(fitted, settings, task)
    return fitted


def check_finite(column: np.ndarray, what: str) -> None:
    rows = np.flatnonzero(~np.isfinite(column).reshape(len(column), -1).all(axis=1))
    if rows.size:
        raise InputError(f"{what} is NaN or infinite at step {rows[0]}. Mend or remove it.")


def _frame(settings: PriorSettings, task: Task) -> Frame:
    if settings.prior_frame == "maze2d":
        if task.maze is None:
            raise InputError("prior_frame=maze2d needs a point maze. Set prior_frame=null.")
        return point_maze.maze2d_frame(task.maze)
    frame = settings.prior_frame or Frame()
    for name, entries, size in (
        ("observation_matrix", frame.observation_matrix, task.spec.observation_size),
        ("observation_offset", frame.observation_offset, task.spec.observation_size),
        ("action_matrix", frame.action_matrix, task.spec.action_size),
    ):
        if entries is not None and (len(entries) != size or len(set(map(np.size, entries))) > 1):
            raise InputError(
                f"prior_frame.{name} must have {size} rows of one length for {task.settings.env}."
            )
    return frame


def _check_sizes(
    observation: np.ndarray, action: np.ndarray, frame: Frame, settings: PriorSettings, task: Task
) -> None:
    found = observation.shape[1], action.shape[1]
    needed = (
        len(frame.observation_matrix[0])
        if frame.observation_matrix
        else task.spec.observation_size,
        len(frame.action_matrix[0]) if frame.action_matrix else task.spec.action_size,
    )
    if found != needed:
        through = ", through prior_frame," if settings.prior_frame else ""
        raise InputError(
            f"{settings.prior} does not fit the environment. It has observations of shape "
            f"({found[0]},) and actions of shape ({found[1]},); {task.settings.env}{through} needs "
            f"({needed[0]},) and ({needed[1]},). Use data from this environment, or set "
            "observation_keys, prior_observation_keys or prior_frame."
        )


def _check_inside_maze(episodes: Sequence[Episode], settings: PriorSettings, task: Task) -> None:
    """Data in the wrong frame has the right shapes, and only its positions give it away."""
    if task.maze is None or not episodes:
        return
    positions = np.concatenate([episode.observation[:, :2] for episode in episodes])
    share = 1.0 - task.maze.is_open(positions).mean()
    if share > _MAX_SHARE_IN_WALLS:
        raise InputError(
            f"{share:.0%} of the positions in {settings.prior} lie in the walls of "
            f"{task.settings.env}, so it is from another maze or frame. Set prior_frame=maze2d "
            "for D4RL's maze2d files, and prior_frame=null for data from Gymnasium."
        )
