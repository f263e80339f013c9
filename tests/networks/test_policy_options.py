"""The options of a policy network, which the actors' NumPy code must compute too."""

import jax
import numpy as np
import pytest

from acme_explore import parts
from acme_explore.errors import InputError
from acme_explore.networks import numpy_policy
from acme_explore.networks.numpy_mlp import ACTIVATIONS


@pytest.mark.parametrize(
    "options",
    [
        *({"activation": name} for name in ACTIVATIONS),
        {"layer_norm": True},
        {"layer_norm": True, "activation": "tanh"},
        {"compute_dtype": "bfloat16"},
    ],
    ids=str,
)
def test_actors_compute_the_learners_policy_with_each_option(options):
    policy, rng = parts.Policy(3, (8, 8), 2, **options), np.random.default_rng(0)
    shapes = jax.eval_shape(policy.init, jax.random.key(0))
    params = jax.tree.map(lambda each: rng.normal(0, 0.4, each.shape).astype("f"), shapes)
    seen, noise = rng.normal(size=(16, 3)).astype("f"), rng.normal(size=(16, 2)).astype("f")
    mean, log_std = jax.jit(policy)(params, seen)
    np.testing.assert_allclose(
        numpy_policy.noisy_action(policy.inference_params(params), seen, noise),
        np.tanh(mean + np.exp(log_std) * noise),
        atol=0.03 if "compute_dtype" in options else 1e-5,  # Actors always compute in float32.
    )


@pytest.mark.parametrize(("option", "value"), [("residual", True), ("dropout", 0.1)])
def test_a_policy_refuses_options_that_actors_cannot_compute(option, value):
    with pytest.raises(InputError, match=f"{option}={value}.*Leave it out"):
        parts.Policy(3, (8, 8), 2, **{option: value})
    parts.Policy(3, (8, 8), 2, **{option: type(value)()})
