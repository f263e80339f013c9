"""`standardize_observations`, in the learner and in the actors."""

from types import SimpleNamespace

import numpy as np
import pytest
import toys
from corridor_parts import KEY
from helpers import CORRIDOR, STUDIO, WINDOWS, exported_successes, summary, train_alone
from pytest import approx
from workbench import experiment_of

from acme_explore.agents.core.standardizing import Standardizing, standardized_batch, unit_scales
from acme_explore.errors import InputError
from acme_explore.networks.numpy_policy import standardized
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout


def test_the_model_sees_standard_deviations_and_the_actors_get_the_moments():
    spy = SimpleNamespace(
        name="policy", init=lambda key: None, update=lambda _, b, key: (b, {}), weights=lambda _: {}
    )
    model = Standardizing(spy, TransitionLayout(2, 1))
    observation = np.float32([[[10, 7], [30, 7]]])
    state, _ = model.update(model.init(KEY), Batch(observation, 0, 0, 0, observation + 10), KEY)
    scales, one = model.weights(state)["scales"], 3 * np.arcsinh(1 / 3)
    assert (scales["mean"][0], scales["std"][0]) == approx((20, 10), rel=1e-3)
    assert state.model.observation[0, :, 0] == approx([-one, one], abs=1e-3)
    assert state.model.next_observation[0, 0, 0] == approx(0, abs=1e-3)
    assert np.abs(state.model.observation[0, :, 1]).max() < 0.01  # A constant stays near zero.


@pytest.mark.runs
@pytest.mark.parametrize("source", [CORRIDOR, WINDOWS])
def test_a_run_learns_in_other_units_and_its_exported_policy_does_too(tmp_path, source):
    units = {"gain": 30, "offset": 300}
    # The labelers read raw observations, so they are left out.
    settings = {"env": "toys:in_units", "env_kwargs": units, "offline_ratio": 0, "coeff": 0}
    run = train_alone(source, tmp_path / "run", standardize_observations=True, **settings)
    assert summary(run)["final_success"] == 1
    assert exported_successes(run, toys.in_units(**units), tmp_path, version=4) == 1


def test_images_are_refused():
    with pytest.raises(InputError, match="is for vectors"):
        _ = experiment_of(STUDIO, standardize_observations=True).agent_spec


def test_the_learner_and_the_actors_agree_at_every_size():
    sizes = np.geomspace(1e-9, 1e18, 200, dtype=np.float32)
    values = np.concatenate([-sizes, [0], sizes], dtype=np.float32)[:, None]
    batch = Batch(*[values] * len(Batch._fields))
    expected = standardized(np, {"mean": 0, "std": 1}, values)
    for column in "observation", "next_observation":
        found = getattr(standardized_batch(unit_scales(1), batch), column)
        np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-6)


def test_the_largest_observations_stay_finite():
    batch = Batch(*[np.array([[-3e38], [3e38]], np.float32)] * len(Batch._fields))
    assert np.isfinite(standardized_batch(unit_scales(1), batch).observation).all()
