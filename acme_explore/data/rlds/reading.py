"""Reads RLDS episodes from a prepared TFDS dataset."""

import contextlib
import dataclasses
import itertools
import zlib
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds

from acme_explore.data import limits
from acme_explore.data.episode import FLAGS, LABELS, Episode, entries_of, root
from acme_explore.data.rlds import writing
from acme_explore.data.source import Source, first_line
from acme_explore.envs.spec import leaves
from acme_explore.errors import InputError, check_format_version

Decoder = Callable[[np.ndarray], np.ndarray]


def open_split(builder: Any, split: str) -> Source:
    """Returns a source for one split. `split` is in TFDS's syntax, as in `train[:10%]`."""
    name, features = builder.data_dir, builder.info.features
    if "acme_explore" in (builder.info.metadata or {}):
        version = builder.info.metadata["acme_explore"].get("format_version")
        check_format_version(version, writing.FORMAT_VERSION, name)
    step_features = _step_features(features, name)
    decoders = {path: _decoder(f) for path, f in step_features.items() if _is_regular(f)}
    episode_features = _leaf_features({key: features[key] for key in features if key != "steps"})
    metadata = [
        path for path, f in episode_features.items() if _is_regular(f) and None not in f.shape
    ]
    if not entries_of(decoders, "observation"):
        raise InputError(
            f"{name} has no `observation` of a fixed shape in its steps, only "
            f"{', '.join(step_features)}."
        )
    with _refusing(builder, split):
        size = builder.info.splits[split].num_examples
    from_tfds_d4rl = (
        builder.name.startswith("d4rl_") and writing.ENDS_UNOBSERVED not in episode_features
    )

    def read(unused: Collection[str]) -> Iterator[Episode]:
        skipped = set(unused) - set(LABELS)  # A discount can tell where the real steps end.
        used = {path: decode for path, decode in decoders.items() if path not in skipped}
        with _refusing(builder, split):
            for index, record in enumerate(_records(builder, split)):
                stored, where = leaves(record), f"{name}, episode {index}"
                columns = {path: decode(stored[f"steps/{path}"]) for path, decode in used.items()}
                _check_lengths(columns, where)
                for episode in _episodes(columns, {p: _array(stored[p]) for p in metadata}):
                    yield _repaired(episode) if from_tfds_d4rl else episode

    left_out = ", ".join(
        [*(step_features.keys() - decoders), *(episode_features.keys() - set(metadata))]
    )
    warnings = [f"Left out, as not of a fixed shape: {left_out}."] if left_out else []
    return Source(name, "rlds", read, size, warnings=tuple(warnings))


def _step_features(features: Any, name: str) -> dict[str, Any]:
    steps = features["steps"] if _is_dict(features) and "steps" in features else None
    if not (isinstance(steps, tfds.features.Sequence) and _is_dict(steps.feature)):
        raise InputError(f"{name} is not RLDS: its records have no sequence of `steps`.")
    found = _leaf_features(steps.feature)
    for path, feature in found.items():
        limits.check_nesting(path, len(found), name)
        if root(path) in (*LABELS, *FLAGS) and ("/" in path or feature.shape not in ((), (1,))):
            raise InputError(f"{name}: `{root(path)}` must be one number per step.")
    return found


def _is_dict(feature: Any) -> bool:
    return isinstance(feature, dict | tfds.features.FeaturesDict)


def _leaf_features(features: Any, prefix: str = "") -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, feature in features.items():
        path = prefix + key
        found |= _leaf_features(feature, f"{path}/") if _is_dict(feature) else {path: feature}
    return found


def _is_regular(feature: Any) -> bool:
    """Returns whether a feature's values stack into an array. Images may declare no size."""
    if isinstance(feature, tfds.features.Image):
        return True
    return isinstance(feature, tfds.features.Tensor) and None not in feature.shape


def _decoder(feature: Any) -> Decoder:
    """Returns a function that decodes a whole column."""
    dtype, shape = np.dtype(feature.np_dtype), feature.shape
    if isinstance(feature, tfds.features.Image):
        frames = tf.TensorSpec([None], tf.string)
        decode = tf.function(feature.decode_batch_example, input_signature=[frames])
        return lambda column: decode(column).numpy()
    if dtype.kind not in "biuf" or feature.get_serialized_info().np_dtype != np.object_:
        return lambda column: column
    unpack = zlib.decompress if feature.to_json_content().encoding == "zlib" else bytes
    return lambda column: np.frombuffer(b"".join(map(unpack, column)), dtype).reshape(-1, *shape)


def _records(builder: Any, split: str) -> Iterator[dict[str, Any]]:
    # Reading a file is enough for TensorFlow to reserve the GPU that the learner needs.
    with contextlib.suppress(RuntimeError):  # The caller's own TensorFlow is already running.
        tf.config.set_visible_devices([], "GPU")
    in_order = tfds.ReadConfig(
        try_autocache=False,
        skip_prefetch=True,
        interleave_cycle_length=1,
        num_parallel_calls_for_decode=1,
    )
    # Undecoded steps arrive as whole columns, fifty times faster than step by step.
    decoders = {"steps": tfds.decode.SkipDecoding()}
    return iter(tfds.as_numpy(builder.as_dataset(split, decoders=decoders, read_config=in_order)))


@contextlib.contextmanager
def _refusing(builder: Any, split: str) -> Iterator[None]:
    """Turns TensorFlow's errors for a damaged or unknown split into refusals."""
    try:
        yield
    except InputError:
        raise
    except tf.errors.OpError as error:
        raise InputError(
            f"{builder.data_dir}: a .tfrecord file of split '{split}' is missing, truncated or "
            f"damaged: {first_line(error)}. Copy the whole folder again."
        ) from error
    except (ValueError, KeyError, AssertionError) as error:
        raise InputError(
            f"Cannot read split '{split}' of {builder.data_dir}: {first_line(error)}. Set "
            f"prior_split to one of {', '.join(builder.info.splits)}."
        ) from error


def _check_lengths(columns: Mapping[str, np.ndarray], where: str) -> None:
    limits.check_episode_size(limits.declared_bytes(columns.values()), where)
    by_length = {len(column): path for path, column in columns.items()}
    if len(by_length) > 1:
        found = " and ".join(f"`{path}` has {length}" for length, path in by_length.items())
        raise InputError(f"{where}: {found} steps. Store every field in every step.")


def _array(value: Any) -> np.ndarray:
    return np.array(value, object) if isinstance(value, bytes) else np.asarray(value)


def _episodes(columns: dict[str, np.ndarray], metadata: dict[str, np.ndarray]) -> Iterator[Episode]:
    """Yields one episode, or several if the record's flags show a reset inside it."""
    steps = len(next(iter(columns.values())))
    if not steps:
        return
    has_end_flag = "is_last" in columns
    # Our own datasets always have `is_terminal`, and have `discount` too if it means anything.
    has_terminals = "is_terminal" in columns and writing.ENDS_UNOBSERVED not in metadata
    first, last, terminal = (np.ravel(columns.pop(flag, np.zeros(steps))) != 0 for flag in FLAGS)
    columns |= {name: columns[name].reshape(-1) for name in LABELS if name in columns}
    if "reward" in columns or "discount" in columns or has_terminals:
        discount = np.array(columns.get("discount", np.ones(steps, np.float32)))
        discount[:-1][terminal[1:]] = 0
        columns["discount"] = discount

    end_flagged = bool(last[-1] or terminal[-1] or not has_end_flag)
    unobserved = bool(metadata.pop(writing.ENDS_UNOBSERVED, not end_flagged))
    whole = Episode(columns, unobserved, end_flagged, metadata)
    starts = np.flatnonzero(first[1:] | last[:-1]) + 1
    for start, stop in itertools.pairwise([0, *starts, steps]):
        yield whole.segment(start, stop)


def _repaired(episode: Episode) -> Episode:
    """Returns the episode without the false last step that TFDS's D4RL builders add.

    That step holds zeros, or the last row of the whole file.
    """
    discount = episode.columns.get("discount")
    if episode.transitions and discount is not None and discount[-1] == 0:
        episode = episode.with_columns({path: c[:-1] for path, c in episode.columns.items()})
    return dataclasses.replace(episode, ends_unobserved=True)
