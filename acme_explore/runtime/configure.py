"""Where each setting's value comes from.

`resolve` takes these in order, and a later one outranks an earlier one:

1. the key's default, and the method's `options`;
2. the settings with which `auto` chose the method;
3. the preset or file, less the keys that belong to another method;
4. the file's `by_method`;
5. the overrides.

A resumed run takes what none of 3 to 5 states from its stored config. `settle` then lets `auto`
choose, and fills in what depends on the launch type. Nothing changes a config after that.
"""

import dataclasses
import math
import os
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any

from acme_explore.agents.auto.choices import PriorSummary, candidates
from acme_explore.agents.registry import METHODS, find_method
from acme_explore.config import keys, sources
from acme_explore.config.settings import AUTO, Asked, Choice, Config, RunSettings
from acme_explore.data.locating import absolute_source
from acme_explore.errors import InputError
from acme_explore.runtime.storage.migrations import migrated
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import privacy

if TYPE_CHECKING:
    from acme_explore.envs.task import Task

# A run's config.yaml holds these beside its settings, and is itself a valid config file.
RECORD_KEYS = ("format_version", "versions", "origin")

# Reads the prior data as a config's method would, and adds its measurements to a summary.
Measure = Callable[[Config, PriorSummary], PriorSummary]


def resolve(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> Config:
    """Returns the checked config for a preset's or a file's `values`, and `overrides`.

    With `method=auto` it is unchosen, and `settle` checks the algorithms' keys together.
    """
    values = migrated(values)
    if sources.STUDY_KEY in values:
        raise InputError("This file is a study of many runs. Give it to `acme-explore sweep`.")
    config = _config(Asked(values, overrides), _method_name(values, overrides))
    choice = None if "method" in overrides else _stored_choice(values)
    return dataclasses.replace(config, choice=choice)


def resolve_resumed(
    stored: Mapping[str, Any], source: str, values: Mapping[str, Any], overrides: Mapping[str, Any]
) -> Config:
    """Returns a stored run's config with the changes that are allowed, and refuses the rest.

    Overrides from earlier launches still hold, so they need not be typed again. So do `auto`'s
    choice and a value that the run took from a default, which a later release may have changed.
    """
    stored, values = migrated(stored), migrated(values)
    before, origin = resolve(stored, {}), stored["origin"]
    if source == origin["source"] and source in sources.presets():
        values = stored  # A later release may have changed the preset.
    elif "origin" not in values:
        overrides = {**origin["overrides"], **overrides}
    name, method = _method_name(values, overrides), before.run.method
    if not before.choice and "method" not in {*values, *overrides}:
        name = method
    choice = before.choice if name in (AUTO, method) else None
    if name != method and not choice:
        resolve(values, overrides)  # It refuses what is wrong in any run.
        raise _cannot_change([f"method from {method} to {name}"])

    old = sources.plain(before.flat())
    stated = {*_stated(Asked(values, overrides), method, choice), *keys.RESUMABLE_KEYS, "method"}
    if "image_encoder" not in {*values, *overrides}:  # It may move, but keeps its weights.
        stated.remove("image_encoder")
    kept = {key: value for key, value in old.items() if key not in stated}
    after = _config(Asked(values, kept | dict(overrides)), method, choice)
    if not after.run.labelers:  # The first launch's type decided.
        after = _with_run(after, labelers=before.run.labelers)

    new = sources.plain(after.flat())
    changes = [
        f"{key} from {old[key]} to {value}"
        for key, value in new.items()
        if value != old[key] and key not in (*keys.RESUMABLE_KEYS, "env_kwargs")
    ]
    if changes := changes + privacy.changed_arguments(old["env_kwargs"], new["env_kwargs"]):
        raise _cannot_change(changes)
    return after


def settle(
    config: Config,
    launch: str,
    task: "Task | None" = None,
    measure: Measure | None = None,
    users_keys: Collection[str] = (),
) -> Config:
    """Returns a resolved config with the values that depend on where and on what it runs.

    Args:
      task: Without it, `auto` stays unchosen.
      measure: Without it, `auto` takes the prior data for the best case.
      users_keys: The keys that the user has set, as opposed to a preset.
    """
    if config.is_unchosen and task:
        prior = PriorSummary.unread(config)
        choice, is_last_resort = _choose(config, task, prior)
        if prior and measure and not is_last_resort:
            prior = measure(settle(with_choice(config, choice), launch), prior)
            choice, _ = _choose(config, task, prior)
        config = with_choice(config, choice)
    return _with_whole_paths(_for_launch(config, launch, users_keys))


def following(config: Config, method: str, choice: Choice | None) -> Config:
    """Returns an unchosen config with the method and the choice that a run already has.

    A run without a choice began when a file that names no method meant another one. Any other
    config, or one whose keys do not fit, is returned as it is.
    """
    values, overrides, stated = config.asked
    is_open = config.is_unchosen and (choice or "method" not in {*values, *overrides})
    if not (is_open and method in METHODS and stated.keys() <= METHODS[method].keys):
        return config
    return _config(config.asked, method, choice)


def continuing(config: Config) -> Config:
    """Returns an unchosen config with the method of the run that it goes on from, if any."""
    if not (config.is_unchosen and (run := config.run.continue_from)):
        return config
    earlier = resolve(RunFolder(run).read_config(), {})
    method = find_method(earlier.run.method).online_method or earlier.run.method
    settings = earlier.choice.settings if earlier.choice else {}
    return with_choice(config, Choice(method, settings, "the earlier run had it"))


def with_choice(config: Config, choice: Choice) -> Config:
    """Returns an unchosen config with the method that `auto` has chosen."""
    try:
        return _config(config.asked, choice.method, choice)
    except InputError as error:
        raise InputError(f"{describe_choice(choice)} {error}") from error


def describe_choice(choice: Choice) -> str:
    return f"auto chose {choice_words(choice)}, since {choice.reason}."


def choice_words(choice: Choice) -> str:
    """Returns the overrides that name the same method and settings."""
    return " ".join(sources.to_words({"method": choice.method, **choice.settings}))


def _config(asked: Asked, name: str, choice: Choice | None = None) -> Config:
    method, owners = find_method(name), keys.owners_of_keys()
    merged = {**method.options, **method.fixed, **(choice.settings if choice else {})}
    merged = sources.plain(merged | _stated(asked, name, choice) | {"method": name})
    of_others = owners.keys() - method.keys
    foreign = {key: merged.pop(key) for key in list(merged) if key in of_others}
    if name == AUTO:
        keys.check_known(merged, [field.name for field in keys.fields_of(keys.groups_of())])
        asked = asked._replace(for_auto={k: v for k, v in foreign.items() if v is not None})
        for key, value in asked.for_auto.items():
            keys.check_for_any_method(key, value)
    elif foreign and not choice:  # A resumed run keeps its choice, and names them as unused.
        key = next(iter(foreign))
        raise InputError(
            f"method={name} has no setting {key}, which is for {', '.join(owners[key])}. Remove "
            "it, or choose one of those. `acme-explore presets --settings` lists each method's."
        )
    config = keys.make_config(merged, method.settings)
    for key, value in method.fixed.items():
        if getattr(config.agent, key) != value:
            raise InputError(
                f"{key}={merged[key]} contradicts method={name}, which means {key}={value}. "
                f"Leave {key} out, or choose another method."
            )
    if steps := method.steps(config.agent):
        if "max_steps" in asked.overrides and config.run.max_steps != steps:
            raise InputError(
                f"max_steps={config.run.max_steps} contradicts the {steps} steps that "
                f"method={name} takes at these settings. Leave max_steps out."
            )
        config = _with_run(config, max_steps=_checked_steps(steps))
    return dataclasses.replace(config, choice=choice, asked=asked if name == AUTO else Asked())


def _stated(asked: Asked, name: str, choice: Choice | None) -> dict[str, Any]:
    """Returns the values that the file and the overrides state for the method `name`."""
    values, overrides, _ = asked
    left_out = {*RECORD_KEYS, "by_method", *keys.dropped_keys(values, overrides, name)}
    stated = {str(key): value for key, value in values.items() if key not in left_out}
    by_method = _by_method(values.get("by_method") or {})
    as_asked = [_method_name(values, overrides)] if choice else []
    for each in *as_asked, find_method(name).variant_of or name, name:
        stated |= by_method.get(each, {})
    stated = sources.overridden(stated, overrides)
    left_to_auto = choice.settings if choice else ()
    return {k: v for k, v in stated.items() if v is not None or k not in left_to_auto}


def _method_name(values: Mapping[str, Any], overrides: Mapping[str, Any]) -> str:
    return str(overrides.get("method", values.get("method", RunSettings.method)))


def _by_method(value: Any) -> dict[str, dict[str, Any]]:
    if not (isinstance(value, dict) and all(isinstance(own, dict) for own in value.values())):
        raise InputError("by_method maps methods to their settings, as in {naive: {tau: 0.01}}.")
    for name in value:
        find_method(str(name))
    return value


def _checked_steps(steps: int) -> int:
    return keys.make_groups({"max_steps": steps}, [RunSettings])[0].max_steps


def _cannot_change(changes: list[str]) -> InputError:
    return InputError(
        f"A resumed run cannot change {'; '.join(changes)}. Start a new run with another --out."
    )


def _stored_choice(values: Mapping[str, Any]) -> Choice | None:
    """Returns what `auto` chose for a stored run, unless its method has been edited since."""
    origin = values.get("origin")
    choice = origin.get("choice") if isinstance(origin, dict) else None
    return Choice(**choice) if choice and choice["method"] == values.get("method") else None


def _choose(config: Config, task: "Task", prior: PriorSummary | None) -> tuple[Choice, bool]:
    """Returns the first candidate that has all the stated keys, and whether it is the last."""
    stated = config.asked.for_auto
    offered = list(candidates(task, prior, stated))
    lacking = [[key for key in stated if key not in METHODS[c.method].keys] for c in offered]
    fitting = [choice for choice, missing in zip(offered, lacking, strict=True) if not missing]
    if not fitting:
        listed = (f"{c.method} lacks {', '.join(k)}" for c, k in zip(offered, lacking, strict=True))
        key = min(lacking, key=len)[0]
        raise InputError(
            f"No method that auto can choose here has all the settings: {'; '.join(listed)}. "
            f"Remove them, or name a method. {key} is for {', '.join(keys.owners_of_keys()[key])}."
        )
    # A run that starts from another's config keeps that one's method if it can, and so its keys.
    earlier, choice = _stored_choice(config.asked.values), fitting[0]
    if earlier and earlier.method in (each.method for each in fitting):
        choice = Choice(earlier.method, {}, "the earlier run had it")
    elif choice is not offered[0]:
        reason = f"{offered[0].method} lacks the settings {', '.join(lacking[0])}"
        choice = choice._replace(reason=reason)
    return choice, choice.method == offered[-1].method


def _for_launch(config: Config, launch: str, users_keys: Collection[str]) -> Config:
    run, control_hz = config.run, config.task.control_hz
    if control_hz and run.labelers == "nodes":
        raise InputError("Under control_hz, labelers run in the learner. Remove labelers=nodes.")
    if is_single := launch == "single" or bool(control_hz):
        config = _with_run(config, actors=1, envs_per_actor=1)
    if not (run.labelers or config.is_unchosen):
        in_learner = is_single or config.prior.has_labels
        config = _with_run(config, labelers="learner" if in_learner else "nodes")
    if control_hz and "checkpoint_every" not in users_keys:
        minute = math.ceil(60 * control_hz / config.task.action_repeat)
        config = _with_run(config, checkpoint_every=min(run.checkpoint_every, minute))
    return config


def _with_whole_paths(config: Config) -> Config:
    names = tuple(map(absolute_source, config.prior.sources))
    prior = dataclasses.replace(config.prior, prior=names[0] if len(names) == 1 else names or None)
    classifier, encoder = config.task.reward_classifier, config.task.image_encoder
    task = dataclasses.replace(
        config.task,
        reward_classifier=classifier and os.path.abspath(os.path.expanduser(classifier)),
        image_encoder=encoder and absolute_source(encoder),
    )
    runs = tuple(str(RunFolder(run).path) for run in config.run.earlier_runs)
    earlier = config.run.continue_from and str(RunFolder(config.run.continue_from).path)
    config = dataclasses.replace(config, task=task, prior=prior)
    return _with_run(config, from_run=runs or None, continue_from=earlier)


def _with_run(config: Config, **changes: Any) -> Config:
    return dataclasses.replace(config, run=dataclasses.replace(config.run, **changes))
