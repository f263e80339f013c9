"""The actors and critics of the skills and of the subgoal learners, and their input scaling.

The states of all subtasks are stacked along a leading axis, so that compiled code can index them.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp

from acme_explore.agents.core.losses import stacked_q
from acme_explore.agents.skills.space import SkillSpace
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import RAW_LIMIT

_LOG_STD_LOW, _LOG_STD_HIGH = -5.0, 2.0


class SkillNetworks:
    """A skill's deterministic actor and its single critic. Their input x is [state, goal]."""

    def __init__(self, space: SkillSpace, hidden_dims: Sequence[int]) -> None:
        self.actor = Mlp(space.input_size, hidden_dims, space.action_size)
        self.critic = Mlp(space.input_size + space.action_size, hidden_dims, 1)

    def action(self, params: Params, x: jax.Array) -> jax.Array:
        """Returns [B, A] actions in [-1, 1]."""
        return jnp.tanh(self.actor(params, x))

    def q(self, params: Params, x: jax.Array, action: jax.Array) -> jax.Array:
        """Returns [B] values."""
        return self.critic(params, x, action)[..., 0]


class SubgoalNetworks:
    """One subtask's tanh-Gaussian subgoal policy and its critics. Their input x is the state."""

    def __init__(self, space: SkillSpace, hidden_dims: Sequence[int]) -> None:
        self.actor = Mlp(len(space.state), hidden_dims, 2 * space.subgoal_size)
        self.critic = Mlp(len(space.state) + space.subgoal_size, hidden_dims, 1)

    def policy(self, params: Params, x: jax.Array) -> TanhGaussian:
        mean, raw_log_std = jnp.split(self.actor(params, x), 2, axis=-1)
        return TanhGaussian(mean, bounded_log_std(jnp, raw_log_std))

    def mean_subgoal(self, params: Params, x: jax.Array) -> jax.Array:
        return jnp.tanh(self.policy(params, x).mean)

    def q(self, critics: Params, x: jax.Array, subgoal: jax.Array) -> jax.Array:
        """Returns [E, B] values from a list of E critics' parameters."""
        return stacked_q(self.critic, critics, x, subgoal)


def bounded_log_std(xp: Any, raw: Any) -> Any:
    """Squashes a network's output into the range of log sigma. `xp` is NumPy or `jax.numpy`."""
    return _LOG_STD_LOW + (_LOG_STD_HIGH - _LOG_STD_LOW) * (xp.tanh(raw) + 1) / 2


def normalizer_params(moments: RunningMeanStd, min_std: float) -> Params:
    """Returns the mean and the standard deviation in the form that `normalized` takes."""
    return {"mean": moments.mean, "std": (moments.variance**0.5).clip(min=min_std)}


def updated_moments(moments: RunningMeanStd, x: jax.Array) -> RunningMeanStd:
    """Adds [..., size] inputs to the moments, after the same clipping as in `normalized`."""
    return moments.updated(x.reshape(-1, x.shape[-1]).clip(-RAW_LIMIT, RAW_LIMIT))


def stacked(init: Callable[[jax.Array], Any], key: jax.Array, count: int) -> Any:
    """Returns `count` independently initialised states as one pytree of [count, ...] arrays."""
    return jax.vmap(init)(jax.random.split(key, count))


def member(stack: Any, index: Any) -> Any:
    """Returns the state at `index`, which may be traced."""
    return jax.tree.map(lambda leaf: leaf[index], stack)


def with_member(stack: Any, index: Any, state: Any) -> Any:
    """Returns the stack with `state` in place of the state at `index`."""
    return jax.tree.map(lambda leaf, value: jnp.asarray(leaf).at[index].set(value), stack, state)
