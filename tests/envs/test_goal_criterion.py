import pytest
from pytest import approx

from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task


@pytest.mark.parametrize(
    ("env", "settings", "radius"),
    [
        ("FetchReach-v4", {}, 0.05),
        ("HandReach-v3", {}, 0.01),
        ("PointMaze_UMaze-v3", {}, 0.45),
        ("PointMaze_UMaze-v3", {"goal": (3, 1), "show_goal": True}, 0.45),
        ("d4rl/antmaze-umaze", {"show_goal": True}, 0.5),
        ("HandManipulateEgg-v1", {}, None),
    ],
)
def test_probing_finds_the_goal_radius(env, settings, radius):
    found = load_task(TaskSettings(env, **settings)).goal_criterion
    assert found.problem is None and found.radius == (radius and approx(radius, rel=1e-5))
