"""The average of `auto`'s acting policy."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from acme_explore.agents.auto.averaging import AveragingSac
from acme_explore.agents.auto.config import AutoSettings
from acme_explore.agents.auto.learning import ObservationStats, VisitCounts
from acme_explore.agents.sac.learning import Sac
from acme_explore.replay.buffer import TransitionLayout

KEY = jax.random.PRNGKey(0)
LINE = TransitionLayout(1, 1)


@pytest.mark.parametrize(("rewarded", "step"), [(0, 1), (1, 0.25), (9, 0.01)])
def test_the_acting_policy_follows_the_actor_more_slowly_as_rewards_come(rewarded, step):
    visits = VisitCounts(LINE, horizon=1, width=4, coeff=1, fades_over=100)
    rule = AveragingSac(Sac(AutoSettings(hidden_dims=(4,)), LINE), ObservationStats(1, 1), visits)
    state = rule.init(KEY)
    before = rule.weights(state)["layer_0"]["w"]
    moved = state.sac.actor._replace(params=jax.tree.map(lambda w: w + 1, state.sac.actor.params))
    state = state._replace(sac=state.sac._replace(actor=moved))
    state = rule.follow(state, visits.init(KEY) | {"rewarded": jnp.float32(rewarded)})
    np.testing.assert_allclose(rule.weights(state)["layer_0"]["w"], before + step, atol=1e-6)
