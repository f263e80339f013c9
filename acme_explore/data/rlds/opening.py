"""Finds a dataset's folder by its name. TFDS is asked only about names that are not built in."""

import fnmatch
import functools
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple

from acme_explore.data.rlds import catalog, preparing, writing
from acme_explore.data.rlds.folder import INFO
from acme_explore.data.source import OnProgress, first_line
from acme_explore.errors import InputError, suggest
from acme_explore.utils.installation import HAS_LAUNCHPAD


class _Found(NamedTuple):
    """A dataset's folder. `prepare` fills it, and is None if it is filled already."""

    folder: Path
    prepare: Callable[[], object] | None = None
    downloads: bool = False


def prepared_folder(
    name: str, *, download: bool, other_names: list[str], on_progress: OnProgress
) -> Path:
    """Returns the folder of a registered dataset. It is fetched and prepared only if `download`."""
    try:
        found = _find(name, other_names)
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"Cannot open the dataset '{name}': {first_line(error)}.") from error
    if found.prepare:
        if found.downloads and not download:
            raise InputError(
                f"The TFDS dataset '{name}' is not prepared in {found.folder}. "
                "Add prior_download=true to fetch and prepare it."
            )
        on_progress(f"preparing {name} in {found.folder}", 0, None)
        try:
            found.prepare()
        except Exception as error:
            raise InputError(
                f"Preparing '{name}' failed: {first_line(error)}. If you have its file, give "
                "that instead."
            ) from error
    return found.folder


def _find(name: str, other_names: list[str]) -> _Found:
    path, _, version = name.partition(":")
    dataset_name, _, config = path.partition("/")
    if dataset_name in catalog.DATASETS:
        if not fnmatch.fnmatch(writing.VERSION, version or "*"):
            raise ValueError(f"its only version is {writing.VERSION}")
        return _built_in(catalog.DATASETS[dataset_name](**_arguments(config)))
    if HAS_LAUNCHPAD:
        return _through_tfds(name, other_names)
    infos = (preparing.tfds_data_dir() / path).glob(f"{version or '*.*.*'}/{INFO}")
    if complete := [info.parent for info in infos if info.parent.name.replace(".", "").isdigit()]:
        return _Found(max(complete, key=lambda folder: [*map(int, folder.name.split("."))]))
    advice = " TFDS is not installed here, so give any other builder's dataset by its folder."
    raise _unknown(name, [*other_names, *catalog.DATASETS], advice)


def _built_in(dataset: catalog.Dataset) -> _Found:
    data_dir = preparing.tfds_data_dir()
    if preparing.is_prepared(folder := preparing.folder_of(dataset, data_dir)):
        return _Found(folder)
    prepare = functools.partial(preparing.prepare, dataset, data_dir)
    return _Found(folder, prepare, bool(dataset.urls))


def _through_tfds(name: str, other_names: list[str]) -> _Found:
    """Finds the dataset of a builder that is not this package's, which only TFDS can prepare."""
    import tensorflow_datasets as tfds

    from acme_explore.data.rlds.offline import no_cloud_lookups

    with no_cloud_lookups():
        try:
            builder = tfds.builder(name)
        except tfds.core.DatasetNotFoundError as error:
            known = [*other_names, *tfds.list_builders(with_community_datasets=False)]
            raise _unknown(name, known) from error
        prepare = None if builder.info.splits else no_cloud_lookups()(builder.download_and_prepare)
    return _Found(Path(builder.data_dir), prepare, downloads=True)


def _arguments(words: str) -> dict[str, Any]:
    """Reads what follows a name's slash: a config, or arguments such as `steps=500,seed=1`."""
    if "=" not in words:
        return {"config": words} if words else {}
    pairs = (word.partition("=") for word in words.split(","))
    return {key: int(value) if value.isdigit() else value for key, _, value in pairs}


def _unknown(name: str, known: Iterable[str], advice: str = "") -> InputError:
    hint = suggest(name, known, otherwise=f"The working directory is {Path.cwd()}.")
    return InputError(
        f"'{name}' is not a file, a folder, a generated set or a TFDS dataset. {hint}{advice}"
    )
