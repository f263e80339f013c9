"""Describes the settings from their declarations."""

import dataclasses
import json
from collections.abc import Iterable, Mapping

from acme_explore.config.settings import PriorSettings, RunSettings, TaskSettings


def settings_reference(by_method: Mapping[str, type]) -> str:
    """Returns one Markdown table for each group of settings, shared or of some methods."""
    tables = [_table(group, ()) for group in (TaskSettings, PriorSettings, RunSettings)]
    for group in dict.fromkeys(by_method.values()):
        tables.append(_table(group, [name for name in by_method if by_method[name] is group]))
    return "\n".join(tables)


def _table(group: type, methods: Iterable[str]) -> str:
    defaults = dataclasses.asdict(group())
    lines = [f"### {group.__doc__}", ""]
    if named := ", ".join(f"`{name}`" for name in methods):
        lines += [f"For {named}.", ""]
    lines += ["| key | default | meaning |", "|---|---|---|"]
    for field in dataclasses.fields(group):
        default = json.dumps(defaults[field.name])
        lines.append(f"| `{field.name}` | `{default}` | {field.metadata['description']} |")
    return "\n".join(lines) + "\n"
