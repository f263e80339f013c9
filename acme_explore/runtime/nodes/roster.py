"""The nodes that a plan calls for, and their hosts."""

from functools import partial

from acme_explore.config.cluster import Cluster
from acme_explore.data.prior import Prior
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.evaluator import EvaluatorNode
from acme_explore.runtime.nodes.labeler import LabelerNode
from acme_explore.runtime.nodes.learner import LearnerNode
from acme_explore.runtime.nodes.node import NodeSpec, Role
from acme_explore.runtime.nodes.relabeler import RelabelerNode
from acme_explore.runtime.nodes.replicas import ReplicaNode
from acme_explore.runtime.plan import Plan


def roster(plan: Plan, prior: Prior | None, cluster: Cluster) -> list[NodeSpec]:
    """Returns the nodes in the order of their turns under `single`, with the actors last.

    Prior data goes only to the nodes that read it, which are on the head.
    """
    head, evaluator = cluster.head, partial(EvaluatorNode, plan)
    specs = [NodeSpec("evaluator", Role.EVALUATOR, cluster.host_of("evaluator"), evaluator)]
    for name in (labeler.name for labeler in plan.labeler_nodes):
        make = partial(LabelerNode, plan, name)
        specs.append(NodeSpec(name, Role.LABELER, cluster.host_of("labelers"), make))
    if plan.has_relabeler:
        specs.append(NodeSpec("relabeler", Role.LABELER, head, partial(RelabelerNode, plan, prior)))
    specs.append(NodeSpec("learner", Role.LEARNER, head, partial(LearnerNode, plan, prior)))
    for rank, host in enumerate(cluster.learners[1:], start=1):
        replica = partial(ReplicaNode, plan, rank)
        specs.append(NodeSpec(f"learner_{rank}", Role.LEARNER, host, replica))

    unnumbered = partial(ActorNode, plan, None)
    for host, settings in cluster.hosts.items():
        for index in range(settings.actors):
            if host == head:
                first = partial(ActorNode, plan, index)
                specs.append(NodeSpec(f"actor_{index}", Role.ACTOR, host, first, unnumbered))
            else:
                specs.append(NodeSpec(f"actor_{host}_{index}", Role.ACTOR, host, unnumbered))
    return specs
