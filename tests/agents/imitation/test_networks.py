"""The policy network agrees with the NumPy policy that the actors run."""

import functools

import jax
import numpy as np
import pytest
from helpers import IMITATE
from pytest import approx
from workbench import experiment_of

from acme_explore.agents.imitation.networks import Scales
from acme_explore.networks import numpy_episode, numpy_policy
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.policy_description import Feedforward
from acme_explore.networks.torsos import RecurrentState
from acme_explore.replay.batch import Batch

array = functools.partial(np.array, dtype=np.float32)
KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "overrides",
    [
        {"env": "toys:Reach", "use_goal": True, "fuse_states": ["achieved_goal"]},
        {"env": "toys:Reach", "method": "bc", "stochastic_policy": True, "bc_state_norm": True},
        {"env": "toys:Cue", "recurrent_policy": True, "fuse_states": ["clock"]},
        {"env": "toys:Studio", "pixels": True, "encoder_channels": [4], "policy_hidden_depth": 0},
    ],
    ids=str,
)
def test_actors_compute_the_learners_policy(overrides):
    is_continuous, rng = "Cue" not in overrides["env"], np.random.default_rng(0)
    experiment = experiment_of(IMITATE, **overrides)
    rule, spec = experiment.agent_spec.rule, experiment.task.spec
    actor = getattr(rule, "_cloning", rule)._actor
    params = jax.tree.map(
        lambda p: p + 0.1 * rng.standard_normal(p.shape), jax.jit(actor.init)(KEY)
    )
    with experiment.task.make_environment() as environment:
        first = environment.reset().observation
        observations = np.array([first, environment.step(np.ones(spec.action_size)).observation])
    moments = RunningMeanStd(1, *array([[0.5], [0.04]]).repeat(spec.observation_size, 1))
    scales = Scales(() if spec.pixels else moments, None)
    x = scales.standardised(Batch(observations, *[None] * 3, observations)).observation[None]
    recurrent_state = RecurrentState(np.array([[True, False]]), np.zeros((1, 2, 16)))
    expected = actor(params, actor.features(params, x, recurrent_state))
    weights = actor.inference_params(params, scales, 3.0)
    if is_continuous:
        outputs = numpy_policy.outputs(Feedforward.of(weights), observations)
        mean, log_std = np.split(outputs, 2, axis=-1)
        assert mean == approx(3 * np.array(expected.mean[0]), abs=1e-4)
        assert np.allclose((log_std - np.log(3)).clip(max=2), expected.log_std, atol=1e-4)
    else:
        memory = numpy_episode.Memory(weights)
        logits = [memory.outputs(weights, each) for each in observations]
        assert np.allclose(logits, expected.logits, atol=1e-5)
