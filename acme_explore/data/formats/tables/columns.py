"""Decides what each column of a table holds, from its name and from the settings."""

import collections
import dataclasses
import re
from collections.abc import Mapping, Sequence

from acme_explore.config.settings import PriorSettings
from acme_explore.data.formats.fields import OPERATORS_ACTIONS, UnknownLayout
from acme_explore.errors import InputError, suggest

Words = tuple[str, ...]

_NAMES_SHOWN = 40
_PREFIXES = {
    "observation": ("observation", "observations", "obs", "state", "states", "s", "o"),
    "action": ("action", "actions", "act", "acts", "a", "u"),
}


def _numbering(*things: str) -> tuple[str, ...]:
    endings = "", "_id", "_index", "_idx", "_number", "_num", "_no", "_nr"
    return tuple(thing + ending for thing in things for ending in endings)


# What a single column can hold, and the names that say so.
ROLES = {
    "episode": _numbering("episode", "ep", "eps", "trajectory", "traj", "demo", "rollout", "trial"),
    "env": _numbering("env", "environment"),
    "step": _numbering("step", "timestep", "time_step", "frame"),
    "time": ("time", "timestamp", "time_stamp", "t", "time_s", "time_ms", "time_us", "time_ns"),
    "reward": ("reward", "rewards", "rew", "r", "next_reward"),
    "terminal": (
        "terminal",
        "terminals",
        "terminated",
        "termination",
        "terminations",
        "next_terminated",
    ),
    "timeout": ("timeout", "timeouts", "truncated", "truncation", "truncations", "next_truncated"),
    "done": ("done", "dones", "next_done", "is_last", "episode_end"),
    "start": ("episode_start", "episode_starts", "is_first"),
    "mask": ("mask", "masks"),
    "success": ("success", "is_success", "next_success", "succeed"),
}


@dataclasses.dataclass(frozen=True)
class Layout:
    """What a table's columns hold.

    Attributes:
      vectors: The columns to join for each path, such as `observation` or `action/gripper`.
      roles: The column for each of `ROLES` that the table has.
      others: The remaining columns.
    """

    vectors: dict[str, list[str]]
    roles: dict[str, str]
    others: list[str]


def find_layout(
    table: str, names: Sequence[str], settings: PriorSettings, task_keys: Sequence[str] | None
) -> Layout:
    """Returns a table's layout. `task_keys` are the entries of the environment's observations."""
    columns = _Columns(table, names)
    stored_key = {new: old for old, new in settings.prior_rename.items()}
    keys = [stored_key.get(k, k) for k in settings.prior_observation_keys or task_keys or ()]
    if not settings.prior_observation_keys and not all(columns.named(key) for key in keys):
        keys = []
    vectors = columns.vectors("observation", keys)
    if not vectors:
        raise UnknownLayout(
            f"{table} has no columns that are named as observations, such as obs_0 and obs_1. "
            f"Choose them with prior_observation_keys, from {_listed(names)}."
        )
    vectors |= columns.successors(vectors) | columns.finals(vectors)
    if settings.prior_actions:
        vectors |= columns.vectors("action", settings.prior_action_keys or ())
        vectors |= columns.operators_actions()
    joined = {name for group in vectors.values() for name in group}
    roles = columns.roles(settings.prior_columns or {}, joined)
    others = [name for name in names if name not in joined and name not in roles.values()]
    if settings.prior_actions and others and not any(p.startswith("action") for p in vectors):
        raise InputError(
            f"{table} has no columns that are named as actions, such as action_0. Choose them with "
            f"prior_action_keys, from {_listed(others)}, or set prior_actions=false."
        )
    return Layout(vectors, roles, others)


class _Columns:
    """A table's names, compared by their words, so that `Obs[0]` is `obs_0`."""

    def __init__(self, table: str, names: Sequence[str]) -> None:
        for name, count in collections.Counter(names).items():
            if count > 1:
                raise UnknownLayout(
                    f"{table} has {count} columns `{name}`. Give each its own name."
                )
        self._table, self._words = table, {name: _words(name) for name in names}

    def named(self, key: str, field: str = "observation") -> list[str]:
        """Returns the columns that `key` names, in the first of these senses that finds any.

        For `q`, those are `q` itself, `q_0` and `q_1`, `obs_q` or `obs_q_0`, and `q_left`.
        """
        words = _words(key)
        prefixed = [(prefix, *words) for prefix in _PREFIXES[field]]
        choices = [
            [key] * (key in self._words),
            [name for name, found in self._words.items() if found == words],
            *([n for n, w in self._words.items() if _stem(w) == s] for s in (words, *prefixed)),
            *map(self._starting, (words, *prefixed)),
        ]
        return self._in_order(next(filter(None, choices), [])) if words else choices[0]

    def vectors(self, field: str, keys: Sequence[str]) -> dict[str, list[str]]:
        """Returns the columns of each entry that `keys` names, or by default of one array."""
        for key in keys:
            if not self.named(key, field):
                raise self._no_column(key, f"prior_{field}_keys")
        if keys:
            return {f"{field}/{key}": self.named(key, field) for key in keys}
        groups = []
        for prefix in _PREFIXES[field]:
            found = self._starting((prefix,))
            plain = [name for name in found if _stem(self._words[name]) == (prefix,)]
            whole = [name for name in plain if self._words[name] == (prefix,)]
            groups += [[name] for name in whole] + [[name for name in plain if name not in whole]]
            if len(prefix) > 1:
                groups.append([name for name in found if name not in plain])
        groups = list(filter(None, groups))
        if len(groups) > 1:
            raise InputError(
                f"{self._table} has several sets of columns that could be the {field}: "
                f"{'; '.join(map(_listed, groups))}. Choose with prior_{field}_keys, in order."
            )
        return {field: self._in_order(groups[0])} if groups else {}

    def successors(self, observations: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Returns the columns of the next observation, whose names add the word `next`."""
        following = self._marked("next")
        names = [name for group in observations.values() for name in group]
        lacking = [name for name in names if self._words[name] not in following]
        if len(lacking) == len(names):
            return {}
        if lacking:
            raise InputError(
                f"{self._table} has a `next` column for some of the observations, but none for "
                f"{_listed(lacking)}. Store all of them, or none."
            )
        return {
            f"next_{path}": [following[self._words[name]] for name in group]
            for path, group in observations.items()
        }

    def finals(self, observations: Mapping[str, list[str]]) -> dict[str, list[str]]:
        """Returns the columns of the final observation, whose names add `final` or `terminal`."""
        final = self._marked("final") | self._marked("terminal")
        if any(self._words[name] not in final for group in observations.values() for name in group):
            return {}
        return {
            f"final_{path}": [final[self._words[name]] for name in group]
            for path, group in observations.items()
        }

    def operators_actions(self) -> dict[str, list[str]]:
        """Returns the numbered columns of the action that an operator gave."""
        groups = {
            f"infos/{key}": [n for n, w in self._words.items() if w != _stem(w) == _words(key)]
            for key in OPERATORS_ACTIONS
        }
        return {path: self._in_order(names) for path, names in groups.items() if names}

    def _marked(self, mark: str) -> dict[Words, str]:
        """Returns the columns whose names have the word `mark`, by their other words."""
        return {
            tuple(word for word in words if word != mark): name
            for name, words in self._words.items()
            if mark in words
        }

    def roles(self, chosen: Mapping[str, str | None], joined: set[str]) -> dict[str, str]:
        for role in chosen.keys() - ROLES.keys():
            raise InputError(f"prior_columns has the key '{role}'. Use {', '.join(ROLES)}.")
        given = {role: self._one(name) for role, name in chosen.items() if name is not None}
        roles: dict[str, str] = {}
        for role in (role for role in ROLES if role not in chosen):
            taken = {*given.values(), *(() if role in ("step", "time") else joined)}
            found = [n for n, w in self._words.items() if "_".join(w) in ROLES[role]]
            found = [name for name in found if name not in taken]
            if role == "time" and "step" in roles | given:
                continue
            # Beside TorchRL's `next` column, the plain one is about the row's own observation.
            # gym-hil's `succeed` is kept as an info, and counts too.
            found = [name for name in found if self._words[name][0] == "next"] or found
            if len(found) > 1:
                raise InputError(
                    f"{self._table} has several columns that could be the {role}: "
                    f"{_listed(found)}. Choose one with 'prior_columns={{{role}: {found[0]}}}'."
                )
            if found:
                roles[role] = found[0]
        return roles | given

    def _one(self, key: str) -> str:
        alike = (name for name, words in self._words.items() if words == _words(key))
        if (name := key if key in self._words else next(alike, None)) is None:
            raise self._no_column(key, "prior_columns")
        return name

    def _starting(self, start: Words) -> list[str]:
        return [
            name
            for name, words in self._words.items()
            if words[: len(start)] == start and "next" not in words[len(start) :]
        ]

    def _in_order(self, names: list[str]) -> list[str]:
        """Returns columns in the table's order, but with `q_2` before `q_10` among the `q`."""
        numbered = collections.defaultdict(list)
        for name in names:
            numbered[_stem(self._words[name])].append(name)
        for stem, group in numbered.items():
            group.sort(key=lambda name: list(map(int, self._words[name][len(stem) :])))
        return [numbered[_stem(self._words[name])].pop(0) for name in names]

    def _no_column(self, key: str, setting: str) -> InputError:
        names = list(self._words)
        return InputError(
            f"{self._table} has no column '{key}', which {setting} names. "
            + suggest(key, names, f"It has {_listed(names)}.")
        )


def value_names(names: Sequence[str], field: str) -> tuple[str, ...]:
    """Returns a vector's column names without `obs_` or the like, unless they only count."""
    prefix = rf"({'|'.join(_PREFIXES[field])})[\W_]+"
    own = tuple(re.sub(f"^{prefix}", "", name, flags=re.IGNORECASE) for name in names)
    return own if len({_stem(_words(name)) for name in own}) > 1 else ()


def seconds_in(name: str) -> float | None:
    """Returns the seconds in the unit of a column of times: 0 if its name gives none.

    Returns None for any other column.
    """
    time = r"(?:t|time|time_?stamps?)(?:[ _]*[ _(\[]([mun]?)s(?:ec|econds)?[)\]]?)?"
    if not (found := re.fullmatch(time, name.lower())):
        return None
    return {None: 0.0, "": 1.0, "m": 1e-3, "u": 1e-6, "n": 1e-9}[found[1]]


def _words(name: str) -> Words:
    """Returns a name's words and numbers in lower case, without a unit such as ` (m/s)`."""
    name = re.sub(r"\s[(\[]\D[^()\[\]]*[)\]]$", "", name.strip())
    name = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)
    return tuple(re.findall(r"[^\W\d_]+|\d{1,9}", name.lower()))


def _stem(words: Words) -> Words:
    """Returns the words without the numbers at their end."""
    while words and words[-1].isdecimal():
        words = words[:-1]
    return words


def _listed(names: Sequence[str]) -> str:
    shown = ", ".join(f"`{name:.60}`" for name in names[:_NAMES_SHOWN])
    return f"{shown} and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else shown
