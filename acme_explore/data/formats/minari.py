"""Reads Minari's Arrow and Parquet storage: a folder for each episode, with one table."""

import io
import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from PIL import Image

from acme_explore.data import limits
from acme_explore.data.episode import root
from acme_explore.data.formats.episodic import Record, episodic_source
from acme_explore.data.formats.fields import Deferred
from acme_explore.data.formats.folders import natural_order
from acme_explore.data.formats.parquet import NotNumbers, open_parquet, to_numpy
from acme_explore.data.source import Source, reading
from acme_explore.errors import InputError

_SPACES = {"observations": "observation_space", "actions": "action_space"}
_PADDED = ("actions", "rewards", "terminations", "truncations")  # For the final observation's row.


def open_minari_tables(folder: Path) -> Source:
    """Opens a dataset's folder `data`."""
    with reading(folder / "metadata.json"):
        metadata = json.loads((folder / "metadata.json").read_bytes())
        try:
            shapes = {
                path: shape
                for column, key in _SPACES.items()
                if key in metadata
                for path, shape in _shapes(column, json.loads(metadata[key]))
            }
            stated = int(metadata.get("total_episodes", 0))
        except (TypeError, AttributeError) as error:
            raise ValueError("it is not as Minari writes it") from error
    episodes = sorted((p for p in folder.iterdir() if p.name.isdecimal()), key=natural_order)
    source = episodic_source(str(folder), "minari", lambda: (_record(e, shapes) for e in episodes))
    lost = (
        f"metadata.json counts {stated:,} episodes, and {len(episodes):,} have a folder. Copy the "
        "dataset again, or mend `total_episodes`."
    )
    return source.noting(damage=[lost]) if len(episodes) < stated else source


def _shapes(path: str, space: Mapping[str, Any]) -> Iterator[tuple[str, tuple[int, ...]]]:
    """Yields the shape of each box in a space. The tables hold them flattened."""
    inner = space.get("subspaces", {})
    for key, subspace in inner.items() if isinstance(inner, dict) else enumerate(inner):
        yield from _shapes(f"{path}/{key}", subspace)
    if "shape" in space:
        yield path, tuple(map(int, space["shape"]))


def _record(folder: Path, shapes: Mapping[str, tuple[int, ...]]) -> Record:
    files = sorted(folder.glob("part-*"), key=natural_order)
    if not files:
        raise InputError(f"{folder} lacks its episode's table. Copy the dataset again.")
    limits.check_episode_size(sum(file.stat().st_size for file in files), folder)
    arrays: dict[str, Any] = {}
    irregular = []
    with reading(folder):
        table = pa.concat_tables(map(_table, files))
        for field in table.schema:
            for path, column, shape in _leaves(field, table[field.name].combine_chunks()):
                limits.check_nesting(path, len(arrays), folder)
                try:
                    column = column[: len(table) - (root(path) in _PADDED)]
                    arrays[path] = _array(column, shapes.get(path, shape))
                except NotNumbers:
                    irregular.append(path)
    return Record(arrays, irregular=irregular)


def _table(file: Path) -> pa.Table:
    if file.suffix == ".parquet":
        with open_parquet(file) as parquet:
            return parquet.read(use_threads=False)
    with pa.OSFile(str(file)) as content:
        return pa.ipc.open_file(content).read_all()


def _leaves(
    field: pa.Field, column: pa.Array, prefix: str = ""
) -> Iterator[tuple[str, pa.Array, tuple[int, ...] | None]]:
    """Yields each array's path, its cells, and the shape that an entry of `infos` states."""
    if pa.types.is_struct(field.type):
        for inner, cells in zip(field.type, column.flatten(), strict=True):
            yield from _leaves(inner, cells, f"{prefix}{field.name}/")
    elif (stated := (field.metadata or {}).get(b"shape")) is None:
        yield prefix + field.name, column, None
    else:
        yield prefix + field.name, column, tuple(map(int, filter(None, stated.split(b","))))


def _array(column: pa.Array, shape: tuple[int, ...] | None) -> Any:
    if pa.types.is_string(column.type):
        return np.array(column.fill_null("").to_pylist(), str)
    if pa.types.is_binary(column.type) and shape:

        def frames(start: int, stop: int) -> np.ndarray:
            files = map(io.BytesIO, column[start:stop].fill_null(b"").to_pylist())
            pixels = [np.asarray(Image.open(file, formats=["JPEG"])) for file in files]
            return np.stack(pixels).reshape(len(pixels), *shape)

        return Deferred((len(column), *shape), np.dtype(np.uint8), frames)
    values = to_numpy(column)
    return values if shape is None else values.reshape(len(values), *shape)
