from gymnasium_robotics.envs.maze import maps

from acme_explore.envs.maze import Maze
from acme_explore.envs.tasks.mazes import standard_maze


def test_the_layouts_are_d4rls():
    for name, rows in (
        ("umaze", maps.U_MAZE),
        ("medium", maps.MEDIUM_MAZE),
        ("large", maps.LARGE_MAZE),
    ):
        assert standard_maze(name) == Maze.of(rows)
