import pytest
from env_helpers import make_task

from acme_explore.errors import InputError


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"env": "d4rl/antmaze-lrage"}, "Did you mean 'd4rl/antmaze-large'"),
        ({"env": "adroit/door", "goal": (1, 1)}, "no maze"),
        ({"env": "maze/car-medium", "goal": (0, 0)}, "not an open cell"),
        ({"env": "maze/car-medium", "env_kwargs": {"wheels": 3}}, "env_kwargs"),
    ],
)
def test_mistakes_about_built_in_tasks_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        make_task(**settings)
