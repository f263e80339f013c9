"""Names the settings that a user gave, and that a run or a command drops or does not use.

Each key declares when it is used. A setting that was typed on the command line is refused. The
others get a warning, since a file or a sweep may serve several methods. A preset's own settings are
never named, since a preset serves several methods and launch types.
"""

import contextlib
import contextvars
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from acme_explore.agents.registry import METHODS, find_method
from acme_explore.config import keys, sources
from acme_explore.config.settings import Config, Declaration, RunSettings
from acme_explore.errors import InputError

if TYPE_CHECKING:
    from acme_explore.agents.core.spec import AgentSpec
    from acme_explore.envs.task import Task

_typed_keys = contextvars.ContextVar("typed_keys", default=frozenset[str]())


class Unknown(AttributeError):
    """A `Situation` lacks a fact."""


class Situation:
    """What a `Condition` reads: the settings of some groups and the `facts`, as attributes.

    A run's facts are its `launch`, `task`, `agent_spec`, `labeler_nodes` and `is_maze`. Those of a
    `data` command are `sources` and `makes_dataset`. A condition that reads something
    which is not known here is taken to hold.
    """

    def __init__(self, *groups: Any, **facts: Any) -> None:
        self.groups, self.facts = groups, facts

    def __getattr__(self, name: str) -> Any:
        if name in self.facts:
            return self.facts[name]
        for group in self.groups:
            if hasattr(group, name):
                return getattr(group, name)
        raise Unknown(name)

    def why_unused(self, key: Declaration) -> str | None:
        """Returns the end of "KEY has no effect ...", or None if the key may have one."""
        for condition in key.conditions:
            with contextlib.suppress(Unknown):
                if not condition.holds(self):
                    return condition.otherwise.format(s=self)
        return None

    def reasons(self) -> dict[str, str]:
        """Returns `why_unused` for each unused key of the groups."""
        fields = keys.fields_of(self.groups)
        return {f.name: why for f in fields if (why := self.why_unused(Declaration.of(f)))}


@contextlib.contextmanager
def refusing(typed: Iterable[str]) -> Iterator[None]:
    """Declares the keys that were typed for the command which the block runs."""
    token = _typed_keys.set(frozenset(map(_outer, typed)))
    try:
        yield
    finally:
        _typed_keys.reset(token)


def changed_keys(values: Mapping[str, Any], method: str = RunSettings.method) -> set[str]:
    """Returns the keys whose `values` are not the method's defaults. `a.b` counts as `a`."""
    defaults = sources.plain(keys.defaults_of(method))
    values = sources.plain(sources.overridden({}, values))
    return {key for key, value in values.items() if value != defaults.get(key)}


def warnings_for(reasons: Mapping[str, str], given: Collection[str]) -> list[str]:
    """Returns a line for each reason why some `given` keys are unused.

    Raises `InputError` if one of those keys was typed.
    """
    by_reason: dict[str, list[str]] = {}
    for key, reason in reasons.items():
        if key in given:
            _warning_for(key, f"{key} has no effect {reason}. Leave it out.")
            by_reason.setdefault(reason, []).append(key)
    return [
        f"{', '.join(found)} {'have' if found[1:] else 'has'} no effect {reason}."
        for reason, found in by_reason.items()
    ]


def check_typed(config: Config) -> None:
    """Refuses the typed settings that have no effect on any task, before a cluster is started."""
    typed = {key: value for key, value in config.flat().items() if key in _typed_keys.get()}
    warnings_for(Situation(*_groups(config)).reasons(), changed_keys(typed, config.run.method))


def run_warnings(
    config: Config,
    values: Mapping[str, Any],
    overrides: Mapping[str, Any],
    earlier: Mapping[str, Any],
    *,
    task: "Task",
    agent_spec: "AgentSpec",
    **facts: Any,
) -> list[str]:
    """Returns the warnings for the `values` of a user's file and for `overrides`.

    `config` is as the launch type has not yet changed it. The `earlier` overrides of a resumed run
    are never refused, so that the command which began a run also resumes it.
    """
    name, flat = config.run.method, config.flat()
    stated = {*map(_outer, overrides), *(() if "origin" in values else map(str, values))}
    given = changed_keys({key: flat[key] for key in stated & flat.keys()}, name)
    given |= {"actors"} & overrides.keys()
    given -= {"actors"} if config.run.actors == 1 else set()
    new = {_outer(key) for key in overrides if earlier.get(key, ...) != overrides[key]}
    facts |= {"task": task, "agent_spec": agent_spec, "is_maze": _is_maze(task)}
    with refusing(_typed_keys.get() & new):
        reasons = Situation(*_groups(config), **facts).reasons()
        if not agent_spec.reads_prior:
            reasons = _without_prior(reasons, config)
        # A resumed run keeps the method that `auto` chose, whichever keys are stated now.
        foreign = {key for key in overrides.keys() - flat.keys() if overrides[key] is not None}
        foreign &= keys.owners_of_keys().keys()
        reasons |= dict.fromkeys(sorted(foreign), f"in method={name}, which this run has")
        return [
            *_dropped(values, overrides, config),
            *warnings_for(reasons, given | foreign),
            *_time_limit_warnings(task),
        ]


def dataset_warnings(
    overrides: Mapping[str, Any], groups: Sequence[Any], task: "Task | None" = None, **facts: Any
) -> list[str]:
    """Returns the warnings for a `data` command. `task` is given if it records episodes."""
    facts |= {"is_maze": _is_maze(task)} if task else {}
    reasons = Situation(*groups, makes_dataset=True, **facts).reasons()
    lines = warnings_for(reasons, changed_keys(overrides))
    return [*lines, *(_time_limit_warnings(task) if task else ())]


def _groups(config: Config) -> list[Any]:
    """Leaves out the keys of a user's own method, which may read any of them."""
    own = [config.agent] if config.run.method in METHODS else []
    return [config.task, config.prior, config.run, *own]


def _is_maze(task: "Task") -> bool:
    from acme_explore.envs.tasks.catalog import TASKS

    name = task.settings.env
    return bool(task.settings.goal or (name in TASKS and TASKS[name].goal))


def _without_prior(reasons: Mapping[str, str], config: Config) -> dict[str, str]:
    """Replaces the reasons for the prior's keys, in a method that reads no prior data."""
    of_prior = [field.name for field in keys.fields_of([config.prior])]
    others = {key: reason for key, reason in reasons.items() if key not in of_prior}
    if config.prior.sources:
        # A robot takes its limits from the data. Any other run says that it is not read, which
        # covers the settings that were not typed.
        typed = () if config.task.control_hz else _typed_keys.get()
        of_prior = [key for key in of_prior if key in typed]
    reason = f"in method={config.run.method}, which uses no prior data"
    return others | dict.fromkeys([*of_prior, "from_run"], reason)


def _time_limit_warnings(task: "Task") -> Iterator[str]:
    settings, enforced = task.settings, task.enforced_limit
    limit, argument = settings.max_episode_steps, settings.env_kwargs.get("max_episode_steps")
    if limit and enforced and enforced < limit:
        yield _warning_for(
            "max_episode_steps",
            f"max_episode_steps={limit} has no effect, since a TimeLimit within {settings.env} "
            f"ends each episode after {enforced:,} steps. Raise that limit.",
        )
    elif limit and argument and argument != limit:
        yield f"max_episode_steps={limit} and env_kwargs.max_episode_steps={argument} differ."


def _dropped(
    values: Mapping[str, Any], overrides: Mapping[str, Any], config: Config
) -> Iterator[str]:
    """Yields a line for the values of a file that the method or an override has put aside."""
    name, now = config.run.method, sources.plain(config.flat())
    if switches := keys.dropped_keys(values, overrides, name) - overrides.keys():
        stated = sources.plain({key: value for key, value in values.items() if key in switches})
        chosen = changed_keys(stated, file_method := str(values["method"]))
        if lost := {k: v for k, v in stated.items() if k in chosen and now.get(k) != v}:
            yield (
                f"method={name} drops {' '.join(sources.to_words(lost))}, which the file sets for "
                f"method={file_method}. To keep a setting that both have, give it as an override "
                "or under by_method."
            )
    steps = find_method(name).steps(config.agent)
    if steps and "origin" not in values and values.get("max_steps", steps) != steps:
        yield f"The file's max_steps has no effect: method={name} takes {steps:,} steps here."
    for key, value in overrides.items():
        if not (isinstance(value, dict) and isinstance(before := values.get(key), dict)):
            continue
        if entries := [str(entry) for entry in before if entry not in value]:
            line = (
                f"{key}= replaces the file's whole mapping, and so drops {', '.join(entries)}. "
                f"To change one entry, write {key}.NAME=VALUE."
            )
            # Entries are dropped on purpose by `{}`, or along with what they describe.
            is_meant = not value or key.partition("_")[0] in overrides
            yield line if is_meant else _warning_for(key, line)


def _warning_for(key: str, line: str) -> str:
    """Returns `line`, which says what is wrong with `key`, or raises it if that key was typed."""
    if key in _typed_keys.get():
        raise InputError(f"{line} To go on all the same, add --allow-unused.")
    return line


def _outer(key: str) -> str:
    return key.partition(".")[0]
