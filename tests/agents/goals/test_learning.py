"""The goal-conditioned update: its clipped targets and TD3's delays."""

import jax
import numpy as np
from goal_helpers import close

from acme_explore.agents.core.losses import clipped_target
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.learning import GoalLearner, target_range
from acme_explore.replay.batch import Batch

RNG = np.random.default_rng


def test_targets_are_clipped_to_the_possible_returns():
    target = clipped_target(
        reward=np.array([-1.0, -1, 0, 0]),
        discount=0.98 * np.array([1.0, 1, 1, 0]),
        next_value=np.array([-10.0, -60, -10, -10]),
        bounds=target_range(GoalSettings(), 50),
    )
    assert target.tolist() == close([-10.8, -50, -9.8, 0])
    assert target_range(GoalSettings(gamma=1), 50) == (-55, 0)
    for unclipped in {"alg": "sac"}, {"sparse_reward_shaping": 0.1}:
        assert target_range(GoalSettings(**unclipped), 50) == (-np.inf, np.inf)


def test_td3_moves_its_actor_and_targets_less_often():
    settings = GoalSettings(alg="td3", layers=(4,), target_network_update_freq=2)
    rule, x = GoalLearner(settings, 2, 1, 50), RNG(0).random((1, 8, 2), np.float32)
    batch = Batch(x, x[..., :1], -x[..., 0], x[..., 0], x)
    states, update = [rule.init(jax.random.key(0))], jax.jit(rule.update)
    for _ in range(4):
        states.append(update(states[-1], batch, jax.random.key(0))[0])

    def moves(part):
        return (np.diff([part(s)["layer_1"]["b"][0] for s in states]) != 0).tolist()

    assert moves(lambda state: state.online.critics[1]) == [True] * 4
    assert moves(lambda state: state.online.actor) == [False, True, False, True]
    assert moves(lambda state: state.target.critics[0]) == [False, False, False, True]
