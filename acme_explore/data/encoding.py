"""Encodes the prior data's frames, and fits the reduction of their features."""

import contextlib
import dataclasses
import hashlib
import io
import itertools
from collections.abc import Callable, Iterable, Iterator

import loky
import numpy as np
import scipy.linalg
from PIL import Image, ImageEnhance

from acme_explore.config.settings import PriorSettings
from acme_explore.data.adapt.cameras import Frames
from acme_explore.data.cache import CONVERSION_VERSION, writing_cache
from acme_explore.data.locating import locate
from acme_explore.data.source import OnProgress
from acme_explore.data.validate.validator import Use, Validator
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.image_features import FrozenEncoder, Reduction
from acme_explore.utils.files import cache_folder, digest_of, scratch_folder

_BLOCK = 64
_SAMPLE_FRAMES = 1500  # Of each camera.
_DISTURBED_EVERY = 3
_COMPONENTS_PER_FEATURE = 6
_LEAST_VARIANCE = 1e-6  # As a share of the largest. Less than that is rounding.


class FrameEncoder:
    """The `Encode` of a conversion. It holds a few frames at a time, and shows its progress.

    Args:
      steps: The source's number of steps.
    """

    def __init__(self, task: Task, steps: int, on_progress: OnProgress) -> None:
        features = task.image_features()
        self._encoder, self._reduction = _on_all_cores(features.encoder), features.reduction
        self._on_progress, self._done = on_progress, 0
        self._total = steps * len(features.cameras.views)
        self._digest = hashlib.sha256(self._reduction.digest.encode())

    def __call__(self, frames: Frames) -> np.ndarray:
        parts = []
        for block in _blocks(frames.small()):
            self._digest.update(block.data)
            parts.append(self._reduction(frames.camera, self._encoder(block)))
            self._done += len(block)
            self._on_progress("encoding frames", self._done, self._total)
        return np.concatenate(parts)

    def digest(self) -> bytes:
        """Identifies the features so far, however this processor has rounded them."""
        return self._digest.digest()


def fitted_reduction(settings: PriorSettings, task: Task, on_progress: OnProgress) -> Reduction:
    """Returns the reduction for the sources in `settings`, from the cache if it is there."""
    features = task.image_features()
    settings = dataclasses.replace(
        settings,
        prior_labels="none",
        prior_successes=None,
        prior_success_rewards=None,
        prior_weights=None,
    )
    locations = [locate(name, settings, task, on_progress) for name in settings.sources]
    signatures = [location.signature for location in locations]
    encoder = features.cameras, features.reduction.probe.tolist()
    selection = dataclasses.replace(settings, prior=None, prior_download=False)
    key = digest_of([CONVERSION_VERSION, signatures, selection, encoder, task.settings.control_hz])
    path = cache_folder() / "reductions" / f"{key}.safetensors"
    if None not in signatures:
        with contextlib.suppress(OSError, ValueError):
            return Reduction.from_bytes(path.read_bytes(), path)

    def validator(source: int) -> Validator:
        return Validator(sources[source], settings, task, Use(actions=False), stops_early=True)

    sources = [location.open(settings.prior_split) for location in locations]
    steps = sum(validator(index).count_steps(on_progress) for index in range(len(sources)))
    sampler = _Sampler(task, steps, on_progress)
    for index in range(len(sources)):
        for _ in validator(index).episodes(encode=sampler):
            pass
    reduction = sampler.reduction()
    if None not in signatures:
        with writing_cache(), scratch_folder(path) as scratch:
            (scratch / path.name).write_bytes(reduction.to_bytes())
            (scratch / path.name).replace(path)
    return reduction


def steady_directions(samples: np.ndarray, noise: np.ndarray, count: int) -> np.ndarray:
    """Returns the [values, count] directions in which `samples` vary most for their `noise`.

    They are generalised eigenvectors, among the principal components. Each is scaled so that its
    variance and its noise sum to 1. If the samples span too few, the rest are zero.

    Args:
      samples: [N, values] features with a mean of zero.
      noise: [M, values] changes in the features that mean nothing.
    """
    variances, mixes = np.linalg.eigh((samples @ samples.T).astype(np.float64))
    kept = np.flatnonzero(variances > _LEAST_VARIANCE * variances[-1])
    kept = kept[-_COMPONENTS_PER_FEATURE * count :]
    directions = np.zeros((samples.shape[1], count), np.float32)
    if not len(kept):
        return directions
    components = samples.T @ (mixes[:, kept] / np.sqrt(variances[kept]))
    signal, moved = np.diag(variances[kept] / len(samples)), noise @ components
    # A few disturbances show only some of the ways in which an image can be off.
    floor = np.mean(moved**2) + _LEAST_VARIANCE * signal.max()
    spread = moved.T @ moved / len(moved) + floor * np.eye(len(kept))
    ratios, best = scipy.linalg.eigh(signal, spread)
    found = (components @ (best / np.sqrt(1 + ratios)))[:, ::-1][:, :count]
    directions[:, : found.shape[1]] = found
    return directions


class _Sampler:
    """An `Encode` that encodes only an even sample of the frames, and some of them disturbed."""

    def __init__(self, task: Task, steps: int, on_progress: OnProgress) -> None:
        self._features, self._on_progress = task.image_features(), on_progress
        self._encoder, cameras = _on_all_cores(self._features.encoder), self._features.cameras.views
        self._steps, self._stride = steps, -(-steps // _SAMPLE_FRAMES)
        self._seen, self._rng = [0] * len(cameras), np.random.default_rng(0)
        self._samples: list[list[np.ndarray]] = [[] for _ in cameras]
        self._noise: list[list[np.ndarray]] = [[] for _ in cameras]

    def __call__(self, frames: Frames) -> np.ndarray:
        camera, count = frames.camera, len(frames.column)
        for block in _blocks(
            frames.small(slice(-self._seen[camera] % self._stride, None, self._stride))
        ):
            self._samples[camera].append(pooled := self._encoder(block))
            disturbed = np.stack([_disturbed(f, self._rng) for f in block[::_DISTURBED_EVERY]])
            self._noise[camera].append(self._encoder(disturbed) - pooled[::_DISTURBED_EVERY])
        self._seen[camera] += count
        self._on_progress("fitting image features", sum(self._seen), self._steps * len(self._seen))
        return np.zeros((count, self._features.cameras.features), np.float32)

    def reduction(self) -> Reduction:
        means, matrices, cameras = [], [], self._features.cameras
        for view, parts, noise in zip(cameras.views, self._samples, self._noise, strict=True):
            samples = np.concatenate(parts)
            if (samples == samples[0]).all():
                raise InputError(
                    f"The camera `{view.key or 'observation'}` shows the same picture in all of "
                    "the prior data. Check the recording and image_crop, or leave it out with "
                    "observation_keys."
                )
            means.append(mean := samples.mean(axis=0))
            matrices.append(
                steady_directions(samples - mean, np.concatenate(noise), cameras.features)
            )
        return Reduction(np.stack(means), np.stack(matrices), self._features.reduction.probe)


def _disturbed(frame: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Changes a frame as a live camera differs from its video: in compression, focus or light."""
    picture = Image.fromarray(frame)
    change: Callable
    for change, least, most in (
        (ImageEnhance.Sharpness, 0.0, 2.5),
        (ImageEnhance.Brightness, 0.85, 1.15),
        (ImageEnhance.Color, 0.85, 1.15),
    ):
        picture = change(picture).enhance(rng.uniform(least, most))
    if rng.random() < 0.5:
        picture.save(file := io.BytesIO(), "JPEG", quality=int(rng.integers(40, 90)))
        picture = Image.open(file)
    return np.asarray(picture)


def _blocks(frames: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    frames = iter(frames)
    while block := list(itertools.islice(frames, _BLOCK)):
        yield np.stack(block)


def _on_all_cores(encoder: FrozenEncoder) -> FrozenEncoder:
    return dataclasses.replace(encoder, threads=loky.cpu_count())
