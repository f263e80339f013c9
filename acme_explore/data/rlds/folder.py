"""A prepared dataset's folder: its description, its splits and their files."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pydantic

from acme_explore.data.rlds import features, tfrecord
from acme_explore.data.source import first_line
from acme_explore.errors import InputError, check_format_version

FORMAT_VERSION = 1
INFO, FEATURES, METADATA = "dataset_info.json", "features.json", "metadata.json"
FILE_FORMAT = "tfrecord"

_DEFAULT_TEMPLATE = "{DATASET}-{SPLIT}.{FILEFORMAT}-{SHARD_X_OF_Y}"
_BOUND = r"(?:(-?\d[\d_]*(?:\.\d+(?=%))?)(%|shard)?)?"
_SLICE = re.compile(rf"([\w-]+)(?:\[{_BOUND}(:?){_BOUND}\])?")


class Stated(pydantic.BaseModel):
    """What `Source.stated` gave for the data that a dataset of ours was made from."""

    damage: tuple[str, ...] = ()
    rate_hz: float | None = pydantic.Field(None, gt=0, allow_inf_nan=False)
    value_names: dict[str, tuple[str, ...]] = {}


class Shard(NamedTuple):
    """A file of `length` records, of which the `wanted` ones are read."""

    path: Path
    length: int
    wanted: range

    def records(self) -> Iterator[bytes]:
        try:
            yield from tfrecord.read_records(self.path, self.wanted, self.length)
        except (FileNotFoundError, ValueError) as error:
            cause = f"truncated or damaged: {error}" if self.path.exists() else "missing"
            raise InputError(f"{self.path} is {cause}. Copy the whole folder again.") from error


def shard_name(template: str, dataset: str, split: str, index: int, count: int = 0) -> str:
    digits = max(5, len(str(count)))
    number, total = f"{index:0{digits}}", f"{count:0{digits}}"
    parts = {"DATASET": dataset, "SPLIT": split, "FILEFORMAT": FILE_FORMAT, "SHARD_INDEX": number}
    parts |= {"NUM_SHARDS": total, "SHARD_X_OF_Y": f"{number}-of-{total}"}
    return re.sub(r"\{(\w+)\}", lambda found: parts[found[1]], template)


class DatasetFolder:
    """What a folder's JSON files say. `steps` is None if its records are not RLDS episodes."""

    def __init__(self, path: Path) -> None:
        self.path = path
        file = INFO
        try:
            info = json.loads((path / INFO).read_bytes())
            self.name, file_format = str(info["name"]), info.get("fileFormat", FILE_FORMAT)
            self.splits = {split["name"]: self._shards(split) for split in info.get("splits", ())}
            file = FEATURES
            self.steps, self.episode = features.from_json(json.loads((path / file).read_bytes()))
            file = METADATA
            metadata = json.loads((path / file).read_bytes()) if (path / file).exists() else {}
            is_ours = "acme_explore" in metadata
            version = metadata["acme_explore"].get("format_version") if is_ours else FORMAT_VERSION
            self.stated = Stated.model_validate(metadata["acme_explore"] if is_ours else {})
        except (
            *(FileNotFoundError, ValueError, LookupError),
            *(TypeError, AttributeError, RecursionError),
        ) as error:
            raise InputError(
                f"{path / file} is missing or damaged ({type(error).__name__}: "
                f"{first_line(error)}). Copy the whole folder again."
            ) from error
        check_format_version(version, FORMAT_VERSION, path)
        if file_format != FILE_FORMAT:
            raise InputError(
                f"{path} is stored as {file_format}, which is not read. Prepare it with "
                f"file_format='{FILE_FORMAT}'."
            )
        if not self.splits:
            raise InputError(f"{path} is empty: its {INFO} lists no split.")

    def _shards(self, split: dict[str, Any]) -> list[Shard]:
        lengths = [int(length) for length in split.get("shardLengths", ())]
        template = split.get("filepathTemplate") or _DEFAULT_TEMPLATE
        shards = []
        for index, length in enumerate(lengths):
            name = shard_name(template, self.name, split["name"], index, len(lengths))
            shards.append(Shard(self.path / name, length, range(length)))
        return shards

    def select(self, split: str) -> list[Shard]:
        """Returns the shards that hold `split`, which is in TFDS's syntax: `train[:10%]+val`."""
        try:
            return [shard for part in split.split("+") for shard in self._sliced(part.strip())]
        except ValueError as error:
            raise InputError(
                f"Cannot read split '{split}' of {self.path}: {error}. Set prior_split to one of "
                f"{', '.join(self.splits)}."
            ) from error

    def _sliced(self, part: str) -> Iterator[Shard]:
        if part == "all":
            yield from itertools.chain(*self.splits.values())
            return
        if not (found := _SLICE.fullmatch(part)):
            raise ValueError("a slice is written as in train[:10%], train[5:] or train[:2shard]")
        name, first, first_unit, colon, last, last_unit = found.groups()
        if name not in self.splits:
            raise ValueError(f"it has no '{name}'")
        if first and last and first_unit and last_unit and first_unit != last_unit:
            raise ValueError("its two bounds have different units")
        shards, unit = self.splits[name], first_unit or last_unit
        if part != name and not colon:
            if unit != "shard" or last:
                raise ValueError("a slice needs a colon, as in train[:10]")
            last = str(int(first) + 1) if int(first) != -1 else None
        lengths = [shard.length for shard in shards]
        start = _position(float(first), unit, lengths) if first else 0
        stop = _position(float(last), unit, lengths) if last else sum(lengths)
        for shard in shards:
            if wanted := range(max(start, 0), min(stop, shard.length)):
                yield shard._replace(wanted=wanted)
            start, stop = start - shard.length, stop - shard.length


def _position(bound: float, unit: str | None, lengths: list[int]) -> int:
    """Returns the number of records before one bound of a slice."""
    if unit == "shard":
        return sum(lengths[: int(bound)])
    total = sum(lengths)
    position = round(bound * total / 100 if unit == "%" else bound)
    if abs(position) > total:
        raise ValueError(f"it has only {total:,} episodes")
    return position + total if position < 0 else position
