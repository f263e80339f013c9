"""The inverse dynamics network and its losses."""

import functools

import jax
import numpy as np
from pytest import approx

from acme_explore.agents.explore.learning import InverseModel
from acme_explore.networks.inverse_dynamics import InverseNetwork, action_errors
from acme_explore.networks.torsos import VectorTorso
from acme_explore.replay.batch import Batch

close = functools.partial(approx, abs=1e-5)
array = functools.partial(np.array, dtype=np.float32)
KEY = jax.random.key(0)


def test_action_losses():
    logits, labels = array([[2, 0, -1]] * 2), np.eye(3)[[0, 2]]
    errors = action_errors(outputs=logits, action=labels, is_discrete=True)
    assert errors.tolist() == close([0.169846, 3.169846])
    error = action_errors(outputs=array([0.5, -0.5]), action=array([1, 0]), is_discrete=False)
    assert error == 0.25


def test_the_inverse_model_labels_a_pair_with_the_action_between():
    rng = np.random.default_rng(0)
    now, action = array(rng.uniform(-1, 1, (2, 300, 32, 1)))
    model = InverseModel(InverseNetwork(VectorTorso(np.arange(1), 2), [32], 1), None, 1e-2, 0)
    state, _ = model.update(model.init(KEY), Batch(now, action, None, None, now + action), KEY)
    pair = Batch(array([[0]]), np.nan, None, None, array([[0.5]]))
    assert model.label(model.weights(state), pair).action.item() == approx(0.5, abs=0.03)
