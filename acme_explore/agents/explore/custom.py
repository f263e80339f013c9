"""ExPLORe with a user's own novelty bonus, reward model, critic or optimiser.

docs/extending.md has an example of each.
"""

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from acme_explore.agents.core.method import Method
from acme_explore.agents.core.spec import AgentSpec, Labeler
from acme_explore.agents.explore import builder
from acme_explore.agents.explore.config import METHODS, ExploreSettings
from acme_explore.agents.explore.learning import RewardModel, RewardModelState, Rnd
from acme_explore.agents.sac.learning import Sac
from acme_explore.envs.task import KnownLabels, Task
from acme_explore.errors import InputError
from acme_explore.networks.haiku_functions import HaikuFunction
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import (
    Metrics,
    Optimizer,
    OptimizerChoice,
    TrainState,
    make_optimizer,
)
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import LatestSampler, Sampler, TransitionSampler

Part = Callable[..., Any]


def explore_method(
    *,
    bonus: Part | None = None,
    reward_model: Part | None = None,
    critic: Part | None = None,
    optimizer: OptimizerChoice = None,
) -> Method:
    """Returns ExPLORe with some of its parts replaced, for `method=module:name`.

    Args:
      bonus: A Haiku function from a `Batch` to [B] errors, in place of RND. It is trained to make
        the error small on each new online transition, and the bonus is `coeff` times the error.
      reward_model: A Haiku function from a `Batch` to [B] rewards and [B] logits of the mask.
      critic: A Haiku function from [B, size] observations and actions to [B] values.
      optimizer: For the actor, the critics and the labelers: an Optax optimiser, or a function
        from a learning rate to one.

    `bonus` and `reward_model` may also be labeler classes, which are called with the settings and
    the layout.
    """

    def build(settings: ExploreSettings, task: Task) -> AgentSpec:
        return builder.build(
            settings,
            task,
            make_rule=functools.partial(Sac, critic=critic, optimizer=optimizer),
            make_labelers=functools.partial(
                _CustomLabelers, optimizer=optimizer, own_bonus=bonus, own_reward=reward_model
            ),
        )

    return dataclasses.replace(METHODS["explore"], build=build, variant_of="explore")


@dataclasses.dataclass(frozen=True)
class _CustomLabelers(builder.LabelerFactory):
    own_bonus: Part | None = None
    own_reward: Part | None = None

    @property
    def known_labels(self) -> KnownLabels | None:
        """A labeler class has a sampler of its own, which would never show it the labels."""
        return None if isinstance(self.own_reward, type) else super().known_labels

    def bonus(self) -> Labeler:
        settings = self.settings
        if self.own_bonus is None:
            return super().bonus()
        if isinstance(self.own_bonus, type):
            return self.own_bonus(settings, self.layout)
        return ErrorBonus(
            HaikuFunction(self.own_bonus, "bonus", _example(self.layout)),
            layout=self.layout,
            coeff=settings.coeff,
            optimizer=make_optimizer(self.optimizer, settings.bonus_learning_rate),
            start_step=settings.first_labeler_step,
        )

    def reward_model(self) -> Labeler:
        settings = self.settings
        if self.own_reward is None:
            return super().reward_model()
        if isinstance(self.own_reward, type):
            return self.own_reward(settings, self.layout)
        return HaikuRewardModel(
            HaikuFunction(self.own_reward, "reward model", _example(self.layout), outputs=2),
            self.reward_sampler(),
            learning_rate=settings.learning_rate,
            start_step=self.reward_start_step,
            reset_every=settings.reset_rm_every,
            optimizer=self.optimizer,
        )


class ErrorBonus:
    """A labeler like `Rnd`, whose error is any Haiku function of a transition."""

    name, table = "bonus", Rnd.table

    def __init__(
        self,
        error: HaikuFunction,
        *,
        layout: Layout,
        coeff: float,
        optimizer: Optimizer,
        start_step: int,
    ) -> None:
        self.sampler: Sampler = LatestSampler(layout)
        self.start_step = start_step
        self._error, self._coeff, self._optimizer = error, coeff, optimizer

    def init(self, key: jax.Array) -> TrainState:
        return self._optimizer.init(self._error.init(key))

    def update(self, state: TrainState, batch: Batch, key: jax.Array) -> tuple[TrainState, Metrics]:
        def loss(params: Params) -> tuple[jax.Array, Metrics]:
            error = self._error(params, key, _unlabeled(batch)).mean()
            return error, {"bonus_loss": error}

        return self._optimizer.step(state, loss)

    def weights(self, state: TrainState) -> Params:
        return state.params

    def label(self, weights: Params, batch: Batch) -> Batch:
        error = self._error(weights, jax.random.key(0), _unlabeled(batch))
        return batch._replace(reward=batch.reward + self._coeff * error)


class HaikuRewardModel(RewardModel):
    """The reward model, with a user's function in place of its two networks."""

    def __init__(
        self, predict: HaikuFunction, sampler: TransitionSampler, **arguments: Any
    ) -> None:
        super().__init__(sampler=sampler, hidden_dims=(), **arguments)
        self._function = predict

    def init(self, key: jax.Array) -> RewardModelState:
        return self._initial_state(self._function.init(key))

    def _predict(self, params: Params, batch: Batch) -> tuple[jax.Array, jax.Array]:
        return self._function(params, jax.random.key(0), _unlabeled(batch))


def _unlabeled(batch: Batch) -> Batch:
    """Hides the reward and the mask, which prior transitions do not have."""
    return batch._replace(reward=None, mask=None)


def _example(layout: Layout) -> tuple[Batch]:
    if not isinstance(layout, TransitionLayout):
        raise InputError(
            "A bonus or reward model that is a Haiku function reads vectors. Set pixels=false, or "
            "give a labeler class."
        )
    observation, action = (np.zeros((2, size), np.float32) for size in layout)
    return (Batch(observation, action, None, None, observation),)
