"""Describes the settings from their declarations."""

import dataclasses
import json

from acme_explore.config.settings import PriorSettings, RunSettings, TaskSettings


def settings_reference(agent_settings: type) -> str:
    """Returns one Markdown table for each group of settings."""
    return "\n".join(map(_table, (TaskSettings, PriorSettings, RunSettings, agent_settings)))


def _table(group: type) -> str:
    defaults = dataclasses.asdict(group())
    lines = [f"### {group.__doc__}", "", "| key | default | meaning |", "|---|---|---|"]
    for field in dataclasses.fields(group):
        default = json.dumps(defaults[field.name])
        lines.append(f"| `{field.name}` | `{default}` | {field.metadata['description']} |")
    return "\n".join(lines) + "\n"
