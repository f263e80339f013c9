"""Opens what `image_encoder` names: a model on Hugging Face, a folder, a file or a function."""

import contextlib
import functools
import hashlib
import json
import os
import re
from pathlib import Path

from acme_explore.config.settings import TaskSettings
from acme_explore.errors import InputError
from acme_explore.networks.image_features import FrozenEncoder, ImageFeatures, Reduction
from acme_explore.specs.task_spec import TaskSpec
from acme_explore.utils.files import file_signature
from acme_explore.utils.import_paths import import_user_function
from acme_explore.utils.installation import require_extra

_CONFIG, _WEIGHTS = "config.json", "model.safetensors"
_ON_THE_HUB = re.compile(r"(\w[\w.-]*/[\w.-]+)(?:@([\w.-]+))?")
_FUNCTION = re.compile(r"[\w.]+:\w+")
_OTHERWISE = "Export it to an .onnx file, and name that."


def image_features(
    settings: TaskSettings, spec: TaskSpec, reduction: Reduction | None
) -> ImageFeatures:
    """Refuses an encoder whose weights are not those of `spec`."""
    assert spec.cameras and settings.image_encoder
    encoder = open_encoder(settings.image_encoder, spec.cameras.side)
    if encoder.weights != spec.cameras.weights:
        raise InputError(
            f"image_encoder={settings.image_encoder} has other weights than the run was trained "
            "with. Set it to the name under origin.image_encoder in the run's config.yaml."
        )
    return ImageFeatures.of(spec, encoder, reduction)


def open_encoder(name: str, side: int) -> FrozenEncoder:
    """Returns the encoder. A pretrained model is built for frames of `side` by `side` pixels."""
    path = Path(os.path.abspath(os.path.expanduser(name)))
    if _FUNCTION.fullmatch(name) and not path.exists():
        return FrozenEncoder(name, name, import_user_function(name, setting="image_encoder"))
    require_extra("onnx", "Learning from cameras")
    if path.exists():
        name = str(path)
    elif (on_hub := _ON_THE_HUB.fullmatch(name)) and path.suffix != ".onnx":
        path = _downloaded(*on_hub.groups())
        name = f"{on_hub[1]}@{path.name}"
    else:
        raise InputError(
            f"image_encoder={name} is no file or folder, no OWNER/MODEL on Hugging Face, and no "
            "module:function. Check the path."
        )
    files = (path / _WEIGHTS, path / _CONFIG) if path.is_dir() else (path,)
    try:
        return _read(name, files, side, file_signature(files))
    except OSError as error:
        raise InputError(
            f"image_encoder={name}: cannot read {error.filename}: {error.strerror}. A model's "
            f"folder holds its {_CONFIG} and {_WEIGHTS}."
        ) from error


@functools.lru_cache(2)
def _read(name: str, files: tuple[Path, ...], side: int, signature: str) -> FrozenEncoder:
    import safetensors.numpy

    from acme_explore.onnx_export import pretrained

    content = files[0].read_bytes()
    if len(files) == 1:
        content = pretrained.whole_model(files[0], content)
        return FrozenEncoder(name, hashlib.sha256(content).hexdigest(), content)
    try:
        config = _known_config(files[1], name)
        model = pretrained.pretrained_model(config, safetensors.numpy.load(content), side)
    except InputError:
        raise
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"image_encoder={name} is damaged, or its weights are not as its {_CONFIG} says "
            f"({type(error).__name__}: {error}). Download it again."
        ) from error
    return FrozenEncoder(name, hashlib.sha256(content).hexdigest(), model)


def _known_config(file: Path, name: str) -> dict:

    from acme_explore.onnx_export import pretrained

    if not (
        isinstance(config := json.loads(file.read_bytes()), dict) and pretrained.is_known(config)
    ):
        raise InputError(f"image_encoder={name} is none of {pretrained.KNOWN}. {_OTHERWISE}")
    return config


def _downloaded(model: str, revision: str | None) -> Path:
    """Returns the model's folder, whose name is its commit.

    A model that is in Hugging Face's cache is never updated, so a run needs the network only once.
    """
    from huggingface_hub import hf_hub_download

    def fetch(**options: bool) -> Path:
        config = Path(hf_hub_download(model, _CONFIG, revision=revision, **options))  # type: ignore[call-overload]
        _known_config(config, model)
        hf_hub_download(model, _WEIGHTS, revision=config.parent.name, **options)  # type: ignore[call-overload]
        return config.parent

    with contextlib.suppress(FileNotFoundError):
        return fetch(local_files_only=True)
    try:
        return fetch()
    except InputError:
        raise
    except Exception as error:  # Those of its HTTP client pass through it.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise InputError(
            f"image_encoder={model} is no folder, and downloading it from Hugging Face failed: "
            f"{cause}. Check the name. With no network, copy the model's {_CONFIG} and {_WEIGHTS} "
            "to a folder, and set image_encoder to that."
        ) from error
