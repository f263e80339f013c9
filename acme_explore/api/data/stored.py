"""`inspect_data` and `import_data`: check an existing dataset, or convert it to RLDS."""

import dataclasses
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from acme_explore.api.data.request import (
    data_settings,
    locate_source,
    reading_warnings,
    showing_progress,
)
from acme_explore.data.adapt.episode_adapter import EpisodeAdapter
from acme_explore.data.adapt.filters import selected
from acme_explore.data.cache import CONVERSION_VERSION
from acme_explore.data.episode import Episode
from acme_explore.data.locating import absolute_source
from acme_explore.data.saving import DatasetWriter
from acme_explore.data.validate.inspection import inspect
from acme_explore.data.validate.verdict import check_source
from acme_explore.errors import InputError
from acme_explore.utils.files import digest_of, write_atomically

_PICTURE_FORMATS = ("png", "pdf", "svg")


def inspect_data(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    env: str | Path | None = None,
    plot: str | Path | None = None,
) -> dict[str, Any]:
    """Returns a source's format, shapes, counts, ranges and warnings.

    Args:
      source: Anything that `prior=` takes.
      overrides: Settings for the data or the task, such as `{"prior_split": "val"}`.
      env: An environment, preset, YAML file or run. Adds `fits`, and `misfit` with the reason
        for which `train` would refuse the data.
      plot: A .png, .pdf or .svg file for a picture of episode lengths and state coverage.
    """
    picture = Path(plot).expanduser().absolute() if plot else None
    format = picture.suffix[1:].lower() if picture else "png"
    if format not in _PICTURE_FORMATS:
        raise InputError(f"--plot {plot} must end in .png, .pdf or .svg.")
    if picture:
        _check_replaceable(picture)
    with showing_progress() as on_progress:
        settings, task = data_settings(env, overrides)
        unused = reading_warnings(str(source), settings, overrides)
        location = locate_source(source, settings, task, on_progress)
        found = inspect(location.open(settings.prior_split), settings, task, on_progress)
        if picture:
            from acme_explore.report.data_picture import draw

            _save(picture, draw(found, Path(source).name, task.maze if task else None, format))
        warnings = [*found.report["warnings"], *unused]
        return found.report | {"warnings": warnings, "splits": location.splits()}


def import_data(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    out: str | Path,
    env: str | Path | None = None,
) -> dict[str, Any]:
    """Writes a source as an RLDS dataset. Returns its `path`, and counts under `splits`.

    The arguments are as for `inspect_data`. Damaged data is refused, and so is whatever `train`
    would refuse for `env`. The result's `warnings` are those that `train` would print.
    """
    with showing_progress() as on_progress:
        settings, task = data_settings(env, overrides)
        location = locate_source(source, settings, task, on_progress)
        stamp = digest_of([CONVERSION_VERSION, location.signature, settings, task])
        writer = DatasetWriter(out, stamp if location.signature else None)
        warnings = set(reading_warnings(str(source), settings, overrides))

        def episodes(split: str) -> Iterator[Episode]:
            opened = location.open(split)
            warnings.update(check_source(opened, settings, task, on_progress))
            adapt = EpisodeAdapter(opened, settings, task, for_training=False)
            origin.update(adapt.stated())
            return selected(
                opened, settings, adapt, adapt.unused, on_progress, f"importing {split}:"
            )

        def splits() -> dict[str, Iterator[Episode]]:
            chosen = [settings.prior_split] if settings.prior_split else location.splits()
            return {split if len(chosen) > 1 else "train": episodes(split) for split in chosen}

        changed = {
            key: value
            for key, value in dataclasses.asdict(settings).items()
            if getattr(settings, key) != getattr(type(settings)(), key)
        }
        origin = {"source": absolute_source(str(source)), **changed}
        return writer.write(splits, origin) | {"warnings": sorted(warnings)}


def _check_replaceable(picture: Path) -> None:
    from acme_explore.report.data_picture import is_ours

    if os.path.lexists(picture) and not is_ours(picture):
        raise InputError(
            f"{picture} exists, and is not a picture from `data inspect`. Remove it, or choose "
            "another --plot."
        )


def _save(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, content)
    except OSError as error:
        raise InputError(
            f"Cannot write {path}: {error.strerror}. Choose another --plot."
        ) from error
