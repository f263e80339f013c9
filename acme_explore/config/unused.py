"""Names the settings that a user gave, and that other settings leave without effect.

A setting that was typed on the command line is refused. The others get a warning, since a file or a
sweep may serve several methods.
"""

import contextlib
import contextvars
import dataclasses
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

from acme_explore.config import sources
from acme_explore.config.settings import PriorSettings
from acme_explore.config.sources import GENERATED_SETS
from acme_explore.errors import InputError

# Keys separated by spaces, whether they are unused, and the end of "... has no effect".
Rule = tuple[str, Any, str]
_typed_keys = contextvars.ContextVar("typed_keys", default=frozenset[str]())


def typed_keys() -> frozenset[str]:
    """Returns the keys that were typed for the running command. `a.b` counts as `a`."""
    return _typed_keys.get()


@contextlib.contextmanager
def refusing(keys: Iterable[str]) -> Iterator[None]:
    """Declares the keys that were typed for the command which the block runs."""
    token = _typed_keys.set(frozenset(key.partition(".")[0] for key in keys))
    try:
        yield
    finally:
        _typed_keys.reset(token)


def warning_for(key: str, line: str) -> str:
    """Returns `line`, which says what is wrong with `key`, or raises it if that key was typed."""
    if key in typed_keys():
        raise InputError(f"{line} To go on all the same, add --allow-unused.")
    return line


def defaults_of(*groups: type) -> dict[str, Any]:
    """Returns the default of each setting that has one, as a file would hold it."""
    fields = [field for group in groups for field in dataclasses.fields(group)]
    values = {
        f.name: f.default_factory() if callable(f.default_factory) else f.default for f in fields
    }
    return sources.plain({k: v for k, v in values.items() if v is not dataclasses.MISSING})


def changed_keys(
    keys: Iterable[str], values: Mapping[str, Any], defaults: Mapping[str, Any]
) -> set[str]:
    """Returns those of `keys` whose values are not the defaults. `a.b` counts as `a`."""
    outer, values = {key.partition(".")[0] for key in keys}, sources.plain(values)
    return {key for key in outer & values.keys() if values[key] != defaults.get(key)}


def unused_warnings(rules: Iterable[Rule], given: Collection[str]) -> list[str]:
    """Returns a line for each rule that applies to some `given` keys. No key is named twice.

    Raises `InputError` if one of those keys was typed.
    """
    lines, unnamed = [], set(given)
    for keys, is_unused, reason in rules:
        if is_unused and (found := [key for key in keys.split() if key in unnamed]):
            for key in found:
                warning_for(key, f"{key} has no effect {reason}. Leave it out.")
            unnamed -= set(found)
            lines.append(f"{', '.join(found)} {'have' if found[1:] else 'has'} no effect {reason}.")
    return lines


def prior_rules(settings: PriorSettings, names: Collection[str]) -> Iterator[Rule]:
    """Yields the rules for prior data that is read from the sources `names`."""
    generated = [name in GENERATED_SETS for name in names]
    yield "prior_steps", not any(generated), "on stored data. prior_episodes takes a part of it"
    yield (
        "prior_split prior_download prior_reader prior_columns prior_rename prior_observation_keys "
        "prior_action_keys prior_frame prior_action_range",
        all(generated),
        "on a generated set, or on an earlier run's experience",
    )
    yield (
        "prior_success_rewards",
        not settings.has_labels,
        "without prior_labels or prior_successes",
    )
    region = settings.prior_region
    yield (
        "prior_cut",
        region not in ("right", "bottom", "no_corner"),
        "unless prior_region is right, bottom or no_corner",
    )
    yield (
        "prior_stripe_width",
        region not in ("stripes", "checkers"),
        "unless prior_region is stripes or checkers",
    )
