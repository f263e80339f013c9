"""The interfaces of an algorithm's parts, and the `AgentSpec` in which its builder joins them.

Every method of a model is pure, so a model can run in any node.
"""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, runtime_checkable

import jax
import numpy as np

from acme_explore.agents.core.acting import ActorCore
from acme_explore.agents.core.schedules import OffPolicySchedule, Schedule
from acme_explore.errors import InputError
from acme_explore.networks.mlp import Params
from acme_explore.networks.optimizers import Metrics
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import BufferView, TransitionLayout
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.extras import BatchWithExtras, ExtrasLayout
from acme_explore.replay.layouts import Layout
from acme_explore.replay.samplers import Sampler

State = Any

OBSERVED = "observed"  # The name under which samplers find an observer's weights.


class Model(Protocol):
    """A part that is trained on batches. `name` identifies its weights, metrics and node."""

    name: str

    def init(self, key: jax.Array) -> State: ...

    def update(self, state: State, batch: Any, key: jax.Array) -> tuple[State, Metrics]:
        """Makes the updates for one environment step. Returns the new state and metrics."""

    def weights(self, state: State) -> Params:
        """Returns the weights that other nodes need, as nested dicts of arrays."""


@runtime_checkable
class LoadsPretrained(Protocol):
    """A model that can start from weights that were trained elsewhere."""

    def load_pretrained(self, state: State, weights: Params) -> State:
        """Returns a new model's `state` with the weights of a stage or of earlier runs loaded."""


@runtime_checkable
class CatchesUp(Protocol):
    """An update rule that makes extra updates when a run goes on with new prior data."""

    name: str

    def with_new_data(self, saved: dict[str, Any]) -> dict[str, Any]:
        """Returns a checkpoint's state, as nested dicts, with those updates owed."""


class UpdateRule(Model, Protocol):
    """The model that the learner trains. Its weights are the policy, and it is named `policy`."""

    def critic_updates(self, state: State) -> jax.Array:
        """Returns the updates made so far, as counted on the device."""


class AuxiliaryModel(Model, Protocol):
    """A model that the learner trains on online transitions, for samplers and actors to use.

    Attributes:
      every: The environment steps from one update to the next.
    """

    sampler: Sampler
    every: int


class Labeler(Model, Protocol):
    """Learns from online transitions, and supplies the action, reward or mask that a batch lacks.

    A labeler that supplies actions also sets the optional attribute `labels_actions` to true.

    Attributes:
      table: The queue that carries online chunks to its node.
      sampler: Samples its batches from the online transitions.
      start_step: The first environment step at which it is updated.
    """

    table: str
    sampler: Sampler
    start_step: int

    def label(self, weights: Params, batch: Batch) -> Batch:
        """Returns the batch with this labeler's labels in place."""


class ObserverContext(NamedTuple):
    """What an observer knows of its run.

    Attributes:
      sample_prior: Returns that many unlabeled transitions. None if no prior data is read.
      keep_alive: To be called every few seconds during long work, or the learner counts as hung.
      prior: The learner's buffer of prior data, if it has one.
      policy: That of the checkpoint, if the run has one. Whatever scales the networks' inputs must
        be taken from it, since a run may go on with other prior data.
    """

    seed: int
    buffer_size: int
    sample_prior: Callable[[int, np.random.Generator], Batch] | None = None
    keep_alive: Callable[[], None] = lambda: None
    prior: BufferView | None = None
    policy: Params | None = None


class EpisodeObserver(Protocol):
    """Follows whole online episodes, on the learner's host.

    One that labels the prior's episodes runs in a node of its own under `labelers=nodes`.
    An observer is never saved. A resumed run passes it every episode again, so `observe` should be
    quick.
    """

    def observe(self, episode: BatchWithExtras) -> None:
        """Is called with each episode as it enters replay."""

    def for_samplers(self) -> Params:
        """Returns arrays for the samplers. Their shapes must never change."""

    def for_actors(self) -> Params:
        """Returns entries to add to the policy's weights."""

    def metrics(self) -> dict[str, float]: ...

    def embeddings(self) -> dict[str, np.ndarray]:
        """Returns points to save at each evaluation, for the report to plot."""


class Trajectory(NamedTuple):
    """[T + 1, size] observations, and the [T, size] actions between them."""

    observation: np.ndarray
    action: np.ndarray


class Transform(Protocol):
    """Makes the transitions of an algorithm that does not learn from single environment steps.

    The update rule and the labelers see the new transitions. Pre-training stages and the chunk log
    keep the environment steps.
    """

    @property
    def layout(self) -> TransitionLayout: ...

    @property
    def stage(self) -> str:
        """The name of the stage whose result `for_prior` takes."""

    def for_online(self) -> Callable[[Chunk, Batch], Batch]:
        """Returns a function from each chunk and its steps to transitions.

        It may hold steps back for a later chunk, but gives one transition for each step in the end.
        """

    def for_prior(self, weights: Params) -> Callable[[Trajectory], Iterator[Trajectory]]:
        """Returns a function from an unlabeled prior episode to the episodes that replace it."""

    def refusal(self, longest_episode: int) -> str | None:
        """Returns an error message if a source whose longest episode has this length is useless."""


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


@dataclasses.dataclass(frozen=True)
class ReplaySource:
    """One source of the learner's transitions: online experience or prior data.

    Attributes:
      sampler: Samples this source's part of each batch.
      labelers: Applied to that part, in order. An episodic prior source is never labeled, since its
        sampler computes rewards in hindsight.
      layout: Set if replay stores extras beside each transition.
    """

    sampler: Sampler
    labelers: tuple[Labeler, ...] = ()
    layout: ExtrasLayout | None = None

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
      reads_known_labels: Whether the algorithm uses the labels that `prior_labels` asks for. The
        other rewards are NaN, and the prior source's labelers replace only those.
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
      follows_prior: Names what is measured on the prior data at each start, and scales the
        networks' inputs or outputs. A run then cannot go on with other data.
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
    follows_prior: str = ""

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
    def observer_labels_prior(self) -> bool:
        return bool(self.episode_observer and self.prior_spec.episode_layout)

    @property
    def reads_prior_labels(self) -> bool:
        return self.prior is not None and not (self.prior.labelers or self.prior.is_episodic)
