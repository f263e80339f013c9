"""`AgentSpec`: the description of an algorithm that its builder hands to the runtime."""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import jax
import numpy as np

from acme_explore.agents.core.acting import ActorCore
from acme_explore.agents.core.interfaces import (
    AuxiliaryModel,
    EpisodeObserver,
    Labeler,
    Model,
    ObserverContext,
    State,
    Transform,
)
from acme_explore.agents.core.schedules import OffPolicySchedule, Schedule
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import Sampler


class RunReference(NamedTuple):
    """An earlier run that a new one starts from.

    Attributes:
      setting: The key of the setting that names the run, for error messages.
      run: The run's folder.
      is_best: Whether to take the run's best policy, and not its newest.
    """

    setting: str
    run: str
    is_best: bool = False


def matching_params(template: Params, pretrained: Params, refusal: str) -> Params:
    """Returns the pretrained parameters in the tree structure of `template`.

    Raises `InputError` with the message `refusal` if one is missing or has another shape.
    """

    def find(path: tuple, expected: jax.Array) -> np.ndarray:
        found = pretrained
        for entry in path:
            found = found.get(entry.key) if isinstance(found, dict) else None
        if not isinstance(found, np.ndarray) or found.shape != expected.shape:
            raise InputError(refusal)
        return found

    return jax.tree_util.tree_map_with_path(find, template)


class UpdateRule(Model, Protocol):
    """The model that the learner trains. Its weights are the policy, and it is named `policy`."""

    def critic_updates(self, state: State) -> jax.Array:
        """Returns the updates made so far, as counted on the device."""


@dataclasses.dataclass(frozen=True)
class ReplaySource:
    """One source of the learner's transitions: online experience or prior data.

    Attributes:
      sampler: Samples this source's part of each batch.
      labelers: Applied to that part, in order. An episodic prior source is never labeled, since its
        sampler computes rewards in hindsight.
      layout: Set if replay stores extras beside each transition.
      keeps_known_labels: The labelers' rewards and masks apply only where the stored reward is NaN.
    """

    sampler: Sampler
    labelers: tuple[Labeler, ...] = ()
    layout: ExtrasLayout | None = None
    keeps_known_labels: bool = False

    @property
    def is_episodic(self) -> bool:
        return bool(self.layout and self.layout.episodic)


@dataclasses.dataclass(frozen=True)
class PretrainStage:
    """Pre-training on prior data, which the learner runs before the first environment step.

    Attributes:
      needs_episodes: Its sampler gets whole episodes in order, and `BufferView.remaining`.
      initialises: The names of the models whose `load_pretrained` gets its weights. They may be
        the models of later stages.
      depends_on: All the settings that shape the result, as plain data. If they are given, the
        result is cached.
    """

    model: Model
    sampler: Sampler
    steps: int
    needs_episodes: bool = False
    initialises: tuple[str, ...] = ()
    depends_on: Any = None


@dataclasses.dataclass(frozen=True)
class PriorSpec:
    """What an algorithm needs of the prior data.

    Attributes:
      episode_layout: If set, the learner holds whole prior episodes in this layout, for models that
        sample from `Buffers` themselves. Such an algorithm has no prior `ReplaySource`.
      reads_actions: If false, the data's actions are never loaded, and may be missing.
      unread_entries: Entries of the observations that are replaced by zeros, and may be missing.
      reads_known_labels: Whether the algorithm itself reads the labels that `prior_labels` asks
        for. The other rewards are NaN.
      min_transitions: Less data than this is refused.
    """

    episode_layout: Layout | ExtrasLayout | None = None
    reads_actions: bool = True
    unread_entries: tuple[str, ...] = ()
    min_transitions: int = 1
    reads_known_labels: bool = False


@dataclasses.dataclass(frozen=True)
class WarmStart:
    """What a new run takes from earlier runs.

    Attributes:
      policies: The update rule's `load_pretrained` gets a list of these runs' policies.
      initial_experience: The run whose experience serves as the first rollout.
    """

    policies: tuple[RunReference, ...] = ()
    initial_experience: RunReference | None = None


@dataclasses.dataclass(frozen=True)
class AgentSpec:
    """The parts of an algorithm.

    Each minibatch holds the transitions of the `prior` source, then those of the `online` source.
    A prior source with no labelers trains on the data's true labels. Otherwise the data's rewards
    and terminals are never loaded.

    Attributes:
      rule: The model that the learner trains, whose weights are the policy.
      acting: Chooses the actors' actions.
      start_training: The first environment step that gets an update.
      stages: Pre-training on the prior data, in order.
      schedule: How acting and learning alternate.
      auxiliary_models: Trained beside the rule. Their weights are published with the policy's,
        under their names.
      episode_observer: Makes the observer of an episodic online source.
      eval_wrapper: Takes an environment and the policy's weights, and returns the environment for
        `eval --own-goals`.
      supports_discrete: Whether the algorithm can take discrete actions.
      needs_time_limit: Whether the parts were sized by the task's time limit, so that a new run
        must not rest on the default one.
      transform: Makes the transitions of both sources, if they are not single environment steps.
      description: What the builder chose for this task, and why. It is shown when a run starts.
    """

    rule: UpdateRule
    acting: ActorCore
    start_training: int
    online: ReplaySource
    prior: ReplaySource | None = None
    stages: tuple[PretrainStage, ...] = ()
    schedule: Schedule = OffPolicySchedule()
    prior_spec: PriorSpec = PriorSpec()
    warm_start: WarmStart = WarmStart()
    auxiliary_models: tuple[AuxiliaryModel, ...] = ()
    episode_observer: Callable[[ObserverContext], EpisodeObserver] | None = None
    eval_wrapper: Callable[[Any, Any], Any] | None = None
    supports_discrete: bool = False
    needs_time_limit: bool = False
    transform: Transform | None = None
    description: str = ""

    @property
    def labelers(self) -> tuple[Labeler, ...]:
        prior = self.prior.labelers if self.prior else ()
        return tuple(dict.fromkeys(prior + self.online.labelers))

    @property
    def reads_prior(self) -> bool:
        return bool(self.prior or self.stages or self.prior_spec.episode_layout)

    @property
    def holds_prior_episodes(self) -> bool:
        return bool(self.prior_spec.episode_layout or (self.prior and self.prior.is_episodic))

    @property
    def reads_prior_labels(self) -> bool:
        return self.prior is not None and not (self.prior.labelers or self.prior.is_episodic)
