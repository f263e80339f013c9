"""`Experiment`: everything that a node needs to know, and the wiring that follows from it."""

import dataclasses
import functools
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from acme_explore.agents.core.multi_seed import MultiSeedExecutor
from acme_explore.agents.core.schedules import RealTimeSchedule
from acme_explore.agents.core.spec import AgentSpec, Labeler, Model, UpdateRule
from acme_explore.agents.core.steps import Step
from acme_explore.agents.core.trainer import Executor, Trainer
from acme_explore.agents.registry import METHODS, find_method
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import MAX_COUNT, Config, RunSettings
from acme_explore.data.adapt.labels import failure_reward
from acme_explore.data.prior import Prior
from acme_explore.envs.task import KnownLabels, Task
from acme_explore.errors import InputError
from acme_explore.networks.policy import NEEDS_ACTIVATION
from acme_explore.replay.extras import ExtrasLayout
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.samplers import Inputs
from acme_explore.runtime.transport import interface as tables
from acme_explore.specs.action_limits import Limits, state_of
from acme_explore.specs.relative_actions import Relative, to_relative
from acme_explore.utils.files import digest_of

# A node's name also names its log and is the `source` of its metrics, so the names of the other
# logs and sources are reserved too.
_BUILT_IN_NODE = re.compile(
    rf"learner(_\d+)?|actor_(.+_)?\d+|evaluator|relabeler|{tables.REVERB}"
    "|launcher|evaluation|episode|restart"
)


class Placement(NamedTuple):
    """What nodes must know about the hosts.

    Attributes:
      coordinator: The address at which the learner's hosts meet, for `jax.distributed`.
      remote_labelers: Whether the labeler nodes are on another host than the head.
      head_resumes: Tells another host that the run resumes. Only the head can read a checkpoint.
    """

    learner_hosts: int = 1
    coordinator: str = ""
    remote_labelers: bool = False
    head_resumes: bool = False

    @classmethod
    def on(cls, cluster: Cluster, head_resumes: bool = False) -> "Placement":
        remote_labelers = cluster.host_of("labelers") != cluster.head
        return cls(len(cluster.learners), cluster.endpoint(1), remote_labelers, head_resumes)


@dataclasses.dataclass(frozen=True)
class Experiment:
    """One launch of a run.

    Attributes:
      checkpoint: The file to resume from, if any.
      limits: The limits on a robot's actions.
      relative: Set if target positions are learned relative to the pose.
      multi_seed: The executor shared with the other seeds that this process trains, if any.
    """

    config: Config
    task: Task
    folder: Path
    checkpoint: Path | None = None
    placement: Placement = Placement()
    limits: Limits | None = dataclasses.field(default=None, compare=False)
    relative: Relative | None = dataclasses.field(default=None, compare=False)
    multi_seed: MultiSeedExecutor | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        # Each process builds the agent spec again, so that its parts need not be picklable.
        fields = self.config, self.task, self.folder, self.checkpoint, self.placement, self.limits
        return Experiment, (*fields, self.relative)

    def learned_actions(self, action: np.ndarray, observation: np.ndarray) -> np.ndarray:
        """Returns stored actions as the networks take them."""
        if not self.relative:
            return action
        return to_relative(self.relative, action, state_of(self.task.spec, observation))

    def learned_prior(self, prior: Prior) -> Prior:
        """Returns the prior data with such actions."""
        if not self.relative:
            return prior
        key = digest_of({name: values.tolist() for name, values in self.relative.items()})
        shards = (shard.with_actions(self.learned_actions, key) for shard in prior.shards)
        return dataclasses.replace(prior, shards=tuple(shards))

    @functools.cached_property
    def agent_spec(self) -> AgentSpec:
        config, task = self.config, self.task
        if config.prior.has_labels:
            labels = KnownLabels(functools.partial(failure_reward, config.prior, task))
            task = dataclasses.replace(task, known_labels=labels)
        agent_spec = find_method(config.run.method).build(config.agent, task)
        if hz := config.task.control_hz:
            schedule = RealTimeSchedule(agent_spec.schedule, hz)
            agent_spec = dataclasses.replace(agent_spec, schedule=schedule)
        check_compatible(agent_spec, config.run, task)
        return agent_spec

    @property
    def layout(self) -> Layout:
        """The layout of the transitions from which the update rule and the labelers learn."""
        transform = self.agent_spec.transform
        return transform.layout if transform else layout_of(self.task.spec)

    def buffer_layout(self, name: str) -> Layout | ExtrasLayout:
        """Returns the layout of the `online`, the `prior` or the `labeled` replay buffer."""
        if name == "prior" and self.agent_spec.prior_spec.episode_layout:
            return self.agent_spec.prior_spec.episode_layout
        source = getattr(self.agent_spec, name, None)
        return (source and source.layout) or self.layout

    @property
    def buffer_size(self) -> int:
        return self.agent_spec.schedule.buffer_size(self.config.run)

    @property
    def prior_capacity(self) -> int:
        """The most prior transitions that the learner may hold."""
        budget_bytes = int(self.config.run.prior_memory_mb * 1e6)
        return min(MAX_COUNT, budget_bytes // self.layout.transition_bytes)

    @property
    def window_size(self) -> int:
        """The number of relabeled transitions that the learner holds."""
        return min(self.config.run.prior_window, self.prior_capacity)

    @property
    def chunk_length(self) -> int:
        return self.agent_spec.schedule.chunk_length(self.config.run, self.task.episode_steps)

    @property
    def envs_per_actor(self) -> int:
        return self.agent_spec.schedule.envs_per_actor(self.config.run)

    @property
    def labeler_nodes(self) -> tuple[Labeler, ...]:
        """The labelers that run in nodes of their own."""
        return self.agent_spec.labelers if self.config.run.labelers == "nodes" else ()

    @property
    def has_relabeler(self) -> bool:
        return bool(self.labeler_nodes and self.agent_spec.prior and self.agent_spec.prior.labelers)

    @property
    def has_observer_node(self) -> bool:
        agent_spec, as_nodes = self.agent_spec, self.config.run.labelers == "nodes"
        return as_nodes and agent_spec.observer_labels_prior and agent_spec.schedule.takes_env_steps

    @property
    def actor_tables(self) -> list[str]:
        """The tables to which an actor writes each chunk, in order.

        `incoming` is last, so that a learner that waits for labels cannot starve the labelers.
        """
        return [*(labeler.table for labeler in self.labeler_nodes), tables.INCOMING]

    def trainer(
        self, models: Sequence[Model], step: Step, inputs: Inputs, executor: Executor | None = None
    ) -> Trainer:
        run = self.config.run
        return Trainer(
            models, step, inputs, run.seed, run.matmul_precision, executor or self.multi_seed
        )

    def tables(self) -> tables.Tables:
        """Returns only the tables that this method reads."""
        actors = self.config.run.actors
        queues = {
            tables.INCOMING: self.agent_spec.schedule.queue_size(self.config.run),
            tables.REPORTS: 10_000,
            **{labeler.table: 2 * actors + 2 for labeler in self.labeler_nodes},
        }
        if self.has_relabeler:
            queues[tables.RELABELED] = 256
        if self.placement.remote_labelers:
            queues |= {tables.restore_table(labeler.name): 4 for labeler in self.labeler_nodes}
        queues |= {tables.replica_table(n): 64 for n in range(1, self.placement.learner_hosts)}
        stages = [stage.model for stage in self.agent_spec.stages]
        models = self.agent_spec.rule, *stages, *self.labeler_nodes
        slots = [
            tables.CONTROL,
            tables.COMMITTED,
            tables.EVALUATIONS,
            tables.EVALUATED,
            *(tables.weights_table(model.name) for model in models),
            *(tables.state_table(labeler.name) for labeler in self.labeler_nodes),
        ]
        if self.labeler_nodes:
            slots.append(tables.STATE_REQUEST)
        if self.has_observer_node:
            queues[tables.EPISODES] = 256
            slots.append(tables.weights_table(tables.OBSERVER))
        return tables.Tables(queues, tuple(slots))


def check_compatible(agent_spec: AgentSpec, run: RunSettings, task: Task) -> None:
    """Raises `InputError` if the algorithm cannot run with these settings on this task."""
    for refusal in _refusals(agent_spec, run, task):
        raise InputError(refusal)


def _refusals(agent_spec: AgentSpec, run: RunSettings, task: Task) -> Iterator[str]:
    method = f"method={run.method}"
    yield from _name_clashes(agent_spec, run)
    if task.spec.choices and not agent_spec.supports_discrete:
        yield (
            f"'{task.settings.env}' has discrete actions, and for {method} they must be "
            "continuous: a float Box. Choose another environment."
        )
    if agent_spec.prior_spec.episode_layout and agent_spec.labelers and run.labelers == "nodes":
        yield (
            f"The labeler of {method} trains on the demonstrations, which only the learner holds. "
            "Set labelers=learner."
        )
    if task.known_labels and agent_spec.reads_prior:
        if not agent_spec.prior_spec.reads_known_labels:
            yield (
                "prior_labels and prior_successes need scout, or a method in which ExPLORe's "
                "reward model labels single steps with their actions, such as explore. "
                f"Remove them for {method}."
            )
        if agent_spec.labelers and run.labelers == "nodes":
            yield (
                "With prior_labels or prior_successes, the reward model trains on the prior data, "
                "which only the learner holds. Set labelers=learner."
            )
    yield from agent_spec.schedule.refusals(run)
    if run.method not in METHODS and not agent_spec.episode_observer:  # That adds to the policy.
        yield from _policy_refusals(agent_spec.rule, task.spec.action_size)


def _name_clashes(agent_spec: AgentSpec, run: RunSettings) -> Iterator[str]:
    """Yields a message for each labeler whose name or table is taken.

    States and weights are stored by name, and each queue has only one consumer.
    """
    stages = [stage.model for stage in agent_spec.stages]
    names = {model.name for model in (agent_spec.rule, *agent_spec.auxiliary_models, *stages)}
    queues: set[str] = set()
    for labeler in agent_spec.labelers:
        which = f"The labeler {type(labeler).__name__} of method={run.method}"
        if labeler.name in names:
            yield f"{which} has the name '{labeler.name}', as another model does. Rename it."
        names.add(labeler.name)
        if run.labelers != "nodes":  # In the learner it has neither a node nor a table.
            continue
        if _BUILT_IN_NODE.fullmatch(labeler.name):
            yield f"{which} has the name '{labeler.name}', which the runtime uses. Rename it."
        if labeler.table in queues or tables.is_built_in(labeler.table):
            user = "another labeler" if labeler.table in queues else "the runtime"
            yield f"{which} has the table '{labeler.table}', which {user} uses. Give it its own."
        queues.add(labeler.table)


def _policy_refusals(rule: UpdateRule, action_size: int) -> Iterator[str]:
    """Yields a message unless the actors, which run NumPy, can compute a user's policy exactly."""
    weights = jax.eval_shape(lambda: rule.weights(rule.init(jax.random.key(0))))
    which = f"The weights of {type(rule).__name__}"
    fix = "Return `policy.inference_params(params)` of a `parts.Policy` from `weights`."
    if not (isinstance(weights, Mapping) and "layer_0" in weights):
        yield f"{which} are not an MLP that the actors can run in NumPy. {fix}"
    elif NEEDS_ACTIVATION in weights:
        yield f"{which} lack the policy's activation, so the actors would use ReLU. {fix}"
    elif not weights.keys() & {"head", "horizon"}:
        layers = sum(name.startswith("layer_") for name in weights)
        outputs = weights[f"layer_{layers - 1}"]["w"].shape[-1]
        if outputs != 2 * action_size:
            yield (
                f"{which} have {outputs} outputs, and the actors need a mean and a log standard "
                f"deviation for each of {action_size} actions. {fix}"
            )
