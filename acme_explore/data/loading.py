"""`prior=`: converts each source once, and again whenever it or its settings change."""

import contextlib
import dataclasses
import os
import shutil
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

import filelock

from acme_explore.config.settings import PriorSettings
from acme_explore.data.episode import Episode
from acme_explore.data.fitting import fitted
from acme_explore.data.locating import absolute_source, locate
from acme_explore.data.prior import Part, Prior, is_whole, read_part, write_part
from acme_explore.data.source import OnProgress, no_progress
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.files import cache_folder, digest_of, scratch_folder

# Raise it with any change to what a reader, a setting or a filter gives, or to a part's files.
CONVERSION_VERSION = 1
_PATIENCE_SECONDS = 2
_UNUSED_SECONDS = 24 * 3600  # Until then a run that is starting may still need an outdated part.


def load_prior(
    settings: PriorSettings,
    task: Task,
    *,
    labeled: bool,
    unread: tuple[str, ...] = (),
    actions: bool = True,
    on_progress: OnProgress = no_progress,
) -> Prior:
    """Without `labeled` the result holds no reward and no terminal, and without `actions` none.

    `unread` entries of the observations are zeros.
    """
    names, weights = settings.sources, settings.prior_weights
    if weights and len(weights) != len(names):
        raise InputError(
            f"prior_weights has {len(weights)} values, and prior has {len(names)} sources. Give "
            "one weight for each."
        )
    try:
        wanted = labeled, unread, actions
        parts = tuple(_part(name, settings, task, *wanted, on_progress) for name in names)
    except OSError as error:
        raise InputError(
            f"Cannot write to the cache {cache_folder()}: {error.strerror}. Free some space, or "
            "set ACME_EXPLORE_CACHE to another folder."
        ) from error
    return Prior(parts, weights if len(parts) > 1 else None)


def _part(
    name: str,
    settings: PriorSettings,
    task: Task,
    labeled: bool,
    unread: tuple[str, ...],
    actions: bool,
    on_progress: OnProgress,
) -> Part:
    location = locate(name, settings, task, on_progress)
    own_settings = dataclasses.replace(
        settings, prior=absolute_source(name), prior_weights=None, prior_download=False
    )
    seen_of_task = task.spec, task.maze, task.settings if labeled else None
    kind = [own_settings, seen_of_task, labeled, *unread, *([] if actions else [actions])]
    family = cache_folder() / "priors" / digest_of(kind)
    family.mkdir(parents=True, exist_ok=True)

    def episodes() -> Iterable[Episode]:
        source = location.open(settings.prior_split)
        return fitted(
            source,
            settings,
            task,
            labeled=labeled,
            unread=unread,
            actions=actions,
            on_progress=on_progress,
        )

    with _turn_at(family, on_progress):
        folder = family / digest_of([CONVERSION_VERSION, location.signature])
        if location.signature is None or not is_whole(folder):
            with scratch_folder(family / "new") as scratch:
                write_part(scratch, episodes(), task.spec.frame_stack if task.spec.pixels else None)
                if location.signature is None:
                    folder = family / read_part(scratch).fingerprint
                if not is_whole(folder):
                    shutil.rmtree(folder, ignore_errors=True)
                    scratch.rename(folder)
        os.utime(folder)
        _remove_outdated(family)
    return read_part(folder)


@contextlib.contextmanager
def _turn_at(family: Path, on_progress: OnProgress) -> Iterator[None]:
    """Runs that start together take turns. The lock dies with its process."""
    lock = filelock.FileLock(family / ".lock")
    try:
        lock.acquire(timeout=_PATIENCE_SECONDS)
    except filelock.Timeout:
        on_progress("waiting for another run to convert the same data", 0, None)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _remove_outdated(family: Path) -> None:
    for folder in family.iterdir():
        if folder.is_dir() and time.time() - folder.stat().st_mtime > _UNUSED_SECONDS:
            shutil.rmtree(folder, ignore_errors=True)
