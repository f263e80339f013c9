"""The one table of formats: how each is known by its content, and which reader opens it.

A reader is imported only when it opens something, since HDF5, Arrow and Zarr are slow to import.
"""

import collections
import contextlib
import dataclasses
import functools
import importlib
import math
import os
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import NamedTuple, NoReturn

from acme_explore.config.settings import PriorSettings
from acme_explore.data.formats import fields, lerobot, npz, objects, zarr_stores
from acme_explore.data.formats.folders import check_is_no_pointer, folder_signature, numbered
from acme_explore.data.formats.tables.csv_file import CsvFile, find_table
from acme_explore.data.source import ALL_DEMOS, ONLY_SPLIT, Source, check_no_split, reading
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.utils.files import file_signature
from acme_explore.utils.installation import has_extra, require_extra

_OTHER_FORMATS = (
    "For another format, give a function that reads it as prior_reader=module:function."
)
_RLDS_INFO = "dataset_info.json"
_MINARI_DATA = "main_data.hdf5"
_ZARR_ENDS = ("meta/episode_ends/.zarray", "meta/episode_ends/zarr.json")  # Formats 2 and 3.
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_PICKLE = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_PICKLE += (b"(lp", b"(dp", b"]q", b"}q", b"cnumpy")  # Protocols 0 and 1.
_WORKBOOK = "is a spreadsheet's workbook. Save its sheet as CSV."
_MAX_FOLDERS = 2000  # Searched for a dataset, under a folder that is not one itself.


@dataclasses.dataclass(frozen=True)
class Stored:
    """A file or a folder, with the facts that tell its format. Each is read when first asked for.

    Attributes:
      settings, task: They say which columns of a table to read.
      split: The split to open, or None for the training split.
    """

    path: Path
    settings: PriorSettings = dataclasses.field(default_factory=PriorSettings)
    task: Task | None = None
    split: str | None = None

    def holds(self, *files: str) -> bool:
        """Returns whether this is a folder with all of these files."""
        return all((self.path / file).is_file() for file in files)

    @functools.cached_property
    def start(self) -> bytes:
        """A file's first bytes."""
        if not self.path.is_file():
            return b""
        with self.path.open("rb") as file:
            return file.read(64)

    @functools.cached_property
    def zipped(self) -> set[str]:
        """The names of the files in a ZIP file."""
        if not self.start.startswith(_ZIP):
            return set()
        with zipfile.ZipFile(self.path) as archive:
            return set(archive.namelist())

    @functools.cached_property
    def arrays(self) -> npz.Members:
        """The shapes and types of the arrays in an `.npz` file."""
        if not self.zipped:
            return {}
        with npz.members_of(self.path) as members:
            return members

    @functools.cached_property
    def is_hdf5(self) -> bool:
        if self.start.startswith(b"\x89HDF"):
            require_extra("hdf5", f"Reading {self.path}")
        # A file may also start with a block of the user's own.
        return has_extra("hdf5") and importlib.import_module("h5py").is_hdf5(self.path)

    @functools.cached_property
    def names(self) -> set[str]:
        """The names at the top of an HDF5 file, and the paths in its group `data`."""
        return _reader("hdf5").names_in(self.path) if self.is_hdf5 else set()

    @functools.cached_property
    def table(self) -> CsvFile | None:
        return find_table(self.path)


class Format(NamedTuple):
    """How to know a format, and to open it. `splits` lists them, if the format has any."""

    matches: Callable[[Stored], object]
    open: Callable[[Stored], Source]
    splits: Callable[[Stored], list[str]] | None = None


def _reader(name: str, package: str = "formats") -> ModuleType:
    return importlib.import_module(f"acme_explore.data.{package}.{name}")


def _starts(*starts: bytes) -> Callable[[Stored], bool]:
    return lambda it: it.start.startswith(starts)


def _refused(advice: str) -> Callable[[Stored], NoReturn]:
    def refuse(it: Stored) -> NoReturn:
        raise fields.UnknownLayout(f"{it.path} {advice}")

    return refuse


def _is_by_episode(it: Stored) -> bool:
    """Returns whether the arrays are lists of episodes, which may differ in length, or HER's."""
    stored = {name: array for name, array in it.arrays.items() if fields.field_of(name)}
    flags = [array for name, array in stored.items() if fields.field_of(name) in fields.END_FLAGS]
    names = fields.names_for(stored, "action") or fields.names_for(stored, "observation")
    if not names or any(map(_is_column, flags)):
        return False
    first = stored[names[0]]
    if first.dtype.hasobject or names[0] == "acs":
        return len(first.shape) >= (1 if first.dtype.hasobject else 2)
    has_objects = any(array.dtype.hasobject for array in stored.values())
    return has_objects and not flags and len(first.shape) >= 3


def _is_ogbench(it: Stored) -> bool:
    found = set(map(fields.field_of, it.arrays)) - {None}
    flags = (it.arrays[name] for name in fields.names_for(it.arrays, "terminal"))
    return found == {"observation", "action", "terminal"} and all(map(_is_column, flags))


def _is_column(array: npz.NpyArray) -> bool:
    return not array.dtype.hasobject and math.prod(array.shape[1:]) == 1


_RLDS = Format(
    lambda it: it.holds(_RLDS_INFO),
    lambda it: _reader("reading", "rlds").open_folder(it.path, it.split),
    lambda it: _reader("reading", "rlds").split_names(it.path),
)
# The first format that matches counts. Some are known only so that the refusal can name a fix.
_FOLDERS = (
    Format(
        lambda it: it.holds(_RLDS_INFO, "state.json"),
        _refused(
            "was saved by Hugging Face's `datasets`, as `imitation` now saves rollouts, and is "
            "not RLDS."
        ),
    ),
    _RLDS,
    Format(lambda it: any(map(it.holds, _ZARR_ENDS)), lambda it: zarr_stores.open_zarr(it.path)),
    Format(
        lambda it: it.holds("metadata.json") and any(it.path.glob("[0-9]*/part-0.*")),
        lambda it: _reader("minari").open_minari_tables(it.path),
    ),
    Format(
        lambda it: it.holds(lerobot.INFO),
        lambda it: _reader("lerobot.reading").open_lerobot(it.path),
    ),
)
_FORMATS = (
    *_FOLDERS,
    Format(
        lambda it: any(name.endswith(_ZARR_ENDS) for name in it.zipped),
        lambda it: zarr_stores.open_zarr(it.path),
    ),
    Format(lambda it: it.zipped & {"xl/workbook.xml", "content.xml"}, _refused(_WORKBOOK)),
    Format(
        lambda it: it.arrays.keys() >= {"obs", "acts", "indices"},
        lambda it: npz.open_imitation(it.path),
    ),
    Format(
        _is_by_episode,
        lambda it: npz.open_stacked(it.path, "her" if "acs" in it.arrays else "npz"),
    ),
    Format(lambda it: "episode_starts" in it.arrays, lambda it: npz.open_stable_baselines(it.path)),
    Format(_is_ogbench, lambda it: npz.open_ogbench(it.path)),
    Format(lambda it: it.arrays, lambda it: npz.open_npz(it.path)),
    Format(_starts(*_ZIP), _refused("is a ZIP archive with no NumPy arrays. Unpack it first.")),
    Format(_starts(b"\x93NUMPY"), lambda it: objects.open_npy(it.path)),
    Format(_starts(*_PICKLE), lambda it: objects.open_pickle(it.path)),
    Format(
        lambda it: numbered(it.names, "data/demo_"),
        lambda it: _reader("hdf5_demos").open_robomimic(it.path, it.split),
        lambda it: [ALL_DEMOS],
    ),
    Format(
        lambda it: numbered(it.names, "episode_"), lambda it: _reader("hdf5").open_minari(it.path)
    ),
    Format(
        lambda it: numbered(it.names, "traj_"),
        lambda it: _reader("hdf5_demos").open_maniskill(it.path),
    ),
    Format(
        lambda it: it.names >= {"columns", "num_episodes"},
        lambda it: _reader("hdf5").open_d3rlpy_2(it.path),
    ),
    Format(
        lambda it: it.names >= {"_meta", "last_index"},
        lambda it: _reader("hdf5").open_tianshou(it.path),
    ),
    Format(
        lambda it: "discrete_action" in it.names and "version" not in it.names,
        lambda it: _reader("hdf5").open_d3rlpy_0(it.path),
    ),
    Format(
        lambda it: "episode_terminals" in it.names,
        lambda it: _reader("hdf5").open_d3rlpy_1(it.path),
    ),
    Format(lambda it: it.is_hdf5, lambda it: _reader("hdf5").open_d4rl(it.path)),
    Format(
        _starts(b"PAR1"),
        lambda it: _reader("tables.reading").open_parquet_table(it.path, it.settings, it.task),
    ),
    Format(_starts(b"\x1f\x8b"), _refused("is compressed with gzip. Unpack it first.")),
    Format(_starts(b"<!DOCTYPE"), _refused("is a web page, not the data. Download it again.")),
    Format(_starts(b"\xd0\xcf\x11\xe0"), _refused(_WORKBOOK)),
    Format(
        _starts(b"\xff\xfe", b"\xfe\xff"), _refused("is text in UTF-16. Save it as CSV in UTF-8.")
    ),
    Format(
        lambda it: it.table,
        lambda it: _reader("tables.reading").open_csv(it.table, it.settings, it.task),
    ),
)


def open_stored(stored: Stored, split: str | None = None) -> Source:
    with _recognising(stored.path):
        format = _format_of(stored := dataclasses.replace(stored, split=split))
        if not format.splits:
            check_no_split(stored.path, split)
        return format.open(stored)


def splits_of(stored: Stored) -> list[str]:
    with _recognising(stored.path):
        splits = _format_of(stored).splits
        return splits(stored) if splits else [ONLY_SPLIT]


def signature_of(stored: Stored) -> str:
    """Returns a digest that changes whenever the dataset does."""
    if stored.path.is_file():
        return file_signature([stored.path])
    if _RLDS.matches(stored):
        return file_signature(sorted(filter(Path.is_file, stored.path.iterdir())))
    return folder_signature(stored.path)


@contextlib.contextmanager
def _recognising(path: Path) -> Iterator[None]:
    try:
        with reading(path):
            yield
    except fields.UnknownLayout as error:
        raise InputError(f"{error} {_OTHER_FORMATS}") from error


def _format_of(stored: Stored) -> Format:
    path = stored.path
    if path.is_file():
        check_is_no_pointer(path)
        if not stored.start:
            raise InputError(f"{path} is empty: it has 0 bytes. Copy or save it again.")
    for format in _FORMATS:
        if format.matches(stored):
            return format
    raise fields.UnknownLayout(
        f"{path} is in no known format: it starts with {stored.start[:16]!r}. The formats are "
        "HDF5, .npz, .npy, pickles, CSV, Parquet and Zarr, and the folders of RLDS, Minari and "
        "LeRobot."
    )


def dataset_at(path: Path) -> Path:
    """Returns the dataset's folder or data file that `path` is, lies beside, or contains."""
    if path.is_file():
        if path.match(lerobot.INFO):
            return path.parent.parent
        if path.suffix == ".json" and path.with_suffix(".h5").is_file():  # ManiSkill's pair.
            return path.with_suffix(".h5")
        describes_dataset = path.suffix == ".json" or ".tfrecord" in path.name
        return (_dataset_in(path.parent) if describes_dataset else None) or path
    if not path.is_dir():
        raise InputError(f"{path} is a pipe or a device. Save the data as a file.")

    found, queue = [], collections.deque([path])
    for _ in range(_MAX_FOLDERS):
        if not queue:
            break
        folder = queue.popleft()
        if dataset := _dataset_in(folder):
            found.append(dataset)
        else:
            inside = (Path(entry) for entry in os.scandir(folder) if entry.is_dir())
            visible = (each for each in inside if not each.name.startswith("."))
            queue += sorted(each for each in visible if ".incomplete" not in each.name)
    if len(found) > 1 or (found and queue):
        raise InputError(f"{path} holds several datasets. Name one, such as {found[0]}.")
    if found:
        return found[0]
    if (path / "checkpoints").is_dir():
        raise InputError(
            f"{path} is a run. Train from it with from_run=, or make a dataset from it with "
            "`acme-explore data export`."
        )
    raise InputError(
        f"{path} holds no dataset: there is no {_RLDS_INFO} (RLDS), {_MINARI_DATA} (Minari), "
        f"{lerobot.INFO} (LeRobot) or meta/episode_ends (Zarr) in or under it. Name a data file, "
        f"or a dataset's folder. {_OTHER_FORMATS}"
    )


def _dataset_in(folder: Path) -> Path | None:
    stored = Stored(folder)
    if any(format.matches(stored) for format in _FOLDERS):
        return folder
    return folder / _MINARI_DATA if stored.holds(_MINARI_DATA) else None
