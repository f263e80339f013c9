"""Chooses how a task's transitions lie on the device."""

from acme_explore.envs.spec import TaskSpec
from acme_explore.replay.frame_ring import FrameLayout, FrameRing
from acme_explore.replay.ring import Ring, RowLayout

Layout = RowLayout | FrameLayout
AnyRing = Ring | FrameRing


def layout_of(spec: TaskSpec) -> Layout:
    if spec.pixels:
        return FrameLayout(spec.pixels, spec.action_size)
    return RowLayout(spec.observation_size, spec.action_size)
