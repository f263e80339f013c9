import numpy as np
import pytest
from env_helpers import make_task, prior_transitions


@pytest.mark.parametrize("env", ["maze/car-medium", "maze/pixels-umaze"])
def test_waypoints_do_not_depend_on_the_goal(env):
    tasks = [make_task(env, goal=goal, pixels="pixels" in env) for goal in (None, (1, 2))]
    one, other = (prior_transitions(each, "waypoints", False, prior_steps=3000) for each in tasks)
    np.testing.assert_array_equal(one.observation, other.observation)
    assert np.isnan(one.reward).all()
    labeled = prior_transitions(tasks[1], "waypoints", prior_steps=3000)
    assert 0 < labeled.mask.mean() < 1 and np.array_equal(labeled.reward, -labeled.mask)
