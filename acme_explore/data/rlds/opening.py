"""Finds a prepared TFDS dataset, by its folder or by its name."""

from pathlib import Path
from typing import Any

import tensorflow_datasets as tfds

from acme_explore.data.rlds.offline import no_cloud_lookups
from acme_explore.data.source import OnProgress, first_line
from acme_explore.errors import InputError, suggest


def builder_in_folder(folder: Path) -> Any:
    try:
        with no_cloud_lookups():
            builder = tfds.builder_from_directory(str(folder))
    except Exception as error:
        raise InputError(
            f"TFDS cannot open {folder}: {first_line(error)}. Its dataset_info.json or "
            "features.json is missing or damaged."
        ) from error
    if not builder.info.splits:
        raise InputError(f"{folder} is empty: its dataset_info.json lists no split.")
    return builder


def prepared_folder(
    name: str, *, download: bool, other_names: list[str], on_progress: OnProgress
) -> Path:
    """Returns the folder of a registered dataset. It is fetched and prepared only if `download`."""
    with no_cloud_lookups():
        try:
            builder = tfds.builder(name)
        except tfds.core.DatasetNotFoundError as error:
            known = [*other_names, *tfds.list_builders(with_community_datasets=False)]
            raise InputError(
                f"'{name}' is not a file, a folder, a generated set or a TFDS dataset. "
                + suggest(name, known, otherwise=f"The working directory is {Path.cwd()}.")
            ) from error
        except Exception as error:
            raise InputError(f"TFDS cannot open '{name}': {first_line(error)}") from error
        if not builder.info.splits:
            if not download and getattr(builder, "DOWNLOADS", True):
                raise InputError(
                    f"The TFDS dataset '{name}' is not prepared in {builder.data_dir}. "
                    "Add prior_download=true to fetch and prepare it."
                )
            on_progress(f"preparing {name} in {builder.data_dir}", 0, None)
            try:
                builder.download_and_prepare()
            except Exception as error:
                raise InputError(
                    f"Preparing '{name}' failed: {first_line(error)}. If you have its file, give "
                    "that instead."
                ) from error
    return Path(builder.data_dir)
