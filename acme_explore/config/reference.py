"""Describes each key once, from its declaration and from what `resolve` gives each method."""

import dataclasses
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from acme_explore.agents.registry import METHODS
from acme_explore.config import keys
from acme_explore.config.settings import Config, Declaration
from acme_explore.config.unused import Situation

_HEADER = "key", "default", "meaning"


class _Use(NamedTuple):
    """A key of one method. `group` is the class that first declares it."""

    group: type
    declaration: Declaration
    default: str


_Uses = dict[str, _Use]  # By method.


def settings_reference(configs: Mapping[str, Config]) -> str:
    """Returns Markdown tables, from the config that each built-in method has by default."""
    uses = _uses_by_key(configs)
    sections: dict[type, list[str]] = {}
    for key, by_method in uses.items():
        sections.setdefault(_first(by_method).group, []).append(key)
    lines, advanced = [], []
    for group, own in sections.items():
        methods = [name for name in configs if _has(configs[name], group)]
        rows = {key: _row(key, uses[key], methods) for key in own}
        later = [key for key in own if _first(uses[key]).declaration.advanced]
        advanced += [(*rows[key], _listed(methods)) for key in later]
        if usual := [row for key, row in rows.items() if key not in later]:
            note = "" if group in keys.SHARED_GROUPS else f"For {_listed(methods, group)}."
            lines += _section(str(group.__doc__), note, _HEADER, usual)
    note = "These are options of the papers' programs, which no preset needs."
    lines += _section("Advanced keys", note, (*_HEADER, "methods"), advanced)
    note = "A method is defined by these values, and refuses others."
    lines += _section("Fixed values", note, ("method", "values"), _fixed_rows(configs))
    note = "Each family keeps the names of its authors' program."
    lines += _section("Synonyms", note, ("key", "elsewhere"), _synonym_rows(uses))
    return "\n".join(lines)


def _uses_by_key(configs: Mapping[str, Config]) -> dict[str, _Uses]:
    """Leaves out a method's keys that it fixes, or that its fixed values leave without effect."""
    uses: dict[str, _Uses] = {}
    for name, config in configs.items():
        method, values = METHODS[name], config.flat()
        always = Situation(**method.fixed)
        for group in *keys.SHARED_GROUPS, method.settings:
            for field in dataclasses.fields(group):
                declaration, key = Declaration.of(field), field.name
                if key not in method.fixed and not always.why_unused(declaration):
                    home = next(c for c in group.__mro__[::-1] if key in _fields(c))
                    default = _shown(values[key] if key != "method" else field.default)
                    uses.setdefault(key, {})[name] = _Use(home, declaration, default)
    return uses


def _fields(cls: type) -> Mapping[str, Any]:
    return getattr(cls, "__dataclass_fields__", {})


def _has(config: Config, group: type) -> bool:
    return group in keys.SHARED_GROUPS or isinstance(config.agent, group)


def _first(by_method: _Uses) -> _Use:
    return next(iter(by_method.values()))


def _row(key: str, by_method: _Uses, methods: list[str]) -> tuple[str, str, str]:
    """Returns a key's row in the section of `methods`, which names each method that differs."""
    first = _first(by_method)
    users = [name for name in methods if name in by_method]
    defaults = [by_method[name].default for name in users]
    usual = max(defaults, key=defaults.count)
    others: dict[str, list[str]] = {}
    meanings: dict[str, list[str]] = {}
    for name, use in by_method.items():
        if name not in methods or use.default != usual:
            others.setdefault(use.default, []).append(name)
        meanings.setdefault(use.declaration.description, []).append(name)
    also = f", also for {_listed(others.pop(usual))}" if usual in others else ""
    default = "; ".join([usual + also, *(f"{v} for {_listed(n)}" for v, n in others.items())])
    del meanings[first.declaration.description]
    meaning = [first.declaration.description]
    if fixing := [name for name in methods if key in METHODS[name].fixed]:
        is_few = len(users) < len(fixing)
        meaning.append(f"Fixed {'except ' * is_few}for {_listed(users if is_few else fixing)}.")
    if lacking := [name for name in methods if name not in (*users, *fixing)]:
        is_few = len(users) < len(lacking)
        meaning.append(f"Only for {_listed(users)}." if is_few else f"Not for {_listed(lacking)}.")
    meaning += [f"For {_listed(names)}: {text}" for text, names in meanings.items()]
    return f"`{key}`{' †' * first.declaration.resumable}", default, " ".join(meaning)


def _listed(names: list[str], section: type | None = None) -> str:
    """Lists methods. A family of over three is named as one, except in its own section."""
    words = []
    for name in names:
        settings = METHODS[name].settings
        family = [other for other, method in METHODS.items() if method.settings is settings]
        is_whole = len(family) > 3 and settings is not section and set(family) <= set(names)
        words.append(f"the {settings.__doc__} family" if is_whole else f"`{name}`")
    return ", ".join(dict.fromkeys(words))


def _fixed_rows(methods: Iterable[str]) -> Iterator[tuple[str, str]]:
    for name in methods:
        if fixed := METHODS[name].fixed:
            yield f"`{name}`", " ".join(f"`{k}={_shown(v).strip('`')}`" for k, v in fixed.items())


def _synonym_rows(uses: Mapping[str, _Uses]) -> Iterator[tuple[str, str]]:
    meant = {key: _first(by_method).declaration.synonym_of for key, by_method in uses.items()}
    for usual in dict.fromkeys(filter(None, meant.values())):
        yield f"`{usual}`", ", ".join(f"`{key}`" for key in meant if meant[key] == usual)


def _shown(value: Any) -> str:
    """Returns a value as it is typed on the command line."""
    text = json.dumps(value, separators=(",", ":"))
    return f"`{value if value and isinstance(value, str) else text}`"


def _section(
    title: str, note: str, header: tuple[str, ...], rows: Iterable[tuple[str, ...]]
) -> list[str]:
    table = [f"| {' | '.join(row)} |" for row in (header, *rows)]
    table.insert(1, "|---" * len(header) + "|")
    return [f"## {title}", "", *([note, ""] if note else []), *table, ""]
