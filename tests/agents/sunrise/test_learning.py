"""SUNRISE's initial state and its update."""

import jax
import numpy as np
from helpers import ENSEMBLE, same_bits
from pytest import approx
from workbench import Workbench

from acme_explore.agents.sunrise import learning

KEY = jax.random.key(0)


def close(expected):
    return approx(expected, abs=1e-5)


def test_members_start_apart_with_the_authors_weights_and_targets_as_copies():
    state = Workbench(ENSEMBLE, hidden_dims=[100]).states["policy"]
    assert same_bits(state.target_critics, state.critics.params)
    for params, bound in (state.actors.params, 1e-3), (state.critics.params, 3e-3):
        assert abs(params["layer_0"]["w"]).max() == approx(0.1, rel=0.05)
        assert abs(params["layer_1"]["w"]).max() == approx(bound, rel=0.05)
        assert np.array(params["layer_0"]["b"]) == close(0.1)
        assert len(np.unique(params["layer_1"]["b"])) == params["layer_1"]["b"].size


def test_one_update_learns_from_its_own_transitions_and_the_parameters_before_it():
    bench = Workbench(ENSEMBLE, temperature_act=5).act(5)
    rule, state = bench.agent_spec.rule, bench.states["policy"]
    batch = jax.tree.map(lambda column: column[None], bench.sample())
    batch.members[..., 2] = 0
    step = jax.jit(rule.update)
    after, metrics = step(state, batch, KEY)
    for field in "actors", "critics":
        pair = (getattr(each, field).params["layer_0"]["w"] for each in (state, after))
        assert [not np.array_equal(*own) for own in zip(*pair, strict=True)] == [True, True, False]
    assert after.log_alphas.params[2] == state.log_alphas.params[2] != after.log_alphas.params[0]

    higher_rewards = batch._replace(reward=batch.reward + 100 * (1 - batch.members[..., 0]))
    other = step(state, higher_rewards, KEY)[0]
    assert same_bits(other.actors, after.actors)  # The new critics are not in the actors' loss.
    first, second = (
        np.array(s.critics.optimizer_state[0].mu["layer_2"]["b"]) for s in (after, other)
    )
    assert np.array_equal(first[0], second[0]) and not np.array_equal(first[1], second[1])
    # The critics are near 0, so two members' losses are alpha log pi, and the third's is 0.
    assert metrics["actor_loss"] == approx(-0.1 * metrics["entropy"] * 2 / 3, rel=0.25)


def test_leaving_out_the_masked_transitions_changes_no_gradient(monkeypatch):
    def critic_gradient():
        bench = Workbench(ENSEMBLE, backup_entropy=False, discount=0).act(5)
        batch = jax.tree.map(lambda column: column[None], bench.sample())
        state, _ = jax.jit(bench.agent_spec.rule.update)(bench.states["policy"], batch, KEY)
        return np.array(state.critics.optimizer_state[0].mu["layer_1"]["w"])

    compact = critic_gradient()
    monkeypatch.setattr(learning, "member_batch_size", lambda settings, batch_size: batch_size)
    assert compact.any() and compact == approx(critic_gradient(), rel=1e-3, abs=1e-9)
