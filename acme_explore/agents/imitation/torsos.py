"""Chooses the torso of each network, and the entries of the observation that it reads."""

import numpy as np

from acme_explore.agents.imitation.config import PolicySettings
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.torsos import ImageTorso, RecurrentTorso, Torso, VectorTorso
from acme_explore.specs.task_spec import DESIRED, STATE


def policy_torso(settings: PolicySettings, task: Task) -> Torso:
    """Returns a GRU with `recurrent_policy`, and otherwise the feed-forward torso."""
    if settings.recurrent_policy and not task.spec.pixels:
        encoded, fused = _columns(settings, task, settings.use_goal)
        return RecurrentTorso(encoded, fused, settings.policy_hidden_dim)
    return feed_forward_torso(settings, task, 1, settings.use_goal)


def feed_forward_torso(
    settings: PolicySettings, task: Task, observations: int, use_goal: bool
) -> Torso:
    """Returns a torso like the policy's but with no memory, which reads 1 or 2 `observations`."""
    if not task.spec.pixels:
        return VectorTorso(np.concatenate(_columns(settings, task, use_goal)), observations)
    if use_goal or settings.policy_ob_key or settings.fuse_states or settings.recurrent_policy:
        raise InputError(
            "use_goal, policy_ob_key, fuse_states and recurrent_policy are for vectors. With "
            "pixels=true, each vector in observation_keys is fused, and frame_stack gives memory."
        )
    encoder = Encoder(task.spec.pixels, settings.encoder_channels, settings.policy_hidden_dim)
    return ImageTorso(encoder, observations)


def _columns(settings: PolicySettings, task: Task, use_goal: bool) -> tuple[np.ndarray, np.ndarray]:
    """Returns the columns that the encoder reads, and the columns appended to its output."""
    spec, where, none = task.spec, f"The environment '{task.settings.env}'", np.arange(0)
    if not spec.observation_keys:
        if use_goal or settings.policy_ob_key or settings.fuse_states:
            raise InputError(
                f"{where} has plain array observations, with no entry for use_goal, policy_ob_key "
                "or fuse_states to name. Remove them."
            )
        return np.arange(spec.observation_size), none
    goal = spec.columns([DESIRED], where) if use_goal else none
    fused = spec.columns(settings.fuse_states, where) if settings.fuse_states else none
    if key := settings.policy_ob_key or (STATE in spec.observation_keys and STATE):
        state = spec.columns([key], where)
    else:
        state = np.setdiff1d(np.arange(spec.observation_size), [*goal, *fused])
    return np.concatenate([state, goal]), fused
