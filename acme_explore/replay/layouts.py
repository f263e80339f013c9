"""Chooses the layout in which replay stores a task's transitions."""

from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.replay.frame_buffer import FrameLayout, FrameReplayBuffer
from acme_explore.specs.task_spec import TaskSpec

Layout = TransitionLayout | FrameLayout
AnyBuffer = ReplayBuffer | FrameReplayBuffer


def layout_of(spec: TaskSpec) -> Layout:
    """Returns how a task's transitions are stored, which samplers and networks need to know."""
    if spec.pixels:
        return FrameLayout(spec.pixels, spec.action_size)
    return TransitionLayout(spec.observation_size, spec.action_size)
