import numpy as np
from env_helpers import reset_env
from pytest import approx


def test_a_visible_goal_is_rewarded_and_does_not_end_the_episode():
    environment, first = reset_env(
        "maze/thin-small", show_goal=True, goal=(1, 2), success_at="last"
    )
    achieved, goal, state = first.reshape(3, 2)
    assert np.array_equal(achieved, state) and goal == approx([1, 0], abs=0.35)
    results = []
    for move in (goal - state) / 2, (goal - state) / 2, [0.9, 0]:
        timestep = environment.step(np.array(move) / 0.95)
        results.append((timestep.reward, environment.success, timestep.last()))
    assert results[1:] == [(0, True, False), (-1, False, False)]


def test_a_custom_achieved_goal():
    environment, _ = reset_env("toys:Reach", achieved_goal="toys:mirrored")
    observation = environment.step(np.ones(2)).observation
    assert observation[[0, 1, 4, 5]].tolist() == [-0.25, -0.25, 0.25, 0.25]


def test_goal_rollouts_see_the_state_then_the_goal_of_the_reset():
    environment, first = reset_env("toys:Reach", goal_rollouts=True, env_kwargs={"drift": 1})
    assert environment.step(np.ones(2)).observation.tolist() == [0.25, 0.25, *first[2:]]
    assert first[2:].all()
