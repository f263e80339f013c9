"""Adapts a method's settings to the prior data, and refuses data that it cannot use."""

import dataclasses

from acme_explore.agents.core.method import PriorSummary
from acme_explore.agents.registry import find_method
from acme_explore.data.predictability import action_predictability
from acme_explore.data.prior import Prior
from acme_explore.errors import InputError
from acme_explore.runtime.experiment import Experiment


def fitted_to_prior(
    experiment: Experiment, prior: Prior | None, *, has_other_hosts: bool = False
) -> tuple[Experiment, list[str]]:
    """Returns the experiment with the changes of its method's `fit_to_prior`, and their reasons.

    Other hosts cannot see the data, so with them the user is asked to make the changes.
    """
    config, reasons = experiment.config, []
    fit = None if experiment.checkpoint else find_method(config.run.method).fit_to_prior
    if prior and fit and (found := fit(config.agent, experiment.agent_spec, _summary(prior))):
        changes, reason = found
        listed = " ".join(f"{key}={value}" for key, value in changes.items())
        if has_other_hosts:
            raise InputError(f"{reason}. Add {listed} on every host.")
        config = dataclasses.replace(config, agent=dataclasses.replace(config.agent, **changes))
        experiment = dataclasses.replace(experiment, config=config)
        reasons.append(f"{reason}. The run has {listed}.")
    transform = experiment.agent_spec.transform
    if prior and transform and (refusal := transform.refusal(prior.longest_episode)):
        raise InputError(refusal)
    return experiment, reasons


def _summary(prior: Prior) -> PriorSummary:
    return PriorSummary(prior.longest_episode, max(map(action_predictability, prior.shards)))
