"""Prepares a run's prior data."""

import dataclasses
import hashlib

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data import sources
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.fitting import check_finite, fit_to_task
from acme_explore.envs import point_maze
from acme_explore.envs.maze import Cell, Maze
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

_ACTION_LIMIT = 1.0 - 1e-5


@dataclasses.dataclass(frozen=True)
class Prior:
    """Episodes as the agent sees them. Unless labels were asked for, they hold none."""

    episodes: tuple[Episode, ...]

    @property
    def transitions(self) -> int:
        return sum(episode.transitions for episode in self.episodes)

    def fingerprint(self) -> str:
        """Identifies the content, so that a resumed run can tell that its data changed."""
        digest = hashlib.sha256()
        for episode in self.episodes:
            for column in episode.rlds_steps().values():
                digest.update(column.tobytes())
        return digest.hexdigest()[:16]


def load_prior(
    settings: PriorSettings,
    task: Task,
    *,
    labeled: bool,
    on_progress: sources.OnProgress = lambda done, total: None,
) -> Prior:
    """Reads or generates the data and fits it to the task.

    Without `labeled`, rewards and terminals stop here: no node ever receives them.
    """
    generate = sources.GENERATED.get(str(settings.prior))
    if generate:
        episodes = generate(settings, task, on_progress)
    else:
        episodes = sources.read_stored(settings, task)
    if not labeled:
        episodes = [episode.unlabeled() for episode in episodes]
    if not generate:
        episodes = fit_to_task(episodes, settings, task)
    if labeled and task.maze and task.settings.goal:
        episodes = _with_task_labels(episodes, task.maze, task.settings.goal, settings.prior_seed)
    elif labeled:
        episodes = [_with_own_labels(e, index, settings.prior) for index, e in enumerate(episodes)]

    usable = tuple(_finished(episode) for episode in episodes if episode.transitions)
    if not usable:
        raise InputError(f"{settings.prior} holds no transitions: no episode has two steps.")
    return Prior(usable)


def _with_task_labels(episodes: list[Episode], maze: Maze, goal: Cell, seed: int) -> list[Episode]:
    """Labels the data for the maze's own goal. Stored labels would be for some other."""
    labeled, rng = [], np.random.default_rng(seed)
    for episode in episodes:
        labels = point_maze.true_labels(maze, goal, episode.observation[1:], rng)
        reward, discount = map(pad_last_step, labels)
        labeled.append(Episode(episode.observation, episode.action, reward, discount))
    return labeled


def _with_own_labels(episode: Episode, index: int, source: object) -> Episode:
    if episode.reward is None or episode.discount is None:
        raise InputError(
            f"{source} has no rewards, and this method trains on the data's own. "
            "Choose a method for unlabeled data, such as explore."
        )
    observation, columns = episode.observation, [episode.action, episode.reward, episode.discount]
    if episode.ends_unobserved:
        # The reward that ended the task counts. With discount 0 the successor is never read.
        observation = np.concatenate([observation, observation[-1:]])
    else:
        columns = [column[:-1] for column in columns]
    action, reward, discount = map(pad_last_step, columns)
    check_finite(reward + discount, f"{source}: the label of episode {index}")
    return Episode(observation, action, reward, discount)


def _finished(episode: Episode) -> Episode:
    """Returns float32 columns, with actions inside the range that tanh can reach."""
    action = pad_last_step(episode.action[:-1].clip(-_ACTION_LIMIT, _ACTION_LIMIT))
    reward, discount = (
        None if label is None else label.astype(np.float32)
        for label in (episode.reward, episode.discount)
    )
    return Episode(
        episode.observation.astype(np.float32), action.astype(np.float32), reward, discount
    )
