"""What `load_policy` returns lies in the environment's action space."""

import io

import numpy as np
import pytest
from env_helpers import make_task
from gymnasium import spaces

from acme_explore import InputError, load_policy
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.networks.policy_description import Head


def exported(path, observations=None, actions=None, without=()):
    """Returns a policy whose actions all grow with the sum of the observation."""
    env_kwargs = {"observations": observations, "actions": actions}
    spec = make_task("unusual:Still", env_kwargs=env_kwargs).spec
    layer = {
        "w": np.ones((spec.observation_size, spec.action_size), np.float32),
        "b": np.zeros(spec.action_size, np.float32),
    }
    head = Head.ACTION_VALUES if spec.choices else Head.DETERMINISTIC
    content = ExportedPolicy({"layer_0": layer, "head": np.array(head)}, spec).to_bytes()
    arrays = np.load(io.BytesIO(content))
    np.savez(path / "policy.npz", **{k: v for k, v in arrays.items() if k not in without})
    return load_policy(path / "policy.npz")


@pytest.mark.parametrize(
    "actions",
    [
        spaces.Box(-0.1, 0.3, (2,), np.float64),
        spaces.Box(-0.1, 0.3, (2,), np.float32),
        spaces.Box(-0.1, 0.3, (2,), np.float16),
        spaces.Box(1e6 + 0.01, 1e6 + 0.02, (1,), np.float64),
        spaces.Box(-1, 1, (1, 2)),
        spaces.Box(-1, 1, ()),
        spaces.Discrete(3, start=-1),
    ],
    ids=str,
)
@pytest.mark.parametrize("shape", [(3,), (1, 3), (3, 1), (2, 3), ()], ids=str)
def test_actions_lie_in_the_action_space(tmp_path, actions, shape):
    policy = exported(tmp_path, spaces.Box(-99, 99, shape), actions)
    for value in -99, 0.1, 99:
        action = policy(np.full(shape, value, np.float32))
        assert action.shape == actions.shape and actions.contains(action)
    assert policy(np.zeros((5, *shape), np.float32)).shape == (5, *actions.shape)


def test_a_file_that_states_no_type_keeps_within_float64_bounds(tmp_path):
    actions = spaces.Box(-0.1, 0.1, (2,), np.float64)
    policy = exported(tmp_path, actions=actions, without=["action_dtype"])
    assert actions.contains(policy(np.full(3, 99.0)))


def test_each_of_a_batch_of_byte_arrays_is_read_as_it_is_alone(tmp_path):
    policy = exported(tmp_path, spaces.Box(0, 255, (2, 2), np.uint8))
    observation = np.array([[1, 0], [0, 0]], np.uint8)
    assert policy(observation[None])[0] == pytest.approx(np.tanh([1, 1]))
    assert policy(observation) == pytest.approx(np.tanh([1, 1]))


@pytest.mark.parametrize(
    ("observation", "message"),
    [(np.full((2, 3), np.nan), "NaN"), (np.zeros((3, 2)), r"shape \(2, 3\), not \(3, 2\)")],
)
def test_an_observation_that_has_no_action_is_refused(tmp_path, observation, message):
    with pytest.raises(InputError, match=message):
        exported(tmp_path, spaces.Box(-1, 1, (2, 3)))(observation)
