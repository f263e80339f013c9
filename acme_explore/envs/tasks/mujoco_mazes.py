"""D4RL's and OGBench's mazes, both with OGBench's robots (Park et al., 2025).

OGBench's ant has D4RL's gears and time step, which Gymnasium's does not.
"""

import os
import tempfile
from typing import Any
from xml.etree import ElementTree

import numpy as np
from ogbench.locomaze.ant import AntEnv
from ogbench.locomaze.maze import make_maze_env

from acme_explore.envs.maze import Cell, Maze
from acme_explore.envs.task_info import Goal
from acme_explore.envs.tasks.mazes import GoalMaze, standard_maze

_WALL_HEIGHT = 2.0
_D4RL_GOAL_JITTER = (0.0, 1.0), (0.0, 0.5)
_GOAL_RADIUS = {"antmaze": 0.5, "pointmaze": 1.0}


class _MujocoMaze(GoalMaze):
    def __init__(self, body: Any, start: Cell, goal: Goal, start_jitter: float) -> None:
        super().__init__(start, goal)
        self.body, self._start_jitter = body, start_jitter
        self.observation_space, self.action_space = body.observation_space, body.action_space

    def put_at(self, centre: np.ndarray) -> None:
        self.body.reset(seed=int(self.np_random.integers(2**31)))
        # OGBench's own start position would not follow the seed.
        self.body.set_xy(centre + self.np_random.uniform(-1, 1, 2) * self._start_jitter)

    def move(self, action: np.ndarray) -> None:
        self.body.step(action)

    def state(self) -> np.ndarray:
        return self.body.get_ob()

    def close(self) -> None:
        self.body.close()


class D4rlAntMaze(_MujocoMaze):
    """The reward is 1 at the goal and 0 elsewhere, as in D4RL's AntMaze v2."""

    def __init__(self, layout: str, start: Cell, goal: Cell) -> None:
        maze = standard_maze(layout, in_d4rl_frame=True)
        target = Goal(maze, goal, _GOAL_RADIUS["antmaze"], _D4RL_GOAL_JITTER, min_reward=0.0)
        super().__init__(_ant_among_walls(maze), start, target, start_jitter=0.1)


class OgbenchMaze(_MujocoMaze):
    """The reward is 0 at the goal and -1 elsewhere, as in OGBench's single-task mazes."""

    def __init__(self, name: str, start: Cell, goal: Cell) -> None:
        kind, _, layout = name.partition("-")
        body = make_maze_env(kind.removesuffix("maze"), "maze", maze_type=layout)
        os.remove(body.fullpath)  # The library leaves a file behind for each environment.
        target = Goal(Maze.of(body.maze_map, in_d4rl_frame=True), goal, _GOAL_RADIUS[kind])
        super().__init__(body, start, target, start_jitter=1.0)

    def put_at(self, centre: np.ndarray) -> None:
        super().put_at(centre)
        # The solver's first guess is left over from OGBench's own unseeded start position.
        self.body.data.qacc_warmstart[:] = 0


def _ant_among_walls(maze: Maze) -> AntEnv:
    model = ElementTree.parse(AntEnv.xml_file)
    (world,) = model.findall("worldbody")
    half_sizes = f"{maze.cell_size / 2} {maze.cell_size / 2} {_WALL_HEIGHT / 2}"
    for row, column in np.argwhere(maze.walls):
        x, y = maze.centre((row, column))
        place = {"pos": f"{x} {y} {_WALL_HEIGHT / 2}", "size": half_sizes}
        ElementTree.SubElement(world, "geom", place, type="box", conaffinity="1", material="wall")
    with tempfile.NamedTemporaryFile(suffix=".xml") as file:
        model.write(file.name)
        return AntEnv(file.name)
