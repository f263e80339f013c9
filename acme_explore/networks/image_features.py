"""From cameras' frames to features: a frozen encoder, a pooling and a linear reduction.

The encoder is an ONNX model, so actors, the conversion of data and both exports run the same one,
and none needs JAX.
"""

import dataclasses
import functools
import hashlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from acme_explore.errors import InputError, check_format_version
from acme_explore.specs.cameras import CameraSpec, frame_size
from acme_explore.specs.task_spec import TaskSpec, chosen_entries, flatten_observation
from acme_explore.utils.installation import require_extra

FORMAT_VERSION = 1
_GRID = 4  # A grid of features is pooled to this many rows and columns, which keeps position.
_MOST_VALUES = 2**15
_PROBE_TOLERANCE = 0.01
_ERRORS_ONLY = 3


class ImageInput(NamedTuple):
    """What an ONNX model takes: floats in [0, 1] or bytes, and perhaps only one size."""

    name: str
    takes_bytes: bool
    has_channels_first: bool
    side: int | None


@dataclasses.dataclass(frozen=True)
class FrozenEncoder:
    """Maps [N, side, side, 3] bytes to features.

    Attributes:
      name: The value of `image_encoder` that gives exactly this one.
      weights: See `CameraSpec`.
      model: The content of an `.onnx` file, or a function.
    """

    name: str
    weights: str
    model: bytes | Callable[[np.ndarray], Any] = dataclasses.field(repr=False)
    threads: int = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenEncoder, (self.name, self.weights, self.model, self.threads)

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        """Returns [N, values] pooled features."""
        values = self.outputs(frames)
        if values.ndim == 4:
            values = values.reshape(*values.shape[:2], -1) @ pooling(*values.shape[2:])
        return values.reshape(len(frames), -1)

    def outputs(self, frames: np.ndarray) -> np.ndarray:
        if callable(self.model):
            return np.asarray(self.model(frames), np.float32)
        name, takes_bytes, has_channels_first, _ = self.input
        frames = frames if takes_bytes else frames / np.float32(255)
        frames = frames.transpose(0, 3, 1, 2) if has_channels_first else frames
        # One at a time, since a model may have a fixed batch, and a batch is no quicker on a CPU.
        results = (self._session.run(None, {name: frame[None]})[0] for frame in frames)
        return np.concatenate(list(results), dtype=np.float32)

    def probe(self, side: int) -> np.ndarray:
        """Returns the features of a fixed picture, or refuses an encoder that gives none."""
        ramps = np.indices((2, side, side, 3)).T @ [90, 7, 3, 50]
        try:
            values = self.outputs(frames := np.ascontiguousarray(ramps.T, np.uint8))
        except InputError:
            raise
        except Exception as error:
            raise InputError(
                f"image_encoder={self.name} failed on frames of {side} by {side} pixels "
                f"({type(error).__name__}: {error}). Mend it, or set image_size."
            ) from error
        is_valid = values.ndim > 1 and len(values) == len(frames) and np.isfinite(values).all()
        if not (is_valid and 0 < (pooled := self(frames)[0]).size <= _MOST_VALUES):
            raise InputError(
                f"image_encoder={self.name} gave an array of shape {values.shape} for 2 frames. It "
                f"must give [frames, values], with at most {_MOST_VALUES:,} finite values, or a "
                "grid [frames, channels, rows, columns]."
            )
        return pooled

    @functools.cached_property
    def input(self) -> ImageInput:
        first, *others = self._session.get_inputs()
        shape, takes_bytes = first.shape, first.type == "tensor(uint8)"
        if not others and len(shape) == 4 and (takes_bytes or first.type == "tensor(float)"):
            has_channels_first = shape[3] != 3
            lengths = shape[2:] if has_channels_first else shape[1:3]
            sides = {length for length in lengths if isinstance(length, int)}
            if len(sides) < 2:
                return ImageInput(
                    first.name, takes_bytes, has_channels_first, min(sides, default=None)
                )
        found = ", ".join(f"{each.type} {each.shape}" for each in (first, *others))
        raise InputError(
            f"image_encoder={self.name} takes {found}. Export it with one input: a batch of square "
            "colour images, as float32 or uint8."
        )

    @functools.cached_property
    def _session(self) -> Any:
        assert isinstance(self.model, bytes)
        return open_session(self.model, self.name, self.threads)


def open_session(model: bytes, name: str, threads: int = 1) -> Any:
    require_extra("onnx", "Encoding images")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, _ERRORS_ONLY
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    try:
        return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    except Exception as error:  # Its errors share no other base class.
        raise InputError(f"ONNX Runtime cannot run {name}: {error}") from error


@functools.cache
def pooling(rows: int, columns: int) -> np.ndarray:
    """Returns the [rows * columns, cells] matrix that averages a grid over each cell's area."""

    def along(length: int) -> np.ndarray:
        cells = min(length, _GRID)
        return np.eye(length).repeat(cells, axis=1).reshape(length, cells, length).mean(axis=2)

    return np.kron(along(rows), along(columns)).astype(np.float32)


@dataclasses.dataclass(frozen=True, eq=False)
class Reduction:
    """For each camera, the affine map from pooled features to those that the agent sees.

    Attributes:
      means, matrices: Of shapes [cameras, values] and [cameras, values, features].
      probe: `FrozenEncoder.probe` of the encoder that it is for.
    """

    means: np.ndarray
    matrices: np.ndarray
    probe: np.ndarray

    @classmethod
    def unfitted(cls, spec: CameraSpec, probe: np.ndarray) -> "Reduction":
        """Returns a fixed random projection, which is all that there can be without data."""
        shape = len(spec.views), len(probe), spec.features
        # NumPy keeps only this generator's numbers the same in every release.
        matrices = np.random.RandomState(0).standard_normal(shape) / np.sqrt(len(probe))
        return cls(np.zeros(shape[:2], np.float32), matrices.astype(np.float32), probe)

    def __call__(self, camera: int, pooled: Any) -> Any:
        """Takes NumPy's arrays, or the values of an ONNX graph."""
        return (pooled - self.means[camera]) @ self.matrices[camera]

    @functools.cached_property
    def digest(self) -> str:
        return hashlib.sha256(self.means.tobytes() + self.matrices.tobytes()).hexdigest()[:16]

    def is_for(self, probe: np.ndarray) -> bool:
        """A function has no file to compare, and processors round differently."""
        limit = _PROBE_TOLERANCE * np.linalg.norm(probe)
        return probe.shape == self.probe.shape and np.linalg.norm(probe - self.probe) <= limit

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def to_bytes(self) -> bytes:
        import safetensors.numpy  # An exported policy does without.

        arrays = {name: np.ascontiguousarray(values) for name, values in self.arrays().items()}
        return safetensors.numpy.save(arrays | {"format_version": np.array([FORMAT_VERSION])})

    @classmethod
    def from_bytes(cls, content: bytes, where: Any) -> "Reduction":
        """Raises `ValueError` if the content is damaged."""
        import safetensors.numpy

        try:
            arrays = safetensors.numpy.load(content)
            check_format_version(arrays.pop("format_version").item(), FORMAT_VERSION, where)
            return cls(**arrays)
        except (safetensors.SafetensorError, KeyError, TypeError) as error:
            raise ValueError(str(error)) from error


class Seen(NamedTuple):
    """An observation's entries, and its cameras' [cameras, side, side, 3] `frames` and features."""

    entries: Mapping[str, Any]
    frames: np.ndarray
    pooled: np.ndarray


@dataclasses.dataclass(frozen=True)
class ImageFeatures:
    """Flattens the observations of a task with cameras."""

    spec: TaskSpec
    encoder: FrozenEncoder
    reduction: Reduction

    @classmethod
    def of(
        cls, spec: TaskSpec, encoder: FrozenEncoder, reduction: Reduction | None
    ) -> "ImageFeatures":
        """Refuses an encoder other than the one that `reduction` is for."""
        assert spec.cameras
        probe = encoder.probe(spec.cameras.side)
        if reduction and not reduction.is_for(probe):
            raise InputError(
                f"image_encoder={encoder.name} gives other features than the encoder that was "
                "trained with. Give that one as it was, or start a new run."
            )
        return cls(spec, encoder, reduction or Reduction.unfitted(spec.cameras, probe))

    @property
    def cameras(self) -> CameraSpec:
        assert self.spec.cameras
        return self.spec.cameras

    def see(self, observation: Any) -> Seen:
        """Raises `ValueError` or `KeyError` for an observation that does not fit."""
        entries, frames = chosen_entries(observation, self.spec.observation_keys), []
        for view in self.cameras.views:
            frame = np.asarray(entries[view.key])
            if frame_size(frame.dtype, frame.shape) != view.size:
                raise ValueError(
                    f"`{view.key or 'observation'}` is {frame.dtype} {frame.shape}, and one uint8 "
                    f"image of {view.size[0]} by {view.size[1]} pixels is needed."
                )
            frames.append(view.small(frame, self.cameras.side))
        return Seen(entries, small := np.stack(frames), self.encoder(small))

    def flat(self, seen: Seen) -> np.ndarray:
        keys: Sequence[str] = self.cameras.keys
        features = {key: self.reduction(i, seen.pooled[i]) for i, key in enumerate(keys)}
        return flatten_observation({**seen.entries, **features}, list(seen.entries))
