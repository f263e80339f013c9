"""`Source`: an opened dataset of any format."""

import contextlib
import dataclasses
import zipfile
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np

from acme_explore.data.episode import Episode, describe
from acme_explore.errors import InputError

# Takes the activity, the amount done, and the total if that is known.
OnProgress = Callable[[str, int, int | None], None]
ONLY_SPLIT = "train"
ALL_DEMOS = "all"  # The default split of a robomimic file, in which `train` names a subset.


def no_progress(activity: str, done: int, total: int | None) -> None:
    pass


class Video(NamedTuple):
    """A camera that is decoded frame by frame.

    Attributes:
      size: The frames' height and width.
      frames: Yields the frames with some numbers, which come from one episode and do not fall.
    """

    size: tuple[int, int]
    frames: Callable[[np.ndarray], Iterator[np.ndarray]]


@dataclasses.dataclass(frozen=True)
class Source:
    """Episodes that can be read many times, one at a time.

    Attributes:
      name: The name that messages use.
      format: The name of its format.
      read: Yields the episodes. To save time, it may skip the columns whose paths it is given.
      size: The number of episodes or of file rows, as `unit` says.
      warnings: Messages that say what was left out or mended, and why. What is read is sound.
      cameras: The paths of images that are costly to read. Where one is `unused`, episodes hold a
        blank of its shape and type, which takes no memory.
      damage: Messages that say what the file has lost, each with its fix. Training refuses it.
      rate_hz: The steps in a second, if the file states them.
      value_names: The names that the file gives to the values of a vector, such as its joints, by
        the path of an observation or an action. There is one name for each value.
      streamed: Returns the same source with `videos`, if its format can have any.
      videos: By path, the cameras whose columns hold the frames' numbers in place of the frames. So
        an episode of any length can be cut and selected before a frame is decoded.
    """

    name: str
    format: str
    read: Callable[[Collection[str]], Iterator[Episode]]
    size: int
    unit: Literal["episodes", "rows"] = "episodes"
    warnings: tuple[str, ...] = ()
    cameras: tuple[str, ...] = ()
    damage: tuple[str, ...] = ()
    rate_hz: float | None = None
    value_names: Mapping[str, tuple[str, ...]] = dataclasses.field(default_factory=dict)
    streamed: Callable[[], "Source"] | None = None
    videos: Mapping[str, Video] = dataclasses.field(default_factory=dict)

    def stated(self) -> dict[str, Any]:
        """Returns what a copy must keep beside the episodes, as entries for its `origin`."""
        facts = {"damage": self.damage, "rate_hz": self.rate_hz, "value_names": self.value_names}
        return {key: value for key, value in facts.items() if value}

    def noting(self, warnings: Iterable[str] = (), damage: Iterable[str] = ()) -> "Source":
        """Returns the source with more warnings and damage."""
        return dataclasses.replace(
            self, warnings=(*self.warnings, *warnings), damage=(*self.damage, *damage)
        )

    def with_blank_cameras(self) -> "Source":
        """Returns the source for a caller that needs only the shapes of its cameras."""
        return dataclasses.replace(self, read=lambda unused: self.read({*unused, *self.cameras}))

    def episodes(
        self,
        *,
        unused: Collection[str] = (),
        on_progress: OnProgress = no_progress,
        activity: str = "reading",
    ) -> Iterator[Episode]:
        """Yields at least one episode, all with the same columns, or raises InputError."""
        first, done = None, 0
        with reading(self.name):
            for index, episode in enumerate(self.read(unused)):
                first = first or episode
                self._check_alike(episode, first, index)
                yield episode
                done += episode.rows if self.unit == "rows" else 1
                on_progress(f"{activity} {self.unit}", min(done, self.size), self.size)
        if first is None:
            raise InputError(f"{self.name} holds no episodes.")

    def _check_alike(self, episode: Episode, first: Episode, index: int) -> None:
        for path in sorted(episode.columns.keys() | first.columns.keys()):
            found, expected = episode.columns.get(path), first.columns.get(path)
            if found is None or expected is None or not _alike(found, expected):
                here, there = ("missing" if c is None else describe(c) for c in (found, expected))
                raise InputError(
                    f"{self.name}: `{path}` is {here} in episode {index}, but {there} in episode "
                    "0. Store it alike in all episodes."
                )


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    return (first.dtype, first.shape[1:]) == (second.dtype, second.shape[1:])


def check_no_split(what: object, split: str | None) -> None:
    if split not in (None, ONLY_SPLIT):
        raise InputError(
            f"{what} has no splits, so prior_split={split} does not apply. Choose a subset with "
            "prior_episodes or prior_share."
        )


@contextlib.contextmanager
def reading(what: object) -> Iterator[None]:
    """Turns what HDF5, ZIP and NumPy raise on a damaged file into a refusal."""
    try:
        yield
    except InputError:
        raise
    except PermissionError as error:
        raise InputError(f"Cannot read {what}: {error.strerror}.") from error
    except (
        *(OSError, EOFError, ValueError, KeyError, RuntimeError),
        *(zipfile.BadZipFile, zlib.error),
    ) as error:
        raise InputError(
            f"{what} is truncated or damaged: {first_line(error)}. Copy or save it again."
        ) from error


def first_line(error: BaseException) -> str:
    """Returns the first line of an error's message, shortened to fit into a refusal."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__
