"""The names and tables that a user's own labelers may have."""

import dataclasses
from types import SimpleNamespace

import pytest
from helpers import CORRIDOR
from workbench import experiment_of

from acme_explore.errors import InputError
from acme_explore.runtime.experiment import check_compatible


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
    # RND labels both replay sources, and must not clash with itself.
    assert problems("mine", "my_table", labelers) == []
    for name in "rnd", "policy", "clone":
        (problem,) = problems(name, "my_table", labelers)
        assert f"name '{name}'" in problem


@pytest.mark.parametrize(
    ("name", "table"),
    [
        *(
            (name, "my_table")
            for name in ("learner", "learner_1", "actor_0", "evaluator", "reverb")
        ),
        *(("mine", table) for table in ("online", "incoming", "control", "weights/policy")),
    ],
)
def test_a_labeler_node_cannot_have_a_name_or_table_that_is_taken(name, table):
    (problem,) = problems(name, table, "nodes")
    assert (f"table '{table}'" if name == "mine" else f"name '{name}'") in problem
    assert problems(name, table, "learner") == []  # There it has neither a node nor a table.
