"""What sets DDPG, TD3, SAC and double DQN apart: the value of the next state, and the actor."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from acme_explore.agents.goals.config import GoalSettings
from acme_explore.agents.goals.networks import make_mlp
from acme_explore.networks.distributions import TanhGaussian
from acme_explore.networks.mlp import Params
from acme_explore.networks.numpy_policy import Head
from acme_explore.networks.policy import tanh_gaussian


class Networks(NamedTuple):
    """DQN's actor is empty."""

    actor: Params
    critics: list[Params]


class GoalDdpg:
    """Lillicrap et al., 2016. `x` is [B, size] states with their goals."""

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
        """Returns [critics, B] values."""
        return jnp.stack([self._critic(critic, x, action)[..., 0] for critic in critics])

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        return self.q(target.critics, x, jnp.tanh(self._actor(target.actor, x)))[0]

    def objective(
        self, networks: Networks, x: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        """Returns the [B] values that the actor climbs, and its actions."""
        action = jnp.tanh(self._actor(networks.actor, x))
        return self.q(networks.critics, x, action).min(axis=0), action

    def inference_params(self, networks: Networks) -> Params:
        """Choosing a goal takes the first critic."""
        weights = {**self._actor.inference_params(networks.actor), "head": np.int32(self.head)}
        if self._settings.ag_curiosity:
            weights["critic"] = self._critic.inference_params(networks.critics[0])
        return weights


class GoalTd3(GoalDdpg):
    """Fujimoto, van Hoof and Meger, 2018. As in MEGA, the online actor gives the next action."""

    critic_count = 2

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        action, limit = jnp.tanh(self._actor(online.actor, x)), self._settings.td3_noise_clip
        noise = self._settings.td3_noise * jax.random.normal(key, action.shape)
        return self.q(target.critics, x, (action + noise.clip(-limit, limit)).clip(-1, 1)).min(
            axis=0
        )


class GoalSac(GoalDdpg):
    """Haarnoja et al., 2018, with a fixed weight on the entropy."""

    critic_count, head = 2, Head.GAUSSIAN

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
        return self.objective(Networks(online.actor, target.critics), x, key)[0]

    def objective(
        self, networks: Networks, x: jax.Array, key: jax.Array
    ) -> tuple[jax.Array, jax.Array]:
        action, log_prob = self._policy(networks.actor, x).sample(key)
        q = self.q(networks.critics, x, action).min(axis=0)
        return q - self._settings.entropy_coef * log_prob, action

    def _policy(self, actor: Params, x: jax.Array) -> TanhGaussian:
        return tanh_gaussian(self._actor(actor, x))


class GoalDoubleDqn:
    """Van Hasselt, Guez and Silver, 2016. Actions are one-hot."""

    def __init__(self, settings: GoalSettings, input_size: int, action_size: int) -> None:
        self._values = make_mlp(settings, input_size, action_size)

    def init(self, key: jax.Array) -> Networks:
        return Networks({}, [self._values.init(key)])

    def q(self, critics: list[Params], x: jax.Array, action: jax.Array) -> jax.Array:
        values = self._values(critics[0], x)
        return (values * jax.nn.one_hot(action.argmax(axis=-1), values.shape[-1])).sum(-1)[None]

    def next_value(
        self, online: Networks, target: Networks, x: jax.Array, key: jax.Array
    ) -> jax.Array:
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
