"""A robot that sees its goal only through a camera, its recordings, and tiny encoders."""

import json
import subprocess

import gymnasium
import imageio_ffmpeg
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import safetensors.numpy
from gymnasium.spaces import Box, Dict

SIZE = 48, 64
STEPS = 20


def picture(place, colour, size=SIZE):
    """Returns a soft spot of one colour at a place in [-1, 1]."""
    rows, columns = np.meshgrid(*(np.linspace(-1.4, 1.4, side) for side in size), indexing="ij")
    spot = np.exp(-((rows - place[0]) ** 2 + (columns - place[1]) ** 2) / 0.2)
    return np.uint8(30 + 200 * spot[..., None] * np.eye(3)[colour])


class Pointer(gymnasium.Env):
    """Its actions are target positions. `front` shows the goal, and `wrist` the hand."""

    def __init__(self, size=SIZE, ends=True):
        self.size, self.ends, self.action_space = tuple(size), ends, Box(-1, 1, (2,))
        camera = Box(0, 255, (*size, 3), np.uint8)
        self.observation_space = Dict(
            pixels=Dict(front=camera, wrist=camera), joints=Box(-1, 1, (2,))
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        angle = self.np_random.uniform(0, 2 * np.pi)
        self.hand, self.goal = (
            np.zeros(2, np.float32),
            0.8 * np.array([np.cos(angle), np.sin(angle)]),
        )
        return self.observe(), {}

    def step(self, action):
        self.hand = np.float32(self.hand + 0.6 * (action - self.hand))
        success = bool(np.linalg.norm(self.hand - self.goal) < 0.2)
        return self.observe(), float(success), success and self.ends, False, {"success": success}

    def observe(self):
        front, wrist = picture(self.goal, 0, self.size), picture(self.hand, 1, self.size)
        return {"pixels": {"front": front, "wrist": wrist}, "joints": self.hand}


def demonstration(seed, size=SIZE, steps=STEPS):
    """Returns LeRobot's columns. The hand reaches the goal in the last row."""
    env, rows = Pointer(size), []
    observation, _ = env.reset(seed=seed)
    for step in range(steps):
        action = np.float32(env.goal * min(1, (step + 2) / steps))
        cameras = {f"observation.images.{k}": v for k, v in observation["pixels"].items()}
        rows.append({**cameras, "observation.state": observation["joints"], "action": action})
        observation, *_ = env.step(action)
    return {key: np.array([row[key] for row in rows]) for key in rows[0]}


def write_lerobot(root, episodes, fps=10):
    """Writes version 3, with each camera's episodes in one H.264 video."""
    lengths = [len(episode["action"]) for episode in episodes]
    columns = {key: np.concatenate([each[key] for each in episodes]) for key in episodes[0]}
    videos = {key: columns.pop(key) for key in episodes[0] if "images" in key}
    frame = np.concatenate([np.arange(length) for length in lengths])
    rows = {key: list(values) for key, values in columns.items()}
    rows |= {"frame_index": frame, "timestamp": np.float32(frame / fps)}
    rows |= {"episode_index": np.repeat(range(len(lengths)), lengths)}
    listed = {"episode_index": range(len(lengths)), "length": lengths}
    for folder in "data", "meta/episodes/chunk-000":
        (root / folder).mkdir(parents=True)
    for key, frames in videos.items():
        listed |= {f"videos/{key}/{name}_index": [0] * len(lengths) for name in ("chunk", "file")}
        listed[f"videos/{key}/from_timestamp"] = (np.cumsum(lengths) - lengths) / fps
        command = [imageio_ffmpeg.get_ffmpeg_exe(), "-v", "error", "-f", "rawvideo", "-r", str(fps)]
        command += ["-s", f"{frames.shape[2]}x{frames.shape[1]}", "-pix_fmt", "rgb24", "-i", "-"]
        command += ["-crf", "12", "-g", "5", "-pix_fmt", "yuv420p", str(root / f"{key}.mp4")]
        subprocess.run(command, input=frames.tobytes(), check=True)
    pq.write_table(pa.table(rows), root / "data/file-000.parquet")
    pq.write_table(pa.table(listed), root / "meta/episodes/chunk-000/file-000.parquet")
    info = {"codebase_version": "v3.0", "fps": fps, "video_path": "{video_key}.mp4"}
    info["features"] = {k: {"dtype": "video", "shape": v.shape[1:]} for k, v in videos.items()}
    info["data_path"] = "data/file-{file_index:03d}.parquet"
    (root / "meta/info.json").write_text(json.dumps(info))
    return root


def write_resnet(folder, seed=0):
    """Writes a ResNet of a few random channels, with timm's files and names."""
    rng, weights = np.random.default_rng(seed), {}
    layers = {("conv1", "bn1"): (4, 3, 7, 7)}
    for block, inputs, outputs in ("layer1.0", 4, 4), ("layer2.0", 4, 8):
        layers[f"{block}.conv1", f"{block}.bn1"] = outputs, inputs, 3, 3
        layers[f"{block}.conv2", f"{block}.bn2"] = outputs, outputs, 3, 3
    layers["layer2.0.downsample.0", "layer2.0.downsample.1"] = 8, 4, 1, 1
    for (name, norm), shape in layers.items():
        weights[f"{name}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape)
        for part in "weight", "bias", "running_mean", "running_var":
            weights[f"{norm}.{part}"] = rng.uniform(0.5, 1, shape[0])
    folder.mkdir(exist_ok=True)
    safetensors.numpy.save_file(weights, folder / "model.safetensors")
    (folder / "config.json").write_text(json.dumps({"architecture": "resnet18"}))
    return str(folder)


def coarse(frames):
    """An encoder that is a function: a grid of the frames' own pixels."""
    return frames[:, ::4, ::4].transpose(0, 3, 1, 2) / 255


def inverted(frames):
    return 1 - coarse(frames)


def one_number(frames):
    return frames.mean()
