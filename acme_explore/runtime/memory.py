"""Estimates the memory that one update takes, and refuses a run that cannot fit."""

from typing import TYPE_CHECKING, Any

import psutil

from acme_explore.errors import InputError
from acme_explore.networks.frames import KERNEL, output_side
from acme_explore.runtime.system.checks import visible_gpus
from acme_explore.specs.pixels import PixelSpec

if TYPE_CHECKING:
    from acme_explore.runtime.experiment import Experiment

_USABLE_SHARE = 0.8  # The rest is for the system, the libraries and the other nodes.


def check_update_memory(experiment: "Experiment", replay_bytes: int, seeds: int = 1) -> None:
    """Refuses an update on the CPU that does not fit beside replay.

    A CPU would swap or be killed, whereas XLA itself reports that an accelerator is full.
    """
    update, device = update_bytes(experiment), experiment.config.run.device
    memory = psutil.virtual_memory().total
    if seeds * (update + replay_bytes) <= _USABLE_SHARE * memory:
        return
    if device == "cpu" or (device == "auto" and not visible_gpus()):
        keys = "utd_ratio", "batch_size", "num_steps", "num_processes", "traj_batch_size"
        own = " or ".join(key for key in keys if hasattr(experiment.config.agent, key))
        images = ", have the environment give smaller images," * bool(experiment.task.spec.pixels)
        raise InputError(
            f"An update needs about {seeds * update / 1e9:,.1f} GB and replay "
            f"{seeds * replay_bytes / 1e9:,.1f} GB, and this machine has {memory / 1e9:,.1f} GB. "
            f"Lower {own or 'the size of a batch'}{images} or use an accelerator."
        )


def update_bytes(experiment: "Experiment") -> int:
    """Returns the size of the arrays that one update holds at once on a CPU.

    With images, XLA takes about half of the convolutions' arrays for each transition that is
    sampled, and as much again for each that is labeled or that belongs to a rollout. In five
    compiled updates of ExPLORe, SAC and PPO, that was within 13 % of XLA's own count.
    """
    agent_spec, settings = experiment.agent_spec, experiment.config.agent
    sampled = labeled = 0
    for source in filter(None, (agent_spec.online, agent_spec.prior)):
        sampler = getattr(source.sampler, "sampler", source.sampler)  # A wrapper has no sizes.
        count = getattr(sampler, "minibatches", 0) * getattr(sampler, "size", 0)
        sampled, labeled = sampled + count, labeled + count * bool(source.labelers)
    if not sampled:
        sampled = labeled = _own_batch_size(settings)
    pixels, channels = experiment.task.spec.pixels, getattr(settings, "encoder_channels", ())
    if not (pixels and channels):
        return sampled * experiment.layout.transition_bytes
    return (sampled + labeled) * _convolution_bytes(pixels, channels) // 2


def _own_batch_size(settings: Any) -> int:
    """Returns the transitions that a rule which samples for itself encodes at once."""
    rollout = getattr(settings, "num_processes", 0) * getattr(settings, "num_steps", 0)
    return rollout or getattr(settings, "traj_batch_size", 0)


def _convolution_bytes(pixels: PixelSpec, channels: tuple[int, ...]) -> int:
    """Returns the size of every layer's patches and outputs for one observation."""
    floats = 0
    for camera in pixels.cameras:
        height, width, depth = camera.shape
        depth *= pixels.stack
        for outputs in channels:
            height, width = output_side(height), output_side(width)
            floats += height * width * (KERNEL * KERNEL * depth + outputs)
            depth = outputs
    return 4 * floats
