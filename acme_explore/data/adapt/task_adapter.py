"""`TaskAdapter`: converts stored episodes to the form that an agent trains on, or refuses them."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.cameras import Encode
from acme_explore.data.adapt.episode_adapter import EpisodeAdapter
from acme_explore.data.episode import LABELS, Episode, describe
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.specs.task_spec import ACHIEVED, STATE, choose_keys

ACTION_LIMIT = 1.0 - 1e-5  # A tanh policy cannot reach the bounds themselves.
_MAX_SHARE_IN_WALLS = 0.05


class TaskAdapter(EpisodeAdapter):
    """An `EpisodeAdapter` that also checks each episode against a task.

    Its episodes have finite observations of the task's size (single frames, for pixels), and
    actions scaled so that the task's bounds are [-1, 1].
    """

    def __init__(
        self,
        source: Source,
        settings: PriorSettings,
        task: Task,
        labeled: bool,
        unread: Sequence[str] = (),
        actions: bool = True,
        encode: Encode | None = None,
    ) -> None:
        settings = dataclasses.replace(
            settings,
            prior_rewards=settings.prior_rewards and labeled,
            prior_actions=settings.prior_actions and actions,
        )
        self._needs_actions, self._may_lack_labels = actions, settings.has_labels
        self._masker = KeyMasker(task, unread) if unread else None
        read_keys = self._masker.read_keys if self._masker else ()
        super().__init__(
            source, settings, task, for_training=True, read_keys=read_keys, encode=encode
        )
        self._spec, self._env, self._maze = task.spec, task.settings.env, task.maze
        self._positions = self._in_walls = 0

    def __call__(self, episode: Episode, index: int) -> Episode:
        action = episode.columns.get("action")
        is_discrete = action is not None and action.ndim == 1 and action.dtype.kind in "iu"
        if is_discrete and self._needs_actions and not self._spec.choices:
            raise InputError(
                f"{self._name} does not fit the environment. Its `actions` are discrete, "
                f"{describe(action)}, and {self._env} takes continuous ones."
            )
        episode = super().__call__(episode, index)
        if self._masker:
            masked = self._masker(episode.columns["observation"])
            episode = episode.replacing("observation", {"": masked})
        if not self._needs_actions:
            zeros = np.zeros((episode.steps, self._spec.env_action_size), np.float32)
            episode = episode.replacing("action", {"": zeros})
        self._check_sizes(episode)
        # Only an action that ends the task can be used without its outcome.
        used = episode.rows if episode.terminated else episode.transitions
        for name, column in episode.columns.items():
            where = f"{self._name}: the `{name}` of episode {index}"
            if name in LABELS and self._may_lack_labels:
                column = np.where(np.isnan(column), 0, column)  # NaN stands for not known.
            _check_finite(column if name == "observation" else column[:used], where)
        if self._maze:
            self._positions += episode.steps
            self._in_walls += (~self._maze.is_open(episode.columns["observation"][:, :2])).sum()
        action = self._spec.from_env_actions(episode.columns["action"])
        if not self._needs_actions:
            action = np.full_like(action, np.nan)  # A run that reads one stops with an error.
        elif self._spec.choices and not action[:used].any(axis=1).all():
            raise InputError(
                f"{self._name}: episode {index} has an action that {self._env} does not. Its "
                f"actions are the whole numbers from {self._spec.choices[0]} to "
                f"{self._spec.choices[-1]}."
            )
        return episode.replacing("action", {"": action})

    def check_inside_maze(self) -> None:
        """Raises `InputError` if too many of the positions seen so far lie in the maze's walls.

        Data in the wrong coordinate frame has the right shapes, so only this check finds it.
        """
        if self._in_walls > _MAX_SHARE_IN_WALLS * self._positions:
            raise InputError(
                f"{self._in_walls / self._positions:.0%} of the positions in {self._name} lie in "
                f"the walls of {self._env}, so it is from another maze or frame. Set "
                "prior_frame=maze2d for D4RL's maze2d files, and prior_frame=null for data from "
                "Gymnasium."
            )

    def _check_sizes(self, episode: Episode) -> None:
        if "action" not in episode.columns:
            cause = (
                "has no `actions`" if self._settings.prior_actions else "has prior_actions=false"
            )
            raise InputError(
                f"{self._name} {cause}, and this method needs the actions. Use other data, or a "
                "method that does without: explore_bco, bco or gaifo."
            )
        found = [episode.columns[name].shape[1:] for name in ("observation", "action")]
        needed = [
            (self._spec.observation_size // self._spec.frame_stack,),
            (self._spec.env_action_size,),
        ]
        if found != needed:
            joined = ", ".join(self.observation_keys)
            raise InputError(
                f"{self._name} does not fit the environment. It has `observations` of shape "
                f"{found[0]}{joined and f' ({joined})'} and `actions` of shape {found[1]}; "
                f"{self._env} needs {needed[0]} and {needed[1]}. Use data from this environment, "
                "or set observation_keys, prior_observation_keys or prior_frame."
            )


def _check_finite(column: np.ndarray, what: str) -> None:
    if not np.isfinite(column).all():
        step = np.argwhere(~np.isfinite(column))[0, 0]
        raise InputError(f"{what} is NaN or infinite at step {step}. Mend or remove it.")


class KeyMasker:
    """Replaces the `unread` entries of flat observations with zeros, or adds them as zeros.

    Attributes:
      read_keys: The other entries, which are the ones to read from the data.
    """

    def __init__(self, task: Task, unread: Sequence[str]) -> None:
        spec, name = task.spec, task.settings.env
        keys = spec.observation_keys or ()
        hidden = choose_keys(keys, unread, where=name)
        self.read_keys = kept = tuple(key for key in keys if key not in hidden)
        self._size, self._kept = spec.observation_size, spec.columns(kept, name)
        is_maze = task.maze and {ACHIEVED, STATE} == set(kept)
        self._maze_columns = spec.columns([ACHIEVED, STATE], name) if is_maze else ()

    def __call__(self, observation: np.ndarray) -> np.ndarray:
        """Returns [N, observation_size] observations from [N, size] stored ones.

        An unexpected size is returned unchanged, so that the caller's size check refuses it.
        """
        masked, size = np.zeros((len(observation), self._size), np.float32), observation.shape[1]
        if size == len(self._maze_columns) - 2:  # States alone, which begin with x and y.
            masked[:, self._maze_columns] = np.hstack([observation[:, :2], observation])
        elif size == self._size:
            masked[:, self._kept] = observation[:, self._kept]
        elif size == len(self._kept):
            masked[:, self._kept] = observation
        else:
            return observation
        return masked
