"""What the launchers need of a node, and the list of an experiment's nodes with their hosts."""

import enum
from collections.abc import Callable
from functools import partial
from typing import NamedTuple, Protocol

from acme_explore.config.cluster import Cluster
from acme_explore.data.prior import Prior
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.evaluator import EvaluatorNode
from acme_explore.runtime.nodes.labeler import LabelerNode
from acme_explore.runtime.nodes.learner import LearnerNode
from acme_explore.runtime.nodes.observer import ObserverNode
from acme_explore.runtime.nodes.relabeler import RelabelerNode
from acme_explore.runtime.nodes.replicas import ReplicaNode
from acme_explore.runtime.transport.client import NodeClient
from acme_explore.runtime.transport.interface import OBSERVER, QueueTransport


class Node(Protocol):
    """A part of the program, whose `step` a launcher calls in a loop."""

    def step(self) -> bool:
        """Does a short piece of work. Returns False if there was none to do."""

    def close(self) -> None: ...


class Role(enum.Enum):
    LEARNER = enum.auto()
    LABELER = enum.auto()
    ACTOR = enum.auto()
    EVALUATOR = enum.auto()

    @property
    def is_replaceable(self) -> bool:
        """Whether the node holds no state, so that it can restart while the others go on."""
        return self in (Role.ACTOR, Role.EVALUATOR)


class NodeSpec(NamedTuple):
    """How to build a node. `make` is called in its process, or `remake` if set on a restart."""

    name: str
    role: Role
    host: str
    make: Callable[[NodeClient[QueueTransport]], Node]
    remake: Callable[[NodeClient[QueueTransport]], Node] | None = None


def node_specs(experiment: Experiment, prior: Prior | None, cluster: Cluster) -> list[NodeSpec]:
    """Returns the nodes in the order of their turns under `single`, with the actors last.

    Prior data goes only to the nodes that read it, which are on the head.
    """
    head, evaluator = cluster.head, partial(EvaluatorNode, experiment)
    specs = []
    if experiment.config.run.eval_episodes:
        specs.append(NodeSpec("evaluator", Role.EVALUATOR, cluster.host_of("evaluator"), evaluator))
    for name in (labeler.name for labeler in experiment.labeler_nodes):
        make = partial(LabelerNode, experiment, name)
        specs.append(NodeSpec(name, Role.LABELER, cluster.host_of("labelers"), make))
    if experiment.has_relabeler:
        relabeler = partial(RelabelerNode, experiment, prior)
        specs.append(NodeSpec("relabeler", Role.LABELER, head, relabeler))
    if experiment.has_observer_node:
        observer = partial(ObserverNode, experiment, prior)
        specs.append(NodeSpec(OBSERVER, Role.LABELER, head, observer))
    specs.append(NodeSpec("learner", Role.LEARNER, head, partial(LearnerNode, experiment, prior)))
    for rank, host in enumerate(cluster.learners[1:], start=1):
        replica = partial(ReplicaNode, experiment, rank)
        specs.append(NodeSpec(f"learner_{rank}", Role.LEARNER, host, replica))

    unnumbered = partial(ActorNode, experiment, None)
    for host, settings in cluster.hosts.items():
        for index in range(settings.actors):
            if host == head:
                first = partial(ActorNode, experiment, index)
                specs.append(NodeSpec(f"actor_{index}", Role.ACTOR, host, first, unnumbered))
            else:
                specs.append(NodeSpec(f"actor_{host}_{index}", Role.ACTOR, host, unnumbered))
    return specs
