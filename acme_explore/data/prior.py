"""Prepares a run's prior data."""

import dataclasses
import hashlib

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data import sources
from acme_explore.data.episode import Episode, pad_last_step
from acme_explore.data.fitting import check_finite, fit_to_task
from acme_explore.envs import point_maze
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
    if labeled:
        episodes = _with_true_labels(episodes, settings, task)

    usable = tuple(_finished(episode) for episode in episodes if episode.transitions)
    if not usable:
        raise InputError(f"{settings.prior} holds no transitions: no episode has two steps.")
    return Prior(usable)


def _with_true_labels(
    episodes: list[Episode], settings: PriorSettings, task: Task
) -> list[Episode]:
    """A maze labels data for its own goal; other tasks take the data's labels."""
    labeled = []
    rng = np.random.default_rng(settings.prior_seed)
    for index, episode in enumerate(episodes):
        if task.maze and task.settings.goal:
            labels = point_maze.true_labels(
                task.maze, task.settings.goal, episode.observation[1:], rng
            )
            labeled.append(
                Episode(episode.observation, episode.action, *map(pad_last_step, labels))
            )
            continue
        if episode.reward is None or episode.discount is None:
            raise InputError(
                f"{settings.prior} has no rewards, and this method trains on the data's own. "
                "Choose a method for unlabeled data, such as explore."
            )
        observation, columns = (
            episode.observation,
            [episode.action, episode.reward, episode.discount],
        )
        if episode.ends_unobserved:
            # The reward that ended the task counts. With discount 0 the successor is never read.
            observation = np.concatenate([observation, observation[-1:]])
        else:
            columns = [column[:-1] for column in columns]
        action, reward, discount = map(pad_last_step, columns)
        check_finite(reward + discount, f"{settings.prior}: the label of episode {index}")
        labeled.append(Episode(observation, action, reward, discount))
    return labeled


def _finished(episode: Episode) -> Episode:
    """Returns float32 columns, with actions inside the range that tanh can reach."""
    action = np.clip(episode.action, -_ACTION_LIMIT, _ACTION_LIMIT)
    columns = (episode.observation, pad_last_step(action[:-1]), episode.reward, episode.discount)
    return Episode(*(None if c is None else c.astype(np.float32) for c in columns))  # type: ignore[arg-type]
