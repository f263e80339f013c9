"""The built-in tasks, by the names that `env=` takes."""

import dataclasses
import importlib
from typing import Any, NamedTuple

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.maze import Cell
from acme_explore.envs.registry import construct
from acme_explore.errors import InputError
from acme_explore.utils.installation import require_extra


class Entry(NamedTuple):
    """How to make a built-in task.

    Attributes:
      factory: `module:class`, within this package.
      variant: The factory's first argument.
      goal: The default goal of a maze. It is None for other tasks.
    """

    factory: str
    variant: str
    time_limit: int
    goal: Cell | None = None


# The goal of OGBench's first task in each layout.
_OGBENCH_GOALS = {"medium": (6, 6), "large": (7, 10), "giant": (10, 14)}

TASKS = {
    "d4rl/antmaze-umaze": Entry("mujoco_mazes:D4rlAntMaze", "umaze", 700, (3, 1)),
    "d4rl/antmaze-medium": Entry("mujoco_mazes:D4rlAntMaze", "medium", 1000, (6, 6)),
    "d4rl/antmaze-large": Entry("mujoco_mazes:D4rlAntMaze", "large", 1000, (7, 9)),
    **{
        f"ogbench/{body}-{layout}": Entry(
            "mujoco_mazes:OgbenchMaze", f"{body}-{layout}", 1000, goal
        )
        for body in ("pointmaze", "antmaze")
        for layout, goal in _OGBENCH_GOALS.items()
    },
    "ogbench/cube-single": Entry("manipulation:Manipulation", "single", 200),
    "ogbench/cube-double": Entry("manipulation:Manipulation", "double", 500),
    "ogbench/scene": Entry("manipulation:Manipulation", "scene", 750),
    "adroit/pen": Entry("adroit:BinaryAdroit", "Pen", 100),
    "adroit/door": Entry("adroit:BinaryAdroit", "Door", 200),
    "adroit/relocate": Entry("adroit:BinaryAdroit", "Relocate", 200),
    "cog/pickplace": Entry("cog:Cog", "PickTray", 40),
    "cog/closed-drawer": Entry("cog:Cog", "DoubleDrawerOpenGraspNeutral", 50),
    "cog/blocked-drawer": Entry("cog:Cog", "DoubleDrawerCloseOpenGraspNeutral", 80),
    "fetch/pick-and-place": Entry("operated_arm:OperatedArm", "PickAndPlace", 50),
    "maze/car-medium": Entry("numpy_mazes:CarMaze", "medium", 300, (6, 6)),
    "maze/car-large": Entry("numpy_mazes:CarMaze", "large", 400, (7, 10)),
    "maze/pixels-umaze": Entry("numpy_mazes:PixelMaze", "umaze", 100, (3, 1)),
    "maze/thin-small": Entry("numpy_mazes:ThinPointMaze", "small", 50, (4, 1)),
    "maze/thin-large": Entry("numpy_mazes:ThinPointMaze", "large", 50, (10, 10)),
    "mbbl/cheetah": Entry("locomotion:Runner", "HalfCheetah", 1000),
    "mbbl/walker2d": Entry("locomotion:Runner", "Walker2d", 1000),
    "mbbl/hopper": Entry("locomotion:Runner", "Hopper", 1000),
    "mbbl/ant": Entry("locomotion:Runner", "Ant", 1000),
}
# Simulators with subtasks, as `module:class` and its arguments. They state their own lengths.
CHAINS = {
    "chain/latch": ("latch:Latch",),
    "chain/fetch": ("fetch_chain:FetchChain",),
    "surrol/bipeg-transfer": ("surrol_chain:Surrol", "BiPegTransfer-v0"),
    "surrol/bipeg-board": ("surrol_chain:Surrol", "BiPegBoard-v0"),
    "surrol/match-board": ("surrol_chain:Surrol", "MatchBoard-v0"),
}


def can_wander(name: str) -> bool:
    """Returns whether the task has a `wander` method, which records `prior=waypoints`."""
    return name in TASKS and name.startswith(("maze/", "ogbench/cube", "ogbench/scene"))


def make_chain(settings: TaskSettings) -> Any:
    """Returns the simulator of a task in `CHAINS`."""
    factory, *arguments = CHAINS[settings.env]
    return construct(settings.env, _import_factory(factory), *arguments, **settings.env_kwargs)


def make_task(settings: TaskSettings) -> tuple[Any, int]:
    """Returns the environment and its time limit."""
    entry = TASKS[settings.env]
    if entry.factory.startswith(("mujoco_mazes:", "manipulation:")):
        require_extra("ogbench", f"env={settings.env}")
    factory = _import_factory(entry.factory)
    if entry.goal:
        arguments: tuple = settings.start, settings.goal or entry.goal
    elif settings.goal:
        raise InputError(f"{settings.env} is no maze, so it takes no goal=. Set goal=null.")
    else:
        arguments = (settings.max_episode_steps or entry.time_limit,)
    env = construct(settings.env, factory, entry.variant, *arguments, **settings.env_kwargs)
    if settings.env.startswith("d4rl/") and not settings.goal:
        # With the default goal, the labels stored in D4RL's data are already the true ones.
        env.task_info = dataclasses.replace(env.task_info, labels=None)
    return env, entry.time_limit


def _import_factory(factory: str) -> Any:
    module, _, name = factory.partition(":")
    return getattr(importlib.import_module(f"{__package__}.{module}"), name)
