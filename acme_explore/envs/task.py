"""A task: an environment's settings, and what is known about it before it runs."""

import dataclasses
from typing import TYPE_CHECKING

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.maze import MIN_REWARD, Maze
from acme_explore.envs.spaces import read_spec
from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError

if TYPE_CHECKING:
    from acme_explore.envs.environment import Environment


@dataclasses.dataclass(frozen=True)
class Task:
    """Plain data, so that a node can hold it without a simulator."""

    settings: TaskSettings
    spec: TaskSpec
    maze: Maze | None = None

    @property
    def min_reward(self) -> float | None:
        """The lowest raw reward, if the task states one."""
        return MIN_REWARD if self.maze else None

    def make_environment(self) -> "Environment":
        return _open(self.settings)[0]


def load_task(settings: TaskSettings) -> Task:
    """Makes the environment once, to check it and to read its spaces."""
    if not settings.env:
        raise InputError("No environment is set. Add one, such as env=Pendulum-v1.")
    environment, maze = _open(settings)
    environment.close()
    return Task(settings, environment.spec, maze)


def _open(settings: TaskSettings) -> tuple["Environment", Maze | None]:
    # Not at the top, so that a recipe can be built where no simulator is installed.
    from acme_explore.envs import point_maze, registry
    from acme_explore.envs.environment import DEFAULT_TIME_LIMIT, Environment

    if settings.goal is None:
        maze = None
        env, own_limit = registry.make_env(settings.env, settings.env_kwargs)
    else:
        env, own_limit, maze = point_maze.open_point_maze(settings.env, settings.env_kwargs)
        env = point_maze.HiddenGoal(env, maze, start=settings.start, goal=settings.goal)
    spec = read_spec(env, settings.env, settings.observation_keys)
    time_limit = settings.max_episode_steps or own_limit or DEFAULT_TIME_LIMIT
    return Environment(env, spec, time_limit), maze
