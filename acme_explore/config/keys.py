"""Answers questions about keys from their declarations, and checks their values."""

import dataclasses
import functools
import json
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Annotated, Any

import pydantic

from acme_explore.agents.registry import METHODS, find_method
from acme_explore.config.settings import (
    AUTO,
    Config,
    Declaration,
    PriorSettings,
    RunSettings,
    TaskSettings,
)
from acme_explore.errors import InputError, suggest
from acme_explore.utils import privacy

SHARED_GROUPS = TaskSettings, PriorSettings, RunSettings
_LISTING = "`acme-explore presets --settings` lists them."
_RULES = pydantic.ConfigDict(strict=False, allow_inf_nan=False, extra="forbid")


def fields_of(groups: Iterable[Any]) -> list[dataclasses.Field]:
    return [field for group in groups for field in dataclasses.fields(group)]


def groups_of(methods: Iterable[str] = METHODS) -> list[type]:
    """Returns the shared groups, and those of the built-in ones among `methods`."""
    own = dict.fromkeys(METHODS[name].settings for name in methods if name in METHODS)
    return [*SHARED_GROUPS, *own]


def keys_where(
    holds: Callable[[Declaration], object], groups: Iterable[Any] | None = None
) -> tuple[str, ...]:
    """Returns the keys whose declarations pass a test, by default of all built-in methods."""
    fields = fields_of(groups_of() if groups is None else groups)
    return tuple(dict.fromkeys(field.name for field in fields if holds(Declaration.of(field))))


RESUMABLE_KEYS = keys_where(lambda key: key.resumable, SHARED_GROUPS)


@functools.cache
def owners_of_keys() -> dict[str, list[str]]:
    """Returns, for each key of an algorithm's settings, the built-in methods that have it."""
    owners: dict[str, list[str]] = {}
    for name, method in METHODS.items():
        for field in dataclasses.fields(method.settings):
            owners.setdefault(field.name, []).append(name)
    return owners


def defaults_of(name: str) -> dict[str, Any]:
    """Returns the values that a method has unless they are stated. It may import a user's."""
    method = find_method(name)
    values = {
        f.name: f.default_factory() if callable(f.default_factory) else f.default
        for f in fields_of([*SHARED_GROUPS, method.settings])
    }
    values = {key: value for key, value in values.items() if value is not dataclasses.MISSING}
    return {**values, **method.options, **method.fixed}


def dropped_keys(values: Mapping[str, Any], overrides: Mapping[str, Any], name: str) -> set[str]:
    """Returns the keys that the method `name` does not take from a file with these `values`.

    A file's switches belong to the file's method, so that a baseline never inherits the bonus that
    a preset gives to ExPLORe. Its other keys are dropped if `name` does not have them.
    """
    method, of_file = find_method(name), str(values.get("method", name))
    is_autos_choice = of_file == AUTO == overrides.get("method", AUTO)
    if of_file in (name, method.variant_of) or is_autos_choice:
        return set()
    if of_file == AUTO:
        return method.switches | set(owners_of_keys())
    file_method = find_method(of_file)
    return method.switches | file_method.switches | (file_method.keys - method.keys)


def make_config(values: Mapping[str, Any], agent_settings: type) -> Config:
    """Checks `values` against the shared settings and a method's own."""
    return Config(*make_groups(values, (*SHARED_GROUPS, agent_settings)))


def make_groups(
    values: Mapping[str, Any], groups: Sequence[type], listing: str = _LISTING
) -> list[Any]:
    """Returns an instance of each group, and refuses a key that none of them has."""
    check_known(values, [field.name for field in fields_of(groups)], listing)
    return [_make_group(group, values) for group in groups]


def check_known(keys: Iterable[str], known: Sequence[str], listing: str = _LISTING) -> None:
    for key in keys:
        if key not in known:
            raise InputError(f"Unknown setting '{key}'. {suggest(key, known, listing)}")


def check_for_any_method(key: str, value: Any) -> None:
    """Refuses a value that no built-in method takes for an algorithm's key."""
    refusals = []
    for group in dict.fromkeys(METHODS[name].settings for name in owners_of_keys()[key]):
        (field,) = (field for field in dataclasses.fields(group) if field.name == key)
        try:
            _check(field, typing.get_type_hints(group)[key], value)
        except InputError as error:
            refusals.append(error)
        else:
            return
    raise refusals[0]


def _make_group(group: type, values: Mapping[str, Any]) -> Any:
    types = typing.get_type_hints(group)
    checked = {
        field.name: _check(field, types[field.name], values[field.name])
        for field in dataclasses.fields(group)
        if field.name in values
    }
    return group(**checked)


def _check(field: dataclasses.Field, declared: Any, value: Any) -> Any:
    try:
        checked = _adapter(field, declared).validate_python(value)
    except pydantic.ValidationError as error:
        problem = "; or ".join(dict.fromkeys(map(_describe, error.errors())))
    else:
        if not isinstance(value, bool) or isinstance(checked, bool):
            return checked
        problem = "should be a number"  # Pydantic would read `true` as 1.
    is_private = field.name == "env_kwargs" and isinstance(value, str | list | dict)
    shown = privacy.HIDDEN if is_private else json.dumps(value, ensure_ascii=False)
    raise InputError(
        f"{field.name}={shown:.80} is not valid: {problem}. "
        f"({field.name}: {Declaration.of(field).description})"
    )


@functools.cache
def _adapter(field: dataclasses.Field, declared: Any) -> pydantic.TypeAdapter:
    limits = {k: v for k, v in field.metadata.items() if k not in Declaration.__annotations__}
    return pydantic.TypeAdapter(Annotated[declared, pydantic.Field(**limits)], config=_RULES)


def _describe(error: Mapping[str, Any]) -> str:
    if error["type"] == "unexpected_keyword_argument":
        return f"has the unknown entry '{error['loc'][-1]}'"
    if error["type"] == "missing":
        return "has too few entries"
    if error["type"] == "tuple_type":
        return "should be a list in square brackets"
    return error["msg"].removeprefix("Input ")
