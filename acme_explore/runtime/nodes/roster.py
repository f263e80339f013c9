"""The nodes that a plan calls for."""

from functools import partial

from acme_explore.data.prior import Prior
from acme_explore.runtime.nodes.actor import ActorNode
from acme_explore.runtime.nodes.evaluator import EvaluatorNode
from acme_explore.runtime.nodes.labeler import LabelerNode
from acme_explore.runtime.nodes.learner import LearnerNode
from acme_explore.runtime.nodes.node import NodeSpec
from acme_explore.runtime.nodes.relabeler import RelabelerNode
from acme_explore.runtime.plan import Plan


def actor_specs(plan: Plan) -> list[NodeSpec]:
    return [
        NodeSpec(f"actor_{index}", partial(ActorNode, plan, index), uses_jax=False)
        for index in range(plan.config.run.actors)
    ]


def worker_specs(plan: Plan, prior: Prior | None) -> list[NodeSpec]:
    """Returns the other nodes, in the order of their turns under `single`.

    Prior data goes only to the nodes that read it.
    """
    specs = [NodeSpec("evaluator", partial(EvaluatorNode, plan), uses_jax=False)]
    for labeler in plan.labeler_nodes:
        specs.append(
            NodeSpec(labeler.name, partial(LabelerNode, plan, labeler.name), uses_jax=True)
        )
    if plan.has_relabeler:
        assert prior is not None
        specs.append(NodeSpec("relabeler", partial(RelabelerNode, plan, prior), uses_jax=True))
    learners_prior = prior if plan.recipe.stages or not plan.has_relabeler else None
    return [*specs, NodeSpec("learner", partial(LearnerNode, plan, learners_prior), uses_jax=True)]
