"""Reads a CSV or Parquet table as episodes."""

import contextlib
import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from acme_explore.config.settings import PriorSettings
from acme_explore.data import limits
from acme_explore.data.episode import CUT_AT_GAP, root
from acme_explore.data.formats import timing
from acme_explore.data.formats.fields import Deferred
from acme_explore.data.formats.flat import flat_source
from acme_explore.data.formats.parquet import open_parquet
from acme_explore.data.formats.tables.columns import Layout, find_layout, seconds_in, value_names
from acme_explore.data.formats.tables.csv_file import CsvFile
from acme_explore.data.formats.tables.order import Order, find_order
from acme_explore.data.formats.tables.parsing import Block, Parsed, parse
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError

_BLOCK_CELLS = 200_000
_PARQUET_BLOCK_ROWS = 2048
_FLAGS = ("terminal", "timeout", "done", "start", "mask")


def open_csv(file: CsvFile, settings: PriorSettings, task: Task | None) -> Source:
    names = list(filter(None, file.names))
    return _open(str(file.path), "csv", names, _csv_blocks(file), settings, task)


def open_parquet_table(path: Path, settings: PriorSettings, task: Task | None) -> Source:
    with open_parquet(path) as file:
        names = [name for name, _ in _leaves(file.schema_arrow.empty_table())]
        return _open(str(path), "parquet", names, _parquet_blocks(file), settings, task)


def _csv_blocks(file: CsvFile) -> Iterator[Block]:
    width = len(file.names)
    for numbers, cells in file.blocks(max(1, _BLOCK_CELLS // width)):
        text, starts = pa.array(cells, pa.string()), np.arange(0, len(cells), width)
        yield numbers, {name: text.take(starts + i) for i, name in enumerate(file.names) if name}


def _parquet_blocks(file: pq.ParquetFile) -> Iterator[Block]:
    first = 1
    for batch in filter(len, file.iter_batches(_PARQUET_BLOCK_ROWS, use_threads=False)):
        yield range(first, first + len(batch)), dict(_leaves(pa.table(batch)))
        first += len(batch)


def _leaves(table: pa.Table) -> Iterator[tuple[str, pa.Array]]:
    """Yields the columns, with a struct's fields as columns such as `observation.state`."""
    while any(map(pa.types.is_struct, table.schema.types)):
        table = table.flatten()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if name and not name.startswith("__index_level_"):  # An index of pandas'.
            yield name, column.combine_chunks()


def _open(
    table: str,
    format: str,
    names: Sequence[str],
    blocks: Iterator[Block],
    settings: PriorSettings,
    task: Task | None,
) -> Source:
    limits.check_nesting("", len(names), table)
    layout = find_layout(table, names, settings, task.spec.observation_keys if task else None)
    joined = {name for group in layout.vectors.values() for name in group}
    optional = {*layout.others, *{layout.roles.get(role, "") for role in ("time", "env")} - joined}
    parsed = parse(table, blocks, episode=layout.roles.get("episode"), optional=optional)
    roles = {role: name for role, name in layout.roles.items() if name in parsed.columns}
    values = {role: _scalars(parsed, name, table) for role, name in roles.items()}
    if "env" in values:
        values["env"] = np.nan_to_num(values["env"])
    flagged, terminal = _flags(values, len(parsed.numbers))
    order = find_order(
        table,
        roles,
        env=values.get("env"),
        episode=values.get("episode"),
        step=values.get("step", values.get("time")),
        flagged=flagged,
        numbers=parsed.numbers,
    )
    has_successors = any(path.startswith("next_") for path in layout.vectors)
    if not (order.is_marked or has_successors or values.keys() & _FLAGS):
        if (settings.prior_columns or {}).get("episode", "") is not None:
            raise InputError(
                f"{table} does not say where episodes end. Name the column that does with "
                "'prior_columns={episode: NAME}' or 'prior_columns={done: NAME}', or set "
                "'prior_columns={episode: null}' if the table is one episode."
            )
        order.ends[-1] = True

    arrays: dict[str, Any] = {"episode_terminals": order.ends}
    if len(cuts := np.append(order.gaps, order.pauses)):
        arrays[CUT_AT_GAP] = np.isin(np.arange(len(order.rows)), cuts)
    for path, group in layout.vectors.items():
        arrays[path] = _ordered([parsed.columns[name] for name in group], order.rows, vector=True)
    if _has_discrete_actions(layout, parsed, task, is_text=format == "csv"):
        (name,) = layout.vectors["action"]
        arrays["action"] = parsed.columns[name][order.rows].astype(np.int64)
    kept = {role: column for role, column in values.items() if role in ("reward", "success")}
    kept |= {} if terminal is None else {"terminal": terminal}
    for name in parsed.columns.keys() & layout.others:
        kept[f"infos/{name.replace('/', '_')}"] = parsed.columns[name]
    arrays |= {path: _ordered([kept[path]], order.rows) for path in sorted(kept)}

    starts = np.flatnonzero(np.diff(values["env"][order.rows])) + 1 if "env" in values else ()
    logs = list(itertools.pairwise([0, *starts, len(order.rows)]))
    source = flat_source(table, format, lambda: contextlib.nullcontext(arrays), logs)
    rate_hz = _rate_hz(parsed, order, settings.prior_columns or {})
    return dataclasses.replace(_described(source, layout, parsed, order), rate_hz=rate_hz)


def _described(source: Source, layout: Layout, parsed: Parsed, order: Order) -> Source:
    """Adds what the table states of itself, and what is missing from it."""

    def cuts(rows: np.ndarray) -> str:
        places = ", ".join(f"{number:,}" for number in parsed.numbers[order.rows[rows[:3]]])
        return f"in {len(rows):,} places, where episodes are cut: after row {places}."

    warnings, damage = [], []
    if parsed.left_out:
        warnings.append(f"Left out, as not numbers: {', '.join(parsed.left_out)}.")
    if len(order.pauses):
        warnings.append(f"The time skips or stands still {cuts(order.pauses)}")
    if len(order.gaps):
        damage.append(
            f"Steps are missing {cuts(order.gaps)} Restore the rows or, if they were removed on "
            "purpose, give each piece its own number in a column `episode`."
        )
    names = {
        path: value_names(group, root(path))
        for path, group in layout.vectors.items()
        if root(path) in ("observation", "action")
        if all(parsed.columns[name].ndim == 1 for name in group)
    }
    stated = {path: own for path, own in names.items() if own}
    return dataclasses.replace(source.noting(warnings, damage), value_names=stated)


def _rate_hz(parsed: Parsed, order: Order, chosen: Mapping[str, str | None]) -> float | None:
    """Returns the rate of the `chosen` column of times, or of one that is named as such."""
    units = {name: seconds_in(name) for name in parsed.columns}
    if "time" in chosen:
        units = {name: unit or 0.0 for name, unit in units.items() if name == chosen["time"]}
    rates = (
        timing.rate_of(parsed.columns[name][order.rows], order.ends[:-1], unit)
        for name, unit in sorted(units.items(), key=lambda item: not item[1])
        if unit is not None and parsed.columns[name].ndim == 1
    )
    return next(filter(None, rates), None)


def _scalars(parsed: Parsed, name: str, table: str) -> np.ndarray:
    column = parsed.columns[name]
    if column.size != len(column):
        raise InputError(
            f"{table}: `{name}` has {column[0].size} values in each row. Store one, or choose "
            "another column with prior_columns."
        )
    return column.reshape(len(column))


def _flags(values: Mapping[str, np.ndarray], count: int) -> tuple[np.ndarray, np.ndarray | None]:
    """Returns which rows end an episode, and which end the task if the table tells."""
    flags = {role: np.nan_to_num(values[role]) != 0 for role in _FLAGS if role in values}
    terminal = flags.get("terminal")
    if "mask" in values:
        terminal = values["mask"] == 0
    elif terminal is None and "done" in flags and "timeout" in flags:
        terminal = flags["done"] & ~flags["timeout"]
    ends = [flags[role] for role in ("terminal", "timeout", "done") if role in flags]
    ends += [np.append(flags["start"][1:], True)] if "start" in flags else []
    ends += [np.zeros(count, bool) if terminal is None else terminal]
    return np.any(ends, axis=0), terminal


def _ordered(columns: list[np.ndarray], rows: np.ndarray, vector: bool = False) -> Deferred:
    """Returns columns side by side, with their rows in order. A single array keeps its shape."""
    shape = columns[0].shape[1:]
    if len(columns) > 1 or (vector and not shape):
        shape = (sum(math.prod(column.shape[1:]) for column in columns),)
    dtype = np.result_type(*{column.dtype for column in columns})

    def read(start: int, stop: int) -> np.ndarray:
        parts = [column[rows[start:stop]].reshape(stop - start, -1) for column in columns]
        return np.concatenate(parts, axis=1, dtype=dtype).reshape(-1, *shape)

    return Deferred((len(rows), *shape), dtype, read)


def _has_discrete_actions(layout: Layout, parsed: Parsed, task: Task | None, is_text: bool) -> bool:
    """Returns whether the action is one whole number. Text does not tell 1 from 1.0."""
    names = layout.vectors.get("action", [])
    if len(names) != 1 or (task and not task.spec.choices):
        return False
    column = parsed.columns[names[0]]
    is_whole = is_text and bool((np.abs(column) < 2**31).all() and (column % 1 == 0).all())
    return column.ndim == 1 and (column.dtype.kind in "iu" or is_whole)
