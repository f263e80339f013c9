"""The options and names that a user's own parts may have."""

import dataclasses
from types import SimpleNamespace

import jax
import numpy as np
import pytest
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore import parts
from acme_explore.errors import InputError
from acme_explore.networks import numpy_policy
from acme_explore.networks.numpy_mlp import ACTIVATIONS
from acme_explore.runtime.experiment import check_compatible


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


class Named(SimpleNamespace):
    __hash__, __eq__ = object.__hash__, object.__eq__


def problems(name, table, labelers):
    """Returns the refusal, if any, of ExPLORe with one more labeler."""
    experiment = experiment_of(
        CORRIDOR, labelers=labelers, use_rnd_online=True, bc_pretrain_rollin=0.5
    )
    prior = experiment.agent_spec.prior
    prior = dataclasses.replace(prior, labelers=(*prior.labelers, Named(name=name, table=table)))
    agent_spec = dataclasses.replace(experiment.agent_spec, prior=prior)
    try:
        check_compatible(agent_spec, experiment.config.run, experiment.task)
    except InputError as error:
        return [str(error)]
    return []


@pytest.mark.parametrize("labelers", ["learner", "nodes"])
def test_a_labeler_cannot_have_the_name_of_another_model(labelers):
    assert problems("mine", "my_rows", labelers) == []  # RND is in both streams, and counts once.
    for name in "rnd", "policy", "clone":
        (problem,) = problems(name, "my_rows", labelers)
        assert f"name '{name}'" in problem


@pytest.mark.parametrize(
    ("name", "table"),
    [
        *((name, "my_rows") for name in ("learner", "learner_1", "actor_0", "evaluator", "reverb")),
        *(("mine", table) for table in ("online", "incoming", "control", "weights/policy")),
    ],
)
def test_a_labeler_node_cannot_have_a_name_or_table_that_is_taken(name, table):
    (problem,) = problems(name, table, "nodes")
    assert (f"table '{table}'" if name == "mine" else f"name '{name}'") in problem
    assert problems(name, table, "learner") == []  # There it has neither a node nor a table.
