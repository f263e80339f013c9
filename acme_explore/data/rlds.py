"""Reads RLDS episodes through TFDS."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
import tree

from acme_explore.data.episode import Episode
from acme_explore.data.limits import check_size
from acme_explore.data.offline_tfds import no_cloud_lookups
from acme_explore.envs.spec import choose_keys, leaves
from acme_explore.errors import InputError, suggest

Builder: TypeAlias = tfds.core.DatasetBuilder

# Reading a file is enough for TensorFlow to reserve the GPU that the learner needs.
with contextlib.suppress(RuntimeError):  # The caller's own TensorFlow is already running.
    tf.config.set_visible_devices([], "GPU")


def builder_in_folder(folder: Path) -> Builder:
    """Opens a prepared dataset, given its version folder or a folder at most two above."""
    patterns = ("dataset_info.json", "*/dataset_info.json", "*/*/dataset_info.json")
    found = [file.parent for pattern in patterns for file in sorted(folder.glob(pattern))]
    found = [version for version in found if ".incomplete" not in version.name]
    if not found:
        raise InputError(
            f"{folder} is not an RLDS dataset: there is no dataset_info.json in or just under it."
        )
    if len(found) > 1:
        raise InputError(f"{folder} holds several datasets. Name one: {', '.join(map(str, found))}")
    try:
        with no_cloud_lookups():
            return tfds.builder_from_directory(str(found[0]))
    except Exception as error:
        raise InputError(f"TFDS cannot open {found[0]}: {_first_line(error)}") from error


def registered_builder(name: str, *, download: bool) -> Builder:
    """Opens a TFDS dataset by name. It is downloaded and prepared only if `download`."""
    with no_cloud_lookups():
        try:
            builder = tfds.builder(name)
        except tfds.core.registered.DatasetNotFoundError as error:
            known = ["waypoints", "random", *tfds.list_builders(with_community_datasets=False)]
            raise InputError(
                f"prior '{name}' is not a file, a folder, a generated set or a TFDS dataset. "
                + suggest(name, known, otherwise=f"The working directory is {Path.cwd()}.")
            ) from error
        except Exception as error:
            raise InputError(f"TFDS cannot open '{name}': {_first_line(error)}") from error
        if not builder.info.splits:
            if not download:
                raise InputError(
                    f"The TFDS dataset '{name}' is not prepared in {builder.data_dir}. "
                    "Add prior_download=true to fetch and prepare it."
                )
            try:
                builder.download_and_prepare()
            except Exception as error:
                raise InputError(f"Preparing '{name}' failed: {_first_line(error)}") from error
    return builder


def read_rlds(builder: Builder, split: str, keys: Sequence[str] | None) -> list[Episode]:
    """Reads a split. Of dict observations only `keys` are decoded; by default all."""
    where = builder.data_dir
    features = builder.info.features
    if not (isinstance(features, tfds.features.FeaturesDict) and "steps" in features):
        raise InputError(f"{where} is not RLDS: its records have no `steps`.")
    steps = features["steps"].feature
    for name in "observation", "action":
        if name not in steps:
            raise InputError(f"{where} has no `{name}` in its steps, only {', '.join(steps)}.")
    declared = leaves(steps.get_tensor_info())
    if "action" not in declared:
        raise InputError(f"{where} has dict actions. Store each action as one array.")

    paths = [path for path in declared if path.startswith("observation/")]
    available = [path.removeprefix("observation/") for path in paths]
    chosen = choose_keys(available, keys, where=str(where)) if paths else None
    observed = [f"observation/{key}" for key in chosen] if chosen else ["observation"]
    for path in (*observed, "action"):
        _check_is_state(declared[path], path, where, available)
    labels = [name for name in ("reward", "discount", "is_terminal") if name in declared]

    episodes, size_bytes = [], 0
    for record in _records(builder, split):
        stored = leaves(record["steps"])
        columns = {path: stored[path] for path in (*observed, "action", *labels)}
        size_bytes += sum(column.nbytes for column in columns.values())
        check_size(size_bytes, where, "Choose a part, as in prior_split='train[:10%]'.")
        if len(columns["action"]):
            episodes.append(_episode(columns, chosen, bool(record.get("ends_unobserved", False))))
    if builder.name.startswith("d4rl_"):
        return [_without_final_observation(e) for e in episodes if e.transitions]
    return episodes


def _without_final_observation(episode: Episode) -> Episode:
    """TFDS's D4RL builders end episodes on zeros, or on the last row of the whole file."""
    columns = episode.observation, episode.action, episode.reward, episode.discount
    shorter = Episode(*tree.map_structure(lambda c: None if c is None else c[:-1], columns))
    ended = shorter.discount is not None and shorter.discount[-1] == 0
    return dataclasses.replace(shorter, ends_unobserved=bool(ended))


def _records(builder: Builder, split: str) -> Any:
    try:
        # Undecoded steps arrive as whole columns, fifty times faster than step by step.
        dataset = builder.as_dataset(
            split=split,
            decoders={"steps": tfds.decode.SkipDecoding()},
            read_config=tfds.ReadConfig(try_autocache=False),
        )
        yield from dataset.as_numpy_iterator()
    except (tf.errors.OpError, ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"Cannot read split '{split}' of {builder.data_dir} (it has "
            f"{', '.join(builder.info.splits)}): {_first_line(error)}"
        ) from error


def _check_is_state(declared: Any, path: str, where: object, available: Sequence[str]) -> None:
    kind = np.dtype(declared.np_dtype).kind
    is_image = declared.np_dtype == np.uint8 and len(declared.shape) >= 3
    if kind not in "biuf" or is_image or None in declared.shape:
        fix = f" Set prior_observation_keys to some of {', '.join(available)}." if available else ""
        raise InputError(f"{where}: `{path}` is not a vector of numbers.{fix}")


def _episode(
    columns: Mapping[str, np.ndarray], keys: Sequence[str] | None, ends_unobserved: bool
) -> Episode:
    action = columns["action"].reshape(len(columns["action"]), -1)
    observation = (
        {key: columns[f"observation/{key}"] for key in keys} if keys else columns["observation"]
    )
    if "reward" not in columns:
        return Episode(observation, action)
    discount = np.array(columns.get("discount", np.ones(len(action))), np.float32).reshape(-1)
    if "is_terminal" in columns:
        discount[:-1][columns["is_terminal"].reshape(-1)[1:] != 0] = 0.0
    return Episode(observation, action, columns["reward"].reshape(-1), discount, ends_unobserved)


def _first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0] or type(error).__name__
