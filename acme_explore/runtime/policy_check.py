"""Checks that the actors, which run NumPy, can compute a user's policy exactly."""

from collections.abc import Iterator, Mapping

import jax

from acme_explore.agents.core.spec import UpdateRule
from acme_explore.networks.policy import NEEDS_ACTIVATION


def policy_refusals(rule: UpdateRule, action_size: int) -> Iterator[str]:
    """Yields a message if the rule's weights are not those of a `Policy`'s `inference_params`."""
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
