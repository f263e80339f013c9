"""A user's policy is refused unless the actors compute exactly what was trained."""

import dataclasses
from types import SimpleNamespace

import haiku as hk
import jax.numpy as jnp
import pytest
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore import parts
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import check_compatible

TANH = parts.Policy(1, (4,), 1, activation="tanh")
RESIDUAL = parts.Mlp(1, (4,), 2, residual=True)
HAIKU = hk.transform(lambda: hk.nets.MLP([4, 2])(jnp.zeros((1, 1))))


def check(init, weights=lambda params: params):
    experiment = experiment_of(CORRIDOR)
    rule = SimpleNamespace(name="policy", init=init, weights=weights)
    run = dataclasses.replace(experiment.config.run, method="mine:method")
    check_compatible(dataclasses.replace(experiment.agent_spec, rule=rule), run, experiment.task)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((TANH.init,), "lack the policy's activation"),
        ((HAIKU.init,), "not an MLP that the actors can run"),
        ((parts.Mlp(1, (4,), 1).init,), "have 1 outputs"),
        ((RESIDUAL.init, RESIDUAL.inference_params), "cannot run a residual"),
    ],
)
def test_weights_that_the_actors_would_misread_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        check(*arguments)
    check(TANH.init, TANH.inference_params)
    check(parts.Policy(1, (4,), 1).init)
