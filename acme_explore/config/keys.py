"""Turns flat keys and values into checked settings."""

import dataclasses
import functools
import json
import typing
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import pydantic

from acme_explore.config.settings import Config, PriorSettings, RunSettings, TaskSettings
from acme_explore.errors import InputError, suggest
from acme_explore.utils import privacy

_RULES = pydantic.ConfigDict(strict=False, allow_inf_nan=False, extra="forbid")


def make_config(values: Mapping[str, Any], agent_settings: type) -> Config:
    """Checks `values` against the shared settings and a method's own."""
    return Config(*make_groups(values, (TaskSettings, PriorSettings, RunSettings, agent_settings)))


def make_groups(
    values: Mapping[str, Any],
    groups: Sequence[type],
    listing: str = "`acme-explore presets --settings` lists them.",
) -> list[Any]:
    """Returns an instance of each group, and refuses a key that none of them has."""
    known = [field.name for group in groups for field in dataclasses.fields(group)]
    for key in values:
        if key not in known:
            raise InputError(f"Unknown setting '{key}'. {suggest(key, known, listing)}")
    return [_make_group(group, values) for group in groups]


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
        f"({field.name}: {field.metadata.get('description', 'no description')})"
    )


@functools.cache
def _adapter(field: dataclasses.Field, declared: Any) -> pydantic.TypeAdapter:
    return pydantic.TypeAdapter(
        Annotated[declared, pydantic.Field(**field.metadata)], config=_RULES
    )


def _describe(error: Mapping[str, Any]) -> str:
    if error["type"] == "unexpected_keyword_argument":
        return f"has the unknown entry '{error['loc'][-1]}'"
    if error["type"] == "missing":
        return "has too few entries"
    if error["type"] == "tuple_type":
        return "should be a list in square brackets"
    return error["msg"].removeprefix("Input ")
