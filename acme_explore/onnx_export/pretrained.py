"""Pretrained vision models as ONNX graphs, from their published weights.

Each maps [B, 3, size, size] images in [0, 1] to a [B, channels, rows, columns] grid of features.
"""

import math
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from onnx import external_data_helper

from acme_explore.errors import InputError
from acme_explore.onnx_export.graph import Graph, Output, Value

Weights = Mapping[str, np.ndarray]

KNOWN = "timm's resnet18, 34, 50, 101 and 152, and DINOv2 up to its large size"
_IMAGENET = {"mean": (0.485, 0.456, 0.406), "std": (0.229, 0.224, 0.225)}
_BATCH_NORM_EPSILON = 1e-5
# A ResNet's later stages say more of what a thing is, and less of where it is.
_STAGES = 2


def is_known(config: Mapping[str, Any]) -> bool:
    """Returns whether a model's config.json describes one of the `KNOWN` architectures."""
    is_resnet = re.fullmatch("resnet(18|34|50|101|152)", str(config.get("architecture")))
    is_dinov2 = config.get("model_type") == "dinov2" and not config.get("use_swiglu_ffn")
    return bool(is_resnet and not config.get("model_args")) or is_dinov2


def pretrained_model(config: Mapping[str, Any], weights: Weights, size: int) -> bytes:
    """Returns the content of an `.onnx` file. Raises `KeyError` if a weight is missing."""
    graph, scales = Graph(), _IMAGENET | config.get("pretrained_cfg", {})
    mean, std = (np.reshape(scales[name], (3, 1, 1)) for name in ("mean", "std"))
    images = (graph.input("images", "float32", (3, size, size)) - mean) / std
    weights = {name: values.astype(np.float32, copy=False) for name, values in weights.items()}
    if "architecture" in config:
        grid, shape = _resnet(weights, images, size)
    else:
        grid, shape = _dinov2(config, weights, images, size)
    return graph.to_model(Output("features", grid, np.float32, shape)).SerializeToString()


def whole_model(path: Path, content: bytes) -> bytes:
    """Returns an `.onnx` file's content, with any weights that it keeps in files beside it."""
    try:
        model = onnx.load_from_string(content)
        if not any(map(external_data_helper.uses_external_data, model.graph.initializer)):
            return content
        external_data_helper.load_external_data_for_model(model, str(path.parent))
        return model.SerializeToString()
    except (DecodeError, ValueError, onnx.checker.ValidationError) as error:
        raise InputError(
            f"image_encoder={path} is no ONNX model of under 2 GB: {error}. For a model from "
            "Hugging Face, name its folder."
        ) from error


def _resnet(weights: Weights, x: Value, size: int) -> tuple[Value, tuple[int, ...]]:
    """He et al., 2016, with timm's names."""
    graph = x.graph

    def convolved(x: Value, name: str, norm: str, stride: int = 1) -> Value:
        scale = weights[f"{norm}.weight"] / np.sqrt(
            weights[f"{norm}.running_var"] + _BATCH_NORM_EPSILON
        )
        kernel = weights[f"{name}.weight"] * scale[:, None, None, None]
        bias = weights[f"{norm}.bias"] - weights[f"{norm}.running_mean"] * scale
        pads = [kernel.shape[-1] // 2] * 4
        return graph.node("Conv", x, kernel, bias, strides=[stride] * 2, pads=pads)

    x = graph.node("Relu", convolved(x, "conv1", "bn1", 2))
    x = graph.node("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    depth = 3 if "layer1.0.conv3.weight" in weights else 2
    for stage in range(1, _STAGES + 1):
        blocks = sum(bool(re.fullmatch(rf"layer{stage}\.\d+\.conv1\.weight", k)) for k in weights)
        for index in range(blocks):
            block, skipped = f"layer{stage}.{index}.", x
            stride = 2 if stage > 1 and not index else 1
            if f"{block}downsample.0.weight" in weights:
                skipped = convolved(x, f"{block}downsample.0", f"{block}downsample.1", stride)
            for layer in range(1, depth + 1):
                own_stride = stride if layer == depth - 1 else 1
                x = convolved(x, f"{block}conv{layer}", f"{block}bn{layer}", own_stride)
                x = graph.node("Relu", x + skipped if layer == depth else x)
    side = math.ceil(size / 2 ** (_STAGES + 1))
    return x, (len(weights[f"layer{_STAGES}.0.bn{depth}.bias"]), side, side)


def _dinov2(
    config: Mapping[str, Any], weights: Weights, x: Value, size: int
) -> tuple[Value, tuple[int, ...]]:
    """Oquab et al., 2024, with the names of Transformers. The grid holds the patches' tokens."""
    graph, width, heads = x.graph, config["hidden_size"], config["num_attention_heads"]
    patch = config["patch_size"]
    side = size // patch

    def transposed(x: Value, *order: int) -> Value:
        return graph.node("Transpose", x, perm=order)

    def linear(x: Value, name: str) -> Value:
        return x @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def normalized(x: Value, name: str) -> Value:
        scale, offset = weights[f"{name}.weight"], weights[f"{name}.bias"]
        return graph.layer_norm(x, scale, offset, config["layer_norm_eps"])

    def attended(x: Value, name: str) -> Value:
        query, key, value = (
            linear(x, f"{name}.attention.{part}").reshape(-1, heads, width // heads)
            for part in ("query", "key", "value")
        )
        logits = transposed(query, 0, 2, 1, 3) @ transposed(key, 0, 2, 3, 1)
        shares = graph.node("Softmax", logits / math.sqrt(width // heads), axis=-1)
        mixed = transposed(shares @ transposed(value, 0, 2, 1, 3), 0, 2, 1, 3)
        return linear(mixed.reshape(-1, width), f"{name}.output.dense")

    places = weights["embeddings.position_embeddings"]
    trained = math.isqrt(places.shape[1] - 1)
    grid = places[0, 1:].T.reshape(1, width, trained, trained)
    unused, sizes = np.zeros(0), np.array([1, width, side, side], np.int64)
    name = "embeddings.patch_embeddings.projection"
    x = graph.node(
        "Conv", x, *(weights[f"{name}.{p}"] for p in ("weight", "bias")), strides=[patch] * 2
    )
    x = x + graph.node("Resize", grid, unused, unused, sizes, mode="cubic")
    x = transposed(x.reshape(width, -1), 0, 2, 1)
    first = 0 * x.take([0], axis=1) + (weights["embeddings.cls_token"] + places[:, :1])
    x = graph.concatenate([first, x], axis=1)
    for index in range(config["num_hidden_layers"]):
        layer = f"encoder.layer.{index}"
        change = attended(normalized(x, f"{layer}.norm1"), f"{layer}.attention")
        x = x + change * weights[f"{layer}.layer_scale1.lambda1"]
        hidden = linear(normalized(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        hidden = hidden * (graph.node("Erf", hidden / math.sqrt(2)) + 1) * 0.5
        x = x + linear(hidden, f"{layer}.mlp.fc2") * weights[f"{layer}.layer_scale2.lambda1"]
    patches = normalized(x, "layernorm").take(range(1, 1 + side**2), axis=1)
    return transposed(patches, 0, 2, 1).reshape(width, side, side), (width, side, side)
