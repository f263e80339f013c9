"""Resolves a preset or file, and overrides, into a run's config."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from acme_explore.agents.registry import find_method, owners_of_keys
from acme_explore.config import sources
from acme_explore.config.keys import make_config
from acme_explore.config.settings import Config, RunSettings
from acme_explore.errors import InputError
from acme_explore.utils import privacy

# A run's config.yaml holds these beside its settings, and is itself a valid config file.
RECORD_KEYS = ("format_version", "versions", "origin")

# Other keys would change what the saved state means. `prior` may move if its content is the same.
# `reward_classifier` may move too, or be replaced by one that the policy has not learned to fool.
RESUMABLE_KEYS = (
    *("max_steps", "actors", "chunk_length", "threads", "max_label_lag", "node_timeout"),
    *("eval_every", "eval_episodes", "log_every", "checkpoint_every", "keep_checkpoints"),
    *("tensorboard", "wandb_project", "prior", "prior_download", "envs_per_actor"),
    *("device", "learner_devices", "labeler_device", "from_run"),
    *("stall_timeout", "max_restarts", "private_network", "eval_at_start", "keep_best"),
    *("reward_classifier", "max_action_change", "has_operator", "robot_name"),
)


def resolve(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    """Applies the method's switches, then a file's `values`, then `overrides`.

    A file's switches belong to the file's method. Choosing another method drops them, so that a
    baseline never inherits the bonus that a preset gives to ExPLORe. It also drops the keys that
    the chosen method does not have. The file's `by_method` holds values for single methods.
    """
    if "origin" in values and "method" in values:
        values = {**find_method(str(values["method"])).earlier_defaults, **values}
    values = {str(key): value for key, value in values.items() if key not in RECORD_KEYS}
    if sources.STUDY_KEY in values:
        raise InputError("This file is a study of many runs. Give it to `acme-explore sweep`.")
    by_method = _by_method(values.pop("by_method", None) or {})
    name = str(overrides.get("method", values.get("method", RunSettings.method)))
    method, dropped = find_method(name), dropped_keys(values, name)
    values = {key: value for key, value in values.items() if key not in dropped}

    values |= by_method.get(method.variant_of or name, {}) | by_method.get(name, {})
    merged = sources.overridden({**method.options, **method.fixed, **values}, overrides)
    for key, owners in owners_of_keys().items():
        if key in merged and key not in method.keys:
            raise InputError(
                f"method={name} has no setting {key}, which is for {', '.join(owners)}. Remove it, "
                "or choose one of those. `acme-explore presets --settings` lists each method's."
            )
    config = make_config(sources.plain(merged), method.settings)
    for key, value in method.fixed.items():
        if getattr(config.agent, key) != value:
            raise InputError(
                f"{key}={merged[key]} contradicts method={name}, which means {key}={value}. "
                f"Leave {key} out, or choose another method."
            )
    if steps := method.steps(config.agent):
        if "max_steps" in overrides and config.run.max_steps != steps:
            raise InputError(
                f"max_steps={config.run.max_steps} contradicts the {steps} steps that "
                f"method={name} takes at these settings. Leave max_steps out."
            )
        return make_config(sources.plain(merged) | {"max_steps": steps}, method.settings)
    return config


def dropped_keys(values: Mapping[str, Any], name: str) -> set[str]:
    """Returns the keys that the method `name` does not take from a file with these `values`."""
    method = find_method(name)
    if "method" not in values or str(values["method"]) in (name, method.variant_of):
        return set()
    file_method = find_method(str(values["method"]))
    switches = {*method.fixed, *method.options, *file_method.fixed, *file_method.options}
    return switches | (file_method.keys - method.keys)


def resolve_resumed(
    stored: Mapping[str, Any], source: str, values: Mapping[str, Any], overrides: Mapping[str, Any]
) -> Config:
    """Returns a stored run's config with the changes that are allowed, and refuses the rest.

    Overrides from earlier launches still hold, so they need not be typed again. So does a value
    that the run took from a default, which a later release may have changed.
    """
    before, origin = resolve(stored, {}), stored["origin"]
    if source == origin["source"] and source in sources.presets():
        after = resolve(stored, overrides)  # A later release may have changed the preset.
    else:
        kept = find_method(before.run.method).earlier_defaults
        earlier = {key: getattr(before.agent, key) for key in kept if values.get(key) is None}
        earlier = ({} if "origin" in values else origin["overrides"]) | earlier
        changed = {**earlier, **overrides}
        after = resolve(values, changed)
        if after.run.method == before.run.method:
            after = resolve(values, _unstated(before, values, changed) | changed)
        if not after.run.labelers:  # The first launch's type decided.
            run = dataclasses.replace(after.run, labelers=before.run.labelers)
            after = dataclasses.replace(after, run=run)

    old, new = sources.plain(before.flat()), sources.plain(after.flat())
    if new.get("skill_horizon", 0) is None:  # `with_saved_horizon` then takes the checkpoint's.
        del new["skill_horizon"]
    changes = [
        f"{key} from {old.get(key)} to {value}"
        for key, value in new.items()
        if value != old.get(key) and key not in (*RESUMABLE_KEYS, "env_kwargs")
    ]
    changes += privacy.changed_arguments(old["env_kwargs"], new["env_kwargs"])
    if changes:
        raise InputError(
            f"A resumed run cannot change {'; '.join(changes)}. Start a new run with another --out."
        )
    return after


def _unstated(
    stored: Config, values: Mapping[str, Any], overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns the stored values that may not change, and that no file or override states."""
    name = stored.run.method
    by_method = _by_method(values.get("by_method") or {})
    stated = {*RESUMABLE_KEYS, *(values.keys() - dropped_keys(values, name))}
    stated |= {*by_method.get(name, ()), *by_method.get(find_method(name).variant_of or name, ())}
    stated |= {key.partition(".")[0] for key in overrides}
    return {key: value for key, value in sources.plain(stored.flat()).items() if key not in stated}


def _by_method(value: Any) -> dict[str, dict[str, Any]]:
    if not (isinstance(value, dict) and all(isinstance(own, dict) for own in value.values())):
        raise InputError("by_method maps methods to their settings, as in {naive: {tau: 0.01}}.")
    for name in value:
        find_method(str(name))
    return value
