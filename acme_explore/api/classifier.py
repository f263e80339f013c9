"""`train_classifier`: learns to recognise success, for an environment that pays no reward."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.api.data.request import showing_progress
from acme_explore.config import sources, unused
from acme_explore.config.settings import Config
from acme_explore.data.adapt.labels import Examples, success_examples
from acme_explore.data.encoding import fitted_reduction
from acme_explore.data.loading import load_valid_prior
from acme_explore.data.source import OnProgress
from acme_explore.envs.environment import PROBABILITY
from acme_explore.envs.task import Task, read_task
from acme_explore.errors import InputError
from acme_explore.networks.numpy_policy import mean_action
from acme_explore.runtime.configure import resolve
from acme_explore.utils.files import write_atomically

_HELD_OUT_SHARE = 0.2
_LOWEST_RECALL, _MOST_FALSE_POSITIVES = 0.5, 0.01
_BLOCK_SIZE = 256
_EXPLOITABLE = (
    "A policy would learn to seek its false successes. Add failures that come close, or raise "
    "classifier_threshold."
)


def train_classifier(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    force: bool = False,
) -> dict[str, Any]:
    """Trains a classifier on the labels of the prior data, for the setting `reward_classifier`.

    Returns its `path`, the numbers of `successes` and `failures`, and `warnings`. `recall` and
    `false_positives` are measured on a fifth of the episodes, by a classifier that has not seen
    them. The one that is written has seen all.

    Args:
      source: A preset's name, or a YAML file, with `prior_labels` or `prior_successes`.
      overrides: Settings to change.
      out: The new `.npz` file.
      force: Writes it even if it takes over 1 % of the other states for a success.
    """
    path = Path(out).expanduser().absolute()
    if path.suffix.lower() != ".npz" or os.path.lexists(path):
        raise InputError(f"{path} must be a new file that ends in .npz. Choose another --out.")
    given = sources.plain(overrides or {})
    config = resolve(sources.read_source(str(source), given), given)
    warnings = _setting_warnings(config, given)
    if not config.prior.has_labels:
        raise InputError(
            "A classifier needs examples of success. Say which they are with prior_labels, as in "
            "prior_labels=ends_in_success, or with prior_successes."
        )
    with showing_progress() as on_progress:
        from acme_explore.agents.success_classifier import classifier_trainer

        rng = np.random.default_rng(config.run.seed)
        task, successes, others, of_data = _examples(config, rng, on_progress)
        on_progress("training the classifier", 0, None)
        fit, threshold = (
            classifier_trainer(task.spec, config.run.seed),
            config.task.classifier_threshold,
        )
        episodes = held_out_episodes(successes.episodes, others.episodes, rng)
        held_out = [np.isin(each.episodes, episodes) for each in (successes, others)]
        weights = fit(successes.where(~held_out[0]), others.where(~held_out[1]))
        recall, false_positives = (
            float(np.mean(_probabilities(weights, each.where(kept)) >= threshold))
            for each, kept in zip((successes, others), held_out, strict=True)
        )
        if false_positives > _MOST_FALSE_POSITIVES and not force:
            raise InputError(
                f"In held-out episodes the classifier takes {false_positives:.1%} of the other "
                f"states for a success. {_EXPLOITABLE} Nothing was written. --force, or "
                "force=True, writes it all the same."
            )
        weights = fit(successes.observations, others.observations)
    changes: dict[str, Any] = {**PROBABILITY, "action_dtype": None}
    policy = dataclasses.replace(task, spec=dataclasses.replace(task.spec, **changes)).policy(
        weights
    )
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, policy.to_bytes())
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from error
    return {
        "path": path,
        "successes": len(successes.episodes),
        "failures": len(others.episodes),
        "recall": recall,
        "false_positives": false_positives,
        "warnings": [*warnings, *of_data, *_warnings(recall, false_positives)],
    }


def _setting_warnings(config: Config, overrides: Mapping[str, Any]) -> list[str]:
    training = config.flat().keys() - {*vars(config.task), *vars(config.prior)}
    training -= {"seed", "method"}  # A method may change what the agent sees.
    reasons = dict.fromkeys(sorted(training), "on a classifier")
    reasons |= unused.Situation(config.prior).reasons()
    return unused.warnings_for(reasons, unused.changed_keys(overrides, config.run.method))


def _examples(
    config: Config, rng: np.random.Generator, on_progress: OnProgress
) -> tuple[Task, Examples, Examples, list[str]]:
    settings = config.prior
    rewards = settings.prior_success_rewards or (0.0, 1.0)
    # The settings may name the very classifier that is to be made.
    task = read_task(dataclasses.replace(config.task, reward_classifier=None))
    settings = dataclasses.replace(settings, prior_success_rewards=rewards)
    if task.spec.cameras:
        task = dataclasses.replace(task, reduction=fitted_reduction(settings, task, on_progress))
    prior = load_valid_prior(settings, task, labeled=False, actions=False, on_progress=on_progress)
    row_bytes = task.spec.observation_size * (1 if task.spec.pixels else 4)
    successes, others = success_examples(prior, rewards[1], row_bytes, rng)
    counts = [len(set(each.episodes)) for each in (successes, others)]
    if min(counts) < 2:
        raise InputError(
            f"The data has successes in {counts[0]} episodes and other states in {counts[1]}, and "
            f"a classifier needs each in at least 2. A stored reward is a success from "
            f"{rewards[1]:g} on, which prior_success_rewards changes."
        )
    return task, successes, others, list(prior.warnings)


def held_out_episodes(
    successes: np.ndarray, others: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Chooses among the episodes of both classes, so that each class is held out and trained on.

    An episode is held out with all its examples, since neighbouring steps are alike.
    """
    both = np.intersect1d(successes, others)
    chosen = []
    for group in both, np.setdiff1d(successes, both), np.setdiff1d(others, both):
        fewest = int(group is both or not len(both))
        chosen.append(rng.permutation(group)[: max(fewest, round(_HELD_OUT_SHARE * len(group)))])
    return np.concatenate(chosen)


def _probabilities(weights: Any, observations: np.ndarray) -> np.ndarray:
    blocks = np.split(observations, range(_BLOCK_SIZE, len(observations), _BLOCK_SIZE))
    return (np.concatenate([mean_action(weights, block) for block in blocks]) + 1) / 2


def _warnings(recall: float, false_positives: float) -> Iterator[str]:
    if recall < _LOWEST_RECALL:
        yield (
            "It misses most successes. Add examples of success, cut episodes that go on after "
            "theirs, or lower classifier_threshold."
        )
    if false_positives > _MOST_FALSE_POSITIVES:
        yield _EXPLOITABLE
