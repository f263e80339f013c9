"""The endless stream of prior chunks that the relabeler labels."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from acme_explore.data.prior import Part, Prior
from acme_explore.replay.chunks import NOT_REPORTED, Chunk
from acme_explore.seeds import derive_seed

_MAX_CHUNK_LENGTH = 256
_SHORT_EPISODE_STEPS = 32  # Filters leave many, and an item for each would starve the learner.


class _Place(NamedTuple):
    """A chunk that has not been read. `start` counts steps through the part."""

    episode: int
    offset: int
    start: int
    length: int
    rows: int


class PriorChunks:
    """Goes through each part in shuffled passes, and gives each part its share of the rows.

    Each pass numbers its episodes anew, so that chunks from different passes are never joined.
    """

    def __init__(self, prior: Prior, seed: int, max_length: int = _MAX_CHUNK_LENGTH) -> None:
        self._prior, self._seed = prior, seed
        self._places = [_places(part, max_length) for part in prior.parts]
        self.length = max(place.length for places in self._places for place in places)

    def after(self, skipped: int) -> Iterator[Chunk]:
        parts = self._prior.parts
        for index, place in itertools.islice(self._mixed(), skipped, None):
            episode, offset, start, length, _ = place
            yield Chunk(
                **parts[index].rlds_steps(start, start + length + 1),
                success=np.full(length + 1, NOT_REPORTED, np.int8),
                episode=episode * len(parts) + index,
                offset=offset,
                version=0,
                earlier=parts[index].frames_before(start),
            )

    def _mixed(self) -> Iterator[tuple[int, _Place]]:
        shares, streams = self._prior.shares, list(map(self._passes, range(len(self._places))))
        rows = np.zeros(len(streams))
        while True:
            index = int(np.argmin(rows / shares))
            place = next(streams[index])
            rows[index] += place.rows
            yield index, place

    def _passes(self, index: int) -> Iterator[_Place]:
        places, episodes = self._places[index], self._prior.parts[index].episodes
        for number in itertools.count():
            seed = derive_seed(self._seed, "relabel", number * len(self._places) + index)
            for chosen in np.random.default_rng(seed).permutation(len(places)):
                yield places[chosen]._replace(episode=number * episodes + places[chosen].episode)


def _places(part: Part, max_length: int) -> list[_Place]:
    places: list[_Place] = []
    start, last_was_short = 0, False
    for episode, steps in enumerate(part.lengths.tolist()):
        is_short = steps <= min(_SHORT_EPISODE_STEPS, max_length)
        if is_short and last_was_short and places[-1].length + steps <= max_length:
            shared = places.pop()
            places.append(
                shared._replace(length=shared.length + steps, rows=shared.rows + steps - 1)
            )
        else:
            for offset in range(0, steps - 1, max_length):
                length = min(max_length, steps - 1 - offset)
                places.append(_Place(episode, offset, start + offset, length, rows=length))
        start, last_was_short = start + steps, is_short
    return places
