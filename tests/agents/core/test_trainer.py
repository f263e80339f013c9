"""The trainer's compiled loop."""

import threading

import jax
import numpy as np
import pytest
from corridor_parts import agent_spec, random_batch, view_of
from helpers import same_bits

from acme_explore.agents.core.steps import learner_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.errors import NonFiniteError
from acme_explore.replay.samplers import Inputs


def test_the_matmul_precision_reaches_the_compiled_step():
    parts, seen = agent_spec(method="online"), []

    def step(states, inputs, index, key):
        seen.append(jax.config.jax_default_matmul_precision)
        return states, {}

    Trainer([parts.rule], step, Inputs(), seed=0, precision="highest")
    assert seen[-1] == "highest"


def test_a_step_is_traced_once_and_its_result_ignores_how_calls_are_cut():
    parts, view = agent_spec(method="online"), view_of(random_batch(50))
    step, traces = learner_step(parts, with_labelers=True), []

    def counted(*arguments):
        traces.append(None)
        return step(*arguments)

    results = []
    for cuts in [(0, 10), (0, 1, 5, 10)]:
        trainer = Trainer([parts.rule], counted, Inputs(view), seed=3)
        at_start, done = len(traces), 0
        for stop in cuts:
            while done < stop:
                done = trainer.advance(Inputs(view), done, stop)
        assert len(traces) == at_start
        results.append((trainer.save(), trainer.take_metrics()))
    assert same_bits(*results)


def test_the_host_works_while_the_device_does():
    fetched = threading.Event()

    class Pending:
        """A total on an accelerator. On a CPU, JAX has run a loop by the time its call returns."""

        is_ready = fetched.is_set

        def block_until_ready(self):
            assert fetched.wait(30)

        def __array__(self):
            return np.array(1.0 if fetched.is_set() else np.nan)

    class Accelerator:
        def compile(self, loop, carry, call):
            return lambda carry, call: (carry[0], {"policy": {"loss": Pending()}})

    parts, inputs = agent_spec(method="online"), Inputs(view_of(random_batch(50)))
    step = learner_step(parts, with_labelers=True)
    trainer = Trainer([parts.rule], step, inputs, seed=0, executor=Accelerator())
    trainer.advance(inputs, 0, 1, meanwhile=fetched.set)
    assert trainer.take_metrics() == {"loss": 1}


def test_a_nan_loss_is_an_error_and_its_weights_cannot_be_saved():
    parts = agent_spec(method="online")
    inputs = Inputs(view_of(random_batch(50)._replace(reward=np.full(50, np.nan))))
    trainer = Trainer([parts.rule], learner_step(parts, with_labelers=True), inputs, seed=0)
    with pytest.raises(NonFiniteError, match="loss became NaN"):
        trainer.advance(inputs, 0, 1)
    with pytest.raises(NonFiniteError):
        trainer.save()
