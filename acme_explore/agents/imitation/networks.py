"""The policy that every method here trains, and what its outputs mean."""

import math
from typing import Any, NamedTuple

import haiku as hk
import jax
import jax.numpy as jnp
import numpy as np
import optax

from acme_explore.agents.imitation.config import ActionScaleSettings, PolicySettings
from acme_explore.envs.spec import TaskSpec
from acme_explore.errors import InputError
from acme_explore.import_paths import import_user_function
from acme_explore.networks.mlp import Initializers, Mlp, Params
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.numpy_policy import LOG_STD_RANGE, Head, filtered
from acme_explore.networks.optimizers import Optimizer
from acme_explore.networks.torsos import Torso
from acme_explore.replay.batch import Batch


def tanh_mlp(inputs: int, hidden_dims: tuple[int, ...], outputs: int, gain: float = 1.0) -> Mlp:
    orthogonal = hk.initializers.Orthogonal
    inits = Initializers(hidden_weights=orthogonal(math.sqrt(2)), output_weights=orthogonal(gain))
    return Mlp(inputs, hidden_dims, outputs, activation="tanh", inits=inits)


def clipped_adam(settings: PolicySettings) -> Optimizer:
    clip = optax.clip_by_global_norm(settings.max_grad_norm)
    return Optimizer(optax.chain(clip, optax.adam(settings.lr, eps=settings.eps)))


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


class Categorical(NamedTuple):
    logits: jax.Array

    def log_prob(self, action: jax.Array) -> jax.Array:
        return (jax.nn.log_softmax(self.logits) * action).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return -self.log_prob(jax.nn.softmax(self.logits))


class Gaussian(NamedTuple):
    mean: jax.Array
    log_std: jax.Array

    def log_prob(self, action: jax.Array) -> jax.Array:
        noise = (action - self.mean) * jnp.exp(-self.log_std)
        return (-0.5 * noise**2 - self.log_std - 0.5 * math.log(2 * math.pi)).sum(axis=-1)

    def entropy(self) -> jax.Array:
        return (self.log_std + 0.5 * math.log(2 * math.pi * math.e)).sum(axis=-1)


class Scales(NamedTuple):
    """Of observations, unless they are left as they are; and the expert's actions' deviation."""

    moments: RunningMeanStd | tuple[()]
    action_std: jax.Array

    @classmethod
    def neutral(cls, spec: TaskSpec, standardises: bool) -> "Scales":
        is_on = standardises and not spec.pixels
        moments = RunningMeanStd.init(spec.observation_size) if is_on else ()
        return cls(moments, jnp.ones(spec.action_size))

    def filter(self) -> Params:
        return {"filter": {"mean": m.mean, "std": m.std}} if (m := self.moments) else {}

    def standardised(self, rows: Batch) -> Batch:
        if not (moments := self.filter().get("filter")):
            return rows
        now, following = (filtered(moments, o) for o in (rows.observation, rows.next_observation))
        return rows._replace(observation=now, next_observation=following)

    def expert_divisor(self, settings: ActionScaleSettings) -> Any:
        return self.action_std + 1e-7 if settings.il_in_action_norm else 1.0

    def policy_factor(self, settings: Any) -> Any:
        return self.action_std + 1e-7 if getattr(settings, "il_out_action_norm", False) else 1.0


class PolicyNetwork:
    """`spread` is a continuous action's deviation: `none`, `shared`, or each state's `own`."""

    def __init__(self, settings: PolicySettings, spec: TaskSpec, body: Torso, spread: str) -> None:
        self.body, self.is_discrete = body, bool(spec.choices)
        self.hidden_dims = (settings.policy_hidden_dim,) * settings.policy_hidden_depth
        self._size, self._spread = spec.action_size, "none" if self.is_discrete else spread
        outputs = self._size * (2 if self._spread == "own" else 1)
        self._mlp = tanh_mlp(body.size, self.hidden_dims, outputs, 0.01 if spec.choices else 1.0)

    def init(self, key: jax.Array) -> Params:
        body_key, mlp_key = jax.random.split(key)
        params = {"body": self.body.init(body_key), "mlp": self._mlp.init(mlp_key)}
        return params | ({"log_std": jnp.zeros(self._size)} if self._spread == "shared" else {})

    def __call__(self, params: Params, features: jax.Array) -> Categorical | Gaussian:
        outputs = self._mlp(params["mlp"], features)
        if self.is_discrete:
            return Categorical(outputs)
        if self._spread == "own":
            mean, log_std = jnp.split(outputs, 2, axis=-1)
        else:
            mean, log_std = outputs, params.get("log_std", jnp.full(self._size, LOG_STD_RANGE[0]))
        return Gaussian(mean, log_std.clip(*LOG_STD_RANGE))

    def inference_params(self, params: Params, scales: Scales, factor: Any) -> Params:
        """Folds the deviation, and a `factor` on the actions, into the last layer, in NumPy."""
        params, scales = jax.tree.map(np.asarray, (params, scales))
        weights = self._mlp.inference_params(params["mlp"]) | self.body.inference_params(
            params["body"]
        )
        weights |= scales.filter()
        if self.is_discrete:
            return weights | {"head": np.int32(Head.ACTION_VALUES)}
        name, ones = f"layer_{len(self.hidden_dims)}", np.ones(self._size, np.float32)
        w, b, factor = weights[name]["w"], weights[name]["b"], np.asarray(factor) * ones
        if self._spread != "own":
            log_std = params.get("log_std", LOG_STD_RANGE[0] * ones)
            w, b = np.hstack([w, 0 * w]), np.append(b, log_std)
        times, plus = np.append(factor, ones), np.append(0 * ones, np.log(factor))
        last = {"w": (w * times).astype(np.float32), "b": (b * times + plus).astype(np.float32)}
        return weights | {name: last, "head": np.int32(Head.UNSQUASHED)}
