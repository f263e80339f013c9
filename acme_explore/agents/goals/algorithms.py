"""The goal-conditioned DDPG, TD3, SAC and double DQN that `GoalLearner` trains.

They differ only in their networks, the value of the next state and the actor's objective.
Throughout, `x` is [B, size] normalised states followed by their goals, and E is the number of
critics.
"""

from typing import NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.core.losses import soft_value, stacked_q
from acme_explore.agents.goals.config import GoalSettings
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.policy import tanh_gaussian
from acme_explore.networks.policy_description import Head

_INITS = Initializers(
    hidden_weights=hk.initializers.Orthogonal(), output_weights=hk.initializers.Orthogonal(0.1)
)


def make_mlp(settings: GoalSettings, inputs: int, outputs: int) -> Mlp:
    """Returns an MLP with MEGA's initialisation: orthogonal, with a small output layer."""
    norm = settings.alg != "sac" if settings.layer_norm is None else settings.layer_norm
    return Mlp(
        inputs, settings.layers, outputs, layer_norm=norm, activation=settings.activ, inits=_INITS
    )


class Networks(NamedTuple):
    """The parameters of the actor and the critics. DQN's actor is empty."""

    actor: Params
    critics: list[Params]


class GoalDdpg:
    """DDPG (Lillicrap et al., 2016), conditioned on a goal.

    It differs from standard DDPG in how `GoalLearner` trains it: the critic's targets are clipped
    to the possible returns, the actor's loss penalises squared actions, and the target networks
    move only every `target_network_update_freq` updates.
    """

    critic_count, head = 1, Head.DETERMINISTIC

    def __init__(self, settings: GoalSettings, input_size: int, action_size: int) -> None:
        self._settings = settings
        outputs = action_size * (2 if self.head == Head.GAUSSIAN else 1)
        self._actor = make_mlp(settings, input_size, outputs)
        self._critic = make_mlp(settings, input_size + action_size, 1)

    def init(self, key: jax.Array) -> Networks:
        actor_key, *keys = jax.random.split(key, 1 + self.critic_count)
        return Networks(self._actor.init(actor_key), [self._critic.init(key) for key in keys])

    def q(self, critics: list[Params], x: jax.Array, action: jax.Array) -> jax.Array:
        """Returns [E, B] values."""
        return stacked_q(self._critic, critics, x, action)

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        """Returns the [B] values V(x) that the critics' target bootstraps from."""
        return self.q(target.critics, x, jnp.tanh(self._actor(target.actor, x)))[0]

    def objective(
        self, networks: Networks, x: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the [B] values that the actor maximises, and its [B, A] actions."""
        action = jnp.tanh(self._actor(networks.actor, x))
        return self.q(networks.critics, x, action).min(axis=0), action

    def inference_params(self, networks: Networks) -> Params:
        """Returns the policy's weights, with the first critic's if goal selection needs them."""
        weights = {**self._actor.inference_params(networks.actor), "head": np.int32(self.head)}
        if self._settings.ag_curiosity:
            weights["critic"] = self._critic.inference_params(networks.critics[0])
        return weights


class GoalTd3(GoalDdpg):
    """TD3 (Fujimoto, van Hoof and Meger, 2018), conditioned on a goal.

    As in MEGA's code, and unlike standard TD3, the next action comes from the online actor, and the
    actor maximises the minimum of both critics.
    """

    critic_count = 2

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        action, limit = jnp.tanh(self._actor(online.actor, x)), self._settings.td3_noise_clip
        noise = self._settings.td3_noise * jax.random.normal(key, action.shape)
        smoothed = (action + noise.clip(-limit, limit)).clip(-1, 1)
        return self.q(target.critics, x, smoothed).min(axis=0)


class GoalSac(GoalDdpg):
    """SAC (Haarnoja et al., 2018), conditioned on a goal.

    Unlike `sac.learning.Sac`, it has the fixed temperature `entropy_coef`, and exactly two critics
    whose minimum both the target and the actor use. The target always includes the entropy term.
    `GoalLearner` gives it DDPG's action penalty and target period, but does not clip its targets.
    """

    critic_count, head = 2, Head.GAUSSIAN

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        return self.objective(Networks(online.actor, target.critics), x, key)[0]

    def objective(
        self, networks: Networks, x: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        action, log_prob = tanh_gaussian(self._actor(networks.actor, x)).sample(key)
        q = self.q(networks.critics, x, action)
        return soft_value(q=q, log_prob=log_prob, temperature=self._settings.entropy_coef), action


class GoalDoubleDqn:
    """Double DQN (van Hasselt, Guez and Silver, 2016), conditioned on a goal."""

    def __init__(self, settings: GoalSettings, input_size: int, action_size: int) -> None:
        self._values = make_mlp(settings, input_size, action_size)

    def init(self, key: jax.Array) -> Networks:
        return Networks({}, [self._values.init(key)])

    def q(self, critics: list[Params], x: jax.Array, action: jax.Array) -> jax.Array:
        """Returns the [1, B] values of the largest entry of each [B, A] one-hot action."""
        values = self._values(critics[0], x)
        return (values * jax.nn.one_hot(action.argmax(axis=-1), values.shape[-1])).sum(-1)[None]

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        """Returns the target network's [B] values of the online network's best actions."""
        return self.q(target.critics, x, self._values(online.critics[0], x))[0]

    def inference_params(self, networks: Networks) -> Params:
        return {
            **self._values.inference_params(networks.critics[0]),
            "head": np.int32(Head.ACTION_VALUES),
        }


ALGORITHMS: dict[str, type[GoalDdpg | GoalDoubleDqn]] = {
    "ddpg": GoalDdpg,
    "td3": GoalTd3,
    "sac": GoalSac,
    "dqn": GoalDoubleDqn,
}
