"""Lists the nodes of an experiment, and their hosts."""

from functools import partial

from acme_explore.config.cluster import Cluster
from acme_explore.data.prior import Prior
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.base import NodeSpec, Role
from acme_explore.runtime.nodes.evaluator import EvaluatorNode
from acme_explore.runtime.nodes.labeler import LabelerNode
from acme_explore.runtime.nodes.learner import LearnerNode
from acme_explore.runtime.nodes.relabeler import RelabelerNode
from acme_explore.runtime.nodes.replicas import ReplicaNode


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
