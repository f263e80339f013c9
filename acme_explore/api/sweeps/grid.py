"""Expands lists of values into runs, and gives each a folder that a later sweep finds again."""

import collections
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.config import sources, studies
from acme_explore.config.settings import Config
from acme_explore.errors import InputError
from acme_explore.runtime import configure
from acme_explore.runtime.prepare import completed
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import privacy
from acme_explore.utils.files import digest_of

_VALUE_LENGTH, _NAME_LENGTH = 32, 160
# A resumed run may change these, but they affect what a run learns or how that is measured.
_RESULT_KEYS = (
    *("max_steps", "eval_every", "eval_episodes", "eval_at_start", "from_run"),
    *("reward_classifier", "max_action_change"),
    *("actors", "envs_per_actor", "chunk_length", "max_label_lag"),
)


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
        return int(run.labelers == "nodes" and run.labeler_device == "gpu")


def expand(source: str, grid: Mapping[str, Sequence[Any]], out: Path, launch: str) -> list[Run]:
    """Returns a run for each combination. Raises `InputError` if any has invalid settings."""
    wanted = studies.combinations(source, grid)
    varied, several = _varied([each for _, each in wanted]), len(dict(wanted)) > 1
    planned, files = {}, {}
    for preset, overrides in wanted:
        kind = preset, str(overrides.get("method")), *overrides
        if kind not in files:
            files[kind] = sources.read_source(preset, overrides)
        config = completed(configure.resolve(files[kind], overrides), launch)
        name = f"{_slug(preset)}-" * several + _name(overrides, varied, config.run.seed)
        planned[_identity(config, varied)] = preset, overrides, config, name
    # A study has several grids, which may overlap.
    if len(planned) < len(wanted) and not studies.is_study(source):
        raise InputError("Two runs of this sweep have the same settings. Give each value once.")

    earlier = collections.defaultdict(list)
    for folder in (RunFolder(path.parent) for path in sorted(out.glob("*/config.yaml"))):
        stored = configure.resolve(folder.read_config(), {})
        earlier[_identity(stored, varied)].append((folder, stored))
    uses, runs = collections.Counter(name for *_, name in planned.values()), []
    for identity, (preset, overrides, config, name) in planned.items():
        if identity in earlier:
            runs.append(_continued(preset, overrides, config, earlier[identity]))
            continue
        is_unclear = uses[name] > 1 or any(_is_hidden(key, overrides.get(key)) for key in varied)
        folder = RunFolder(out / (f"{name}-{identity[:6]}" if is_unclear else name))
        if folder.config.exists():
            raise InputError(
                f"{folder.path} holds a run with other settings. Choose another --out."
            )
        runs.append(Run(preset, overrides, config, folder))
    return runs


def _continued(
    preset: str,
    overrides: dict[str, Any],
    config: Config,
    earlier: Sequence[tuple[RunFolder, Config]],
) -> Run:
    """Returns the run that continues the closest of the `earlier` runs.

    Raises `InputError` if that run has finished with settings that give other results.
    """
    new = sources.plain(config.flat())

    def differences(stored: Config, keys: Sequence[str]) -> dict[str, Any]:
        old = sources.plain(stored.flat())
        return {key: old[key] for key in keys if old[key] != new[key]}

    folder, stored = min(earlier, key=lambda pair: len(differences(pair[1], _RESULT_KEYS)))
    # A resumed run keeps each stored setting that is not overridden, even if its preset changed.
    changes = {key: new[key] for key in differences(stored, configure.RESUMABLE_KEYS)}
    run = Run(preset, overrides | changes, config, folder)
    if run.is_finished and (old := differences(stored, _RESULT_KEYS)):
        listed = "; ".join(f"{key} is {value}, not {new[key]}" for key, value in old.items())
        raise InputError(
            f"{folder.path} holds a finished run with other settings: {listed}. Give that run's "
            "values, or choose another --out."
        )
    return run


def _varied(runs: Sequence[Mapping[str, Any]]) -> list[str]:
    """Returns the keys whose values differ between the runs."""
    keys = dict.fromkeys(key for run in runs for key in run)
    return [key for key in keys if len({repr(run.get(key, ...)) for run in runs}) > 1]


def _identity(config: Config, varied: Sequence[str]) -> str:
    """Returns the digest by which a later sweep finds this run again.

    It leaves out the settings that a resumed run may change, unless the sweep varies them.
    """
    free = set(configure.RESUMABLE_KEYS) - {*varied, "prior"}
    return digest_of({key: value for key, value in config.flat().items() if key not in free})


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
