import numpy as np
import pytest
from env_helpers import reset_env
from pytest import approx


@pytest.mark.parametrize(
    ("body", "size", "speed", "k", "height", "bonus"),
    [
        ("cheetah", 17, 8, 0, 0, 0),
        ("walker2d", 17, 8, 3, 1.3, 1),
        ("hopper", 11, 5, 3, 1.3, 1),
        ("ant", 27, 13, 3, 0.57, 1),
    ],
)
def test_runners_reward_the_state_before_the_step_and_end_by_time(
    body, size, speed, k, height, bonus
):
    environment, state = reset_env(f"mbbl/{body}", max_episode_steps=150)
    action = np.full(environment.spec.action_size, 0.8)
    for step in range(1, 151):
        timestep = environment.step(action)
        expected = state[speed] - k * (state[0] - height) ** 2 - 0.1 * action @ action + bonus
        assert timestep.reward == approx(expected, abs=1e-4)
        assert (timestep.last(), timestep.discount) == (step == 150, 1)
        state = timestep.observation
    assert len(state) == size
