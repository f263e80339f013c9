"""The policy network of BC, BCO and PPO, with its torso, its input scaling and its optimiser."""

import math
from typing import Any, Literal, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.imitation.config import ActionScaleSettings, PolicySettings
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.distributions import Gaussian
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import LOG_STD_RANGE, filtered
from acme_explore.networks.optimizers import Optimizer
from acme_explore.networks.policy_description import Head
from acme_explore.networks.torsos import (
    ImageTorso,
    RecurrentState,
    RecurrentTorso,
    Torso,
    VectorTorso,
)
from acme_explore.replay.batch import Batch
from acme_explore.specs.task_spec import DESIRED, STATE, TaskSpec
from acme_explore.utils.import_paths import import_user_function


class Categorical(NamedTuple):
    """A distribution over one-hot actions, with [..., A] logits."""

    logits: jax.Array

    def log_prob(self, action: jax.Array) -> jax.Array:
        return (jax.nn.log_softmax(self.logits) * action).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return -self.log_prob(jax.nn.softmax(self.logits))


class Scales(NamedTuple):
    """The statistics by which observations and actions are normalised.

    Attributes:
      moments: The observations' moments, or () if observations are not standardised.
      action_std: The [A] standard deviation of the expert's actions.
    """

    moments: RunningMeanStd | tuple[()]
    action_std: jax.Array

    @classmethod
    def init(cls, spec: TaskSpec, standardises: bool) -> "Scales":
        """Returns a mean of 0 and deviations of 1. Images are never standardised."""
        has_moments = standardises and not spec.pixels
        moments = RunningMeanStd.init(spec.observation_size) if has_moments else ()
        return cls(moments, jnp.ones(spec.action_size))

    def inference_params(self) -> Params:
        """Returns the entries with which the NumPy policy standardises its observations."""
        return {"filter": {"mean": m.mean, "std": m.std}} if (m := self.moments) else {}

    def standardised(self, batch: Batch) -> Batch:
        if not (moments := self.inference_params().get("filter")):
            return batch
        return batch._replace(
            observation=filtered(moments, batch.observation),
            next_observation=filtered(moments, batch.next_observation),
        )

    def expert_divisor(self, settings: ActionScaleSettings) -> Any:
        """Returns the divisor of the expert's actions: 1 without `il_in_action_norm`."""
        return self.action_std + 1e-7 if settings.il_in_action_norm else 1.0

    def policy_factor(self, settings: Any) -> Any:
        """Returns the factor on the policy's actions: 1 without `il_out_action_norm`."""
        return self.action_std + 1e-7 if getattr(settings, "il_out_action_norm", False) else 1.0


class PolicyNetwork:
    """A torso and a tanh MLP, which give a categorical or an unsquashed Gaussian distribution.

    `std` says where the Gaussian's standard deviation comes from. With `none` it is fixed at its
    lower bound, with `shared` it is one learned vector, and with `per_state` the MLP outputs it.
    """

    def __init__(
        self,
        settings: PolicySettings,
        spec: TaskSpec,
        torso: Torso,
        std: Literal["none", "shared", "per_state"],
    ) -> None:
        self.torso, self.is_discrete = torso, bool(spec.choices)
        self.hidden_dims = (settings.policy_hidden_dim,) * settings.policy_hidden_depth
        self._size, self._std = spec.action_size, "none" if self.is_discrete else std
        outputs = self._size * (2 if self._std == "per_state" else 1)
        self._mlp = tanh_mlp(torso.size, self.hidden_dims, outputs, 0.01 if spec.choices else 1.0)

    def init(self, key: jax.Array) -> Params:
        torso_key, mlp_key = jax.random.split(key)
        params = {"body": self.torso.init(torso_key), "mlp": self._mlp.init(mlp_key)}
        return params | ({"log_std": jnp.zeros(self._size)} if self._std == "shared" else {})

    def features(
        self, params: Params, observation: jax.Array, recurrent_state: RecurrentState | None = None
    ) -> jax.Array:
        """Returns the torso's [..., size] outputs, which PPO's value network reads too."""
        return self.torso(params["body"], observation, recurrent_state=recurrent_state)

    def __call__(self, params: Params, features: jax.Array) -> Categorical | Gaussian:
        outputs = self._mlp(params["mlp"], features)
        if self.is_discrete:
            return Categorical(outputs)
        if self._std == "per_state":
            mean, log_std = jnp.split(outputs, 2, axis=-1)
        else:
            mean, log_std = outputs, params.get("log_std", jnp.full(self._size, LOG_STD_RANGE[0]))
        return Gaussian(mean, log_std.clip(*LOG_STD_RANGE))

    def inference_params(self, params: Params, scales: Scales, factor: Any) -> Params:
        """Returns the weights of the NumPy policy.

        The standard deviation, and a `factor` on the actions, are folded into the last layer.
        """
        params, scales = jax.tree.map(np.asarray, (params, scales))
        weights = (
            self._mlp.inference_params(params["mlp"])
            | self.torso.inference_params(params["body"])
            | scales.inference_params()
        )
        if self.is_discrete:
            return weights | {"head": np.int32(Head.ACTION_VALUES)}
        name, ones = f"layer_{len(self.hidden_dims)}", np.ones(self._size, np.float32)
        w, b, factor = weights[name]["w"], weights[name]["b"], np.asarray(factor) * ones
        if self._std != "per_state":
            log_std = params.get("log_std", LOG_STD_RANGE[0] * ones)
            w, b = np.hstack([w, 0 * w]), np.append(b, log_std)
        scale, shift = np.append(factor, ones), np.append(0 * ones, np.log(factor))
        last = {"w": (w * scale).astype(np.float32), "b": (b * scale + shift).astype(np.float32)}
        return weights | {name: last, "head": np.int32(Head.UNSQUASHED)}


class CustomNetwork:
    """A user's Haiku function from [..., inputs] to [..., 1], called like an `Mlp`."""

    def __init__(self, setting: str, path: str, inputs: int) -> None:
        self._network = hk.transform(import_user_function(path, setting=setting))
        self._example = np.zeros((2, inputs), np.float32)
        try:
            result = jax.eval_shape(lambda: self(self.init(jax.random.key(0)), self._example))
            if result.shape != (2, 1):
                raise ValueError(f"it gave the shape {result.shape} for {self._example.shape}")
        except Exception as error:
            raise InputError(
                f"{setting}={path} failed: {error}. It must map [..., size] arrays to [..., 1]."
            ) from error

    def init(self, key: jax.Array) -> Params:
        return self._network.init(key, self._example)

    def __call__(self, params: Params, x: Any) -> jax.Array:
        return self._network.apply(params, None, x)


def tanh_mlp(inputs: int, hidden_dims: tuple[int, ...], outputs: int, gain: float = 1.0) -> Mlp:
    """Returns an MLP with orthogonal weights: of gain sqrt(2), or `gain` in the last layer."""
    orthogonal = hk.initializers.Orthogonal
    inits = Initializers(hidden_weights=orthogonal(math.sqrt(2)), output_weights=orthogonal(gain))
    return Mlp(inputs, hidden_dims, outputs, activation="tanh", inits=inits)


def clipped_adam(settings: PolicySettings) -> Optimizer:
    """Returns Adam, with the gradient's global norm clipped to `max_grad_norm`."""
    clip = optax.clip_by_global_norm(settings.max_grad_norm)
    return Optimizer(optax.chain(clip, optax.adam(settings.lr, eps=settings.eps)))


def linear_decay(step: jax.Array, horizon: Any) -> jax.Array:
    """Returns the factor on the learning rate, which falls from 1 to 0 at step `horizon`."""
    return jnp.maximum(1 - step / horizon, 0.0)


def policy_torso(settings: PolicySettings, task: Task) -> Torso:
    """Returns a GRU with `recurrent_policy`, and otherwise the feed-forward torso."""
    if settings.recurrent_policy and not task.spec.pixels:
        encoded, fused = _columns(settings, task, settings.use_goal)
        return RecurrentTorso(encoded, fused, settings.policy_hidden_dim)
    return feed_forward_torso(settings, task, 1, settings.use_goal)


def feed_forward_torso(
    settings: PolicySettings, task: Task, observations: int, use_goal: bool
) -> Torso:
    """Returns a torso like the policy's but with no memory, which reads 1 or 2 `observations`."""
    if not task.spec.pixels:
        return VectorTorso(np.concatenate(_columns(settings, task, use_goal)), observations)
    if use_goal or settings.policy_ob_key or settings.fuse_states or settings.recurrent_policy:
        raise InputError(
            "use_goal, policy_ob_key, fuse_states and recurrent_policy are for vectors. With "
            "pixels=true, each vector in observation_keys is fused, and frame_stack gives memory."
        )
    encoder = Encoder(task.spec.pixels, settings.encoder_channels, settings.policy_hidden_dim)
    return ImageTorso(encoder, observations)


def _columns(settings: PolicySettings, task: Task, use_goal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns that the encoder reads, and the columns appended to its output."""
    spec, where, none = task.spec, f"The environment '{task.settings.env}'", np.arange(0)
    if not spec.observation_keys:
        if use_goal or settings.policy_ob_key or settings.fuse_states:
            raise InputError(
                f"{where} has plain array observations, with no entry for use_goal, policy_ob_key "
                "or fuse_states to name. Remove them."
            )
        return np.arange(spec.observation_size), none
    goal = spec.columns([DESIRED], where) if use_goal else none
    fused = spec.columns(settings.fuse_states, where) if settings.fuse_states else none
    if key := settings.policy_ob_key or (STATE in spec.observation_keys and STATE):
        state = spec.columns([key], where)
    else:
        state = np.setdiff1d(np.arange(spec.observation_size), [*goal, *fused])
    return np.concatenate([state, goal]), fused
