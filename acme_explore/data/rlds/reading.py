"""Reads RLDS episodes from a prepared dataset's folder."""

import dataclasses
import itertools
import zlib
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

import numpy as np
from PIL import Image

from acme_explore.data import limits
from acme_explore.data.episode import FLAGS, LABELS, Episode, entries_of, root
from acme_explore.data.rlds.columns import decode
from acme_explore.data.rlds.features import STEPS, TEXT, Feature, Features
from acme_explore.data.rlds.folder import FEATURES, DatasetFolder
from acme_explore.data.rlds.tfrecord import Example
from acme_explore.data.rlds.writing import ENDS_UNOBSERVED
from acme_explore.data.source import ONLY_SPLIT, Source, first_line
from acme_explore.errors import InputError


def split_names(path: Path) -> list[str]:
    """Returns the splits that hold episodes, or all of them if none does."""
    splits = DatasetFolder(path).splits
    filled = [name for name, shards in splits.items() if any(shard.length for shard in shards)]
    return filled or list(splits)


def open_folder(path: Path, split: str | None) -> Source:
    """Returns a source for `split`, by default the only split or the training split."""
    folder, name = DatasetFolder(path), str(path)
    if folder.steps is None:
        raise InputError(f"{name} is not RLDS: its records have no sequence of `steps`.")
    _check_steps(folder.steps, name)
    of_step = {key: feature for key, feature in folder.steps.items() if feature}
    of_episode = {key: f for key, f in folder.episode.items() if f and None not in f.shape}
    if not entries_of(of_step, "observation"):
        raise InputError(
            f"{name} has no `observation` of a fixed shape in its steps, only "
            f"{', '.join(folder.steps)}."
        )
    default = next(iter(folder.splits)) if len(folder.splits) == 1 else ONLY_SPLIT
    shards = folder.select(split or default)
    from_tfds_d4rl = folder.name.startswith("d4rl_") and ENDS_UNOBSERVED not in folder.episode
    may_act_last = not (from_tfds_d4rl or ENDS_UNOBSERVED in folder.episode)  # Ours say so.

    def read(unused: Collection[str]) -> Iterator[Episode]:
        skipped = set(unused) - set(LABELS)  # A discount can tell where the real steps end.
        used = {key: feature for key, feature in of_step.items() if key not in skipped}
        records = (record for shard in shards for record in shard.records())
        for index, record in enumerate(records):
            example, where = Example(record), f"{name}, episode {index}"
            columns = {key: _column(example, f"{STEPS}/{key}", f, where) for key, f in used.items()}
            _check_lengths(columns, where)
            metadata = {key: _value(example, key, f, where) for key, f in of_episode.items()}
            for episode in _episodes(columns, metadata, may_act_last):
                yield _repaired(episode) if from_tfds_d4rl else episode

    left_out = [*sorted(folder.steps.keys() - of_step), *sorted(folder.episode.keys() - of_episode)]
    warning = f"Left out, as not of a fixed shape and a plain type: {', '.join(left_out)}."
    size = sum(len(shard.wanted) for shard in shards)
    warnings = (warning,) if left_out else ()
    return Source(name, "rlds", read, size, warnings=warnings, **dict(folder.stated))


def _check_steps(features: Features, name: str) -> None:
    for path, feature in features.items():
        limits.check_nesting(path, len(features), name)
        is_number = "/" not in path and feature and feature.shape in ((), (1,))
        if root(path) in (*LABELS, *FLAGS) and not is_number:
            raise InputError(f"{name}: `{root(path)}` must be one number per step.")


def _column(example: Example, key: str, feature: Feature, where: str) -> np.ndarray:
    try:
        return decode(example, key, feature, where)
    except InputError:
        raise
    except (ValueError, OSError, zlib.error, Image.DecompressionBombError) as error:
        raise _mismatch(key, first_line(error), where) from error


def _value(example: Example, key: str, feature: Feature, where: str) -> np.ndarray:
    """Returns an episode's metadata. An optional number is a float, which is NaN if absent."""
    is_text = feature.dtype == TEXT
    dtype = feature.dtype
    if feature.is_optional and not is_text:
        dtype = np.promote_types(dtype, np.float32)
    if feature.is_optional and key not in example:
        return np.full(feature.shape, b"" if is_text else np.nan, dtype)
    column = _column(example, key, feature, where)
    if len(column) != 1:
        raise _mismatch(key, f"it has {len(column)} values", where)
    return column[0, ...].astype(dtype, copy=False)


def _mismatch(key: str, cause: str, where: str) -> InputError:
    return InputError(
        f"{where}: `{key}` is not as {FEATURES} describes it: {cause}. Copy the whole folder "
        "again, or prepare the dataset again."
    )


def _check_lengths(columns: Mapping[str, np.ndarray], where: str) -> None:
    limits.check_episode_size(limits.declared_bytes(columns.values()), where)
    by_length = {len(column): path for path, column in columns.items()}
    if len(by_length) > 1:
        found = " and ".join(f"`{path}` has {length}" for length, path in by_length.items())
        raise InputError(f"{where}: {found} steps. Store every field in every step.")


def _episodes(
    columns: dict[str, np.ndarray], metadata: dict[str, np.ndarray], may_act_last: bool
) -> Iterator[Episode]:
    """Yields one episode, or several if the record's flags show a reset inside it."""
    steps = len(next(iter(columns.values())))
    if not steps:
        return
    has_end_flag = "is_last" in columns
    # Our own datasets always have `is_terminal`, and have `discount` too if it means anything.
    has_terminals = "is_terminal" in columns and ENDS_UNOBSERVED not in metadata
    first, last, terminal = (np.ravel(columns.pop(flag, np.zeros(steps))) != 0 for flag in FLAGS)
    columns |= {name: columns[name].reshape(-1) for name in LABELS if name in columns}
    stored_discount = columns.get("discount", np.ones(steps, np.float32))
    if "reward" in columns or "discount" in columns or has_terminals:
        discount = np.array(stored_discount)
        discount[:-1][terminal[1:]] = 0
        columns["discount"] = discount

    end_flagged = bool(last[-1] or terminal[-1] or not has_end_flag)
    unobserved = bool(metadata.pop(ENDS_UNOBSERVED, not end_flagged))
    whole = Episode(columns, unobserved, end_flagged, metadata)
    starts = np.flatnonzero(first[1:] | last[:-1]) + 1
    for start, stop in itertools.pairwise([0, *starts, steps]):
        own = {path: column[start:stop] for path, column in columns.items()}
        if may_act_last and _acts_in_last_step(own, terminal[stop - 1]):
            discount = np.where(terminal, 0, stored_discount)[start:stop]
            yield Episode(own | {"discount": discount}, True, True, metadata)
        else:
            yield whole.segment(start, stop)


def _acts_in_last_step(columns: Mapping[str, np.ndarray], is_terminal: bool) -> bool:
    """Returns whether the last step has a real action and its reward, though RLDS ignores them.

    Open X-Embodiment's template puts an episode's only reward there, beside `is_terminal`. Other
    writers fill that step with a copy of the one before.
    """
    taken = [c for path, c in columns.items() if root(path) in ("action", "reward")]
    if len(taken) > 1 and all(len(c) > 1 and np.array_equal(c[-1], c[-2]) for c in taken):
        return False
    reward = np.nan_to_num(columns.get("reward", np.zeros(1)), posinf=0, neginf=0)
    is_only_outcome = (reward[:-1] == reward[0]).all() and (reward[:-1] != reward[-1]).all()
    return bool(reward[-1] and (is_terminal or is_only_outcome))


def _repaired(episode: Episode) -> Episode:
    """Returns the episode without the false last step that TFDS's D4RL builders add.

    That step holds zeros, or the last row of the whole file.
    """
    discount = episode.columns.get("discount")
    if episode.transitions and discount is not None and discount[-1] == 0:
        episode = episode.with_columns({path: c[:-1] for path, c in episode.columns.items()})
    return dataclasses.replace(episode, ends_unobserved=True)
