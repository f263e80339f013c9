"""Expands lists of values into runs, and gives each a folder that a later sweep finds again."""

import collections
import contextlib
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.config import keys, sources, studies
from acme_explore.config.settings import Choice, Config
from acme_explore.errors import InputError
from acme_explore.runtime import configure
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of

_VALUE_LENGTH, _NAME_LENGTH = 32, 160
# A resumed run may change these, but they affect what a run learns or how that is measured.
_RESULT_KEYS = keys.keys_where(lambda key: key.resumable and key.affects != "nothing")


class Run(NamedTuple):
    """One run of a sweep: the arguments for `train`, and the settings that they resolve to."""

    source: str
    overrides: dict[str, Any]
    config: Config
    folder: RunFolder

    @property
    def is_finished(self) -> bool:
        summary = self.folder.read_summary()
        is_whole = summary.get("env_steps", 0) >= self.config.run.max_steps
        return is_whole and summary["status"] == "finished"

    def gpus(self, *, auto: bool) -> int:
        """Returns how many GPUs the run uses. `auto` says whether `device=auto` finds any."""
        run = self.config.run
        if run.device == "gpu" or (auto and run.device == "auto"):
            return run.learner_devices
        return int(run.labelers != "learner" and run.labeler_device == "gpu")


def expand(source: str, grid: Mapping[str, Sequence[Any]], out: Path, launch: str) -> list[Run]:
    """Returns a run for each combination. Raises `InputError` if any has invalid settings."""
    wanted = studies.combinations(source, grid)
    varied, several = _varied([each for _, each in wanted]), len(dict(wanted)) > 1
    planned, files = {}, {}
    for preset, overrides in wanted:
        kind = preset, str(overrides.get("method")), *overrides
        if kind not in files:
            files[kind] = sources.read_source(preset, overrides)
        asked = configure.resolve(files[kind], overrides)
        config = configure.settle(asked, launch, users_keys={*files[kind], *overrides})
        name = f"{_slug(preset)}-" * several + _name(overrides, varied, config.run.seed)
        planned[_identity(config, varied)] = preset, overrides, config, name
    # A study has several grids, which may overlap.
    if len(planned) < len(wanted) and not studies.is_study(source):
        raise InputError("Two runs of this sweep have the same settings. Give each value once.")

    earlier, choices = collections.defaultdict(list), {}
    for folder in (RunFolder(path.parent) for path in sorted(out.glob("*/config.yaml"))):
        stored = configure.resolve(folder.read_config(), {})
        earlier[_identity(stored, varied)].append((folder, stored))
        choices[digest_of([stored.run.method, stored.choice])] = stored.run.method, stored.choice
    uses, runs = collections.Counter(name for *_, name in planned.values()), []
    for identity, (preset, overrides, config, name) in planned.items():
        # A run of `auto` is stored with the method that it chose, so each stored choice is tried.
        forms = [config] if not config.is_unchosen else _as_chosen(config, choices.values(), launch)
        found = [
            (*pair, form) for form in forms for pair in earlier.get(_identity(form, varied), ())
        ]
        if found:
            runs.append(_continued(preset, overrides, name, found))
            continue
        is_unclear = uses[name] > 1 or any(_is_hidden(key, overrides.get(key)) for key in varied)
        folder = RunFolder(out / (f"{name}-{identity[:6]}" if is_unclear else name))
        if folder.config.exists():
            raise InputError(
                f"{folder.path} holds a run with other settings. Choose another --out."
            )
        runs.append(Run(preset, overrides, config, folder))
    return runs


def _as_chosen(
    config: Config, choices: Iterable[tuple[str, Choice | None]], launch: str
) -> Iterator[Config]:
    stated = {*config.asked.values, *config.asked.overrides}
    for method, choice in choices:
        with contextlib.suppress(InputError):  # Its values do not fit that method.
            chosen = configure.following(config, method, choice)
            yield configure.settle(chosen, launch, users_keys=stated)


def _continued(
    preset: str,
    overrides: dict[str, Any],
    name: str,
    earlier: Sequence[tuple[RunFolder, Config, Config]],
) -> Run:
    """Returns the run that continues the closest of the `earlier` runs.

    Each comes with its stored config, and the one that it would get now. Raises `InputError` if
    the closest has finished with settings that give other results.
    """

    def differences(stored: Config, config: Config, among: Sequence[str]) -> dict[str, Any]:
        old, new = sources.plain(stored.flat()), sources.plain(config.flat())
        return {key: old[key] for key in among if old[key] != new[key]}

    def distance(run: tuple[RunFolder, Config, Config]) -> tuple[int, bool]:
        return len(differences(run[1], run[2], _RESULT_KEYS)), run[0].path.name != name

    folder, stored, config = min(earlier, key=distance)
    new = sources.plain(config.flat())
    # A resumed run keeps each stored setting that is not overridden, even if its preset changed.
    changes = {key: new[key] for key in differences(stored, config, keys.RESUMABLE_KEYS)}
    run = Run(preset, overrides | changes, config, folder)
    if run.is_finished and (old := differences(stored, config, _RESULT_KEYS)):
        listed = "; ".join(f"{key} is {value}, not {new[key]}" for key, value in old.items())
        raise InputError(
            f"{folder.path} holds a finished run with other settings: {listed}. Give that run's "
            "values, or choose another --out."
        )
    return run


def _varied(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the keys whose values differ between the runs."""
    named = dict.fromkeys(key for run in runs for key in run)
    return [key for key in named if len({repr(run.get(key, ...)) for run in runs}) > 1]


def _identity(config: Config, varied: Sequence[str]) -> str:
    """Returns the digest by which a later sweep finds this run again.

    It leaves out the settings that a resumed run may change, unless the sweep varies them.
    """
    free = set(keys.RESUMABLE_KEYS) - {*varied, "prior"}
    values = {key: value for key, value in config.flat().items() if key not in free}
    return digest_of(values | ({"chosen": True} if config.choice else {}))


def _name(overrides: Mapping[str, Any], varied: Sequence[str], seed: int) -> str:
    parts = [
        f"{_slug(key)}-"
        if _is_hidden(key, overrides[key])
        else f"{_slug(key)}_{_slug(overrides[key])}-"
        for key in varied
        if key in overrides.keys() - {"seed"}
    ]
    return f"{''.join(parts)[:_NAME_LENGTH]}seed_{seed}"


def _is_hidden(key: str, value: Any) -> bool:
    return privacy.is_argument(key) and not privacy.is_public(value)


def _slug(value: Any) -> str:
    words = re.findall(r"[\w.+-]+", str(value).rpartition("/")[2], re.ASCII)
    return "_".join(words)[:_VALUE_LENGTH].lstrip(".")
