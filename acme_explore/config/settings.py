"""The settings that every algorithm shares. Users see all groups as one flat set of keys."""

import dataclasses
from typing import Any, Literal

MAX_ROWS = 2**31 - 1  # Rows are counted in 32 bits on the device.


def setting(default: Any, description: str, **limits: float) -> Any:
    """Declares a key. `limits` are pydantic's: ge, gt, le, lt, min_length, max_length."""
    metadata = {"description": description, **limits}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


@dataclasses.dataclass(frozen=True)
class TaskSettings:
    """The task"""

    env: str = setting("", "A Gymnasium or Gym id, or an import path `module:factory`.")
    env_kwargs: dict[str, Any] = setting({}, "Arguments for the environment's constructor.")
    max_episode_steps: int | None = setting(
        None, "The time limit. By default the environment's own, or 1000 if it has none.", ge=1
    )
    observation_keys: tuple[str, ...] | None = setting(
        None, "The entries of a dict observation that the agent sees. By default all.", min_length=1
    )
    reward_shift: float = setting(0.0, "Added to rewards for training. Logged returns are raw.")
    goal: tuple[int, int] | None = setting(
        None, "Point mazes: the goal's [row, column]. Setting it selects the hidden-goal task."
    )
    start: tuple[int, int] = setting((1, 1), "Point mazes with a `goal`: the start's cell.")


@dataclasses.dataclass(frozen=True)
class Frame:
    """An affine change of frame: `matrix @ observation + offset`, and `matrix @ action`."""

    observation_matrix: tuple[tuple[float, ...], ...] | None = None
    observation_offset: tuple[float, ...] | None = None
    action_matrix: tuple[tuple[float, ...], ...] | None = None


@dataclasses.dataclass(frozen=True)
class PriorSettings:
    """Prior data"""

    prior: str | None = setting(
        None, "An HDF5 file, an RLDS folder, a TFDS name, `waypoints` or `random`."
    )
    prior_split: str = setting("train", "The split of an RLDS dataset, in TFDS's syntax.")
    prior_download: bool = setting(False, "Lets a TFDS builder download and prepare its data.")
    prior_observation_keys: tuple[str, ...] | None = setting(
        None, "The entries of the data's dict observations, if not the task's.", min_length=1
    )
    prior_frame: Literal["maze2d"] | Frame | None = setting(
        None, "A change of frame for stored data: `maze2d`, or matrices and an offset."
    )
    prior_steps: int = setting(200_000, "The size of a generated set.", ge=1, le=10_000_000)
    prior_seed: int = setting(0, "The seed of a generated set.", ge=0, le=MAX_ROWS)


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """The run"""

    method: str = setting("explore", "The algorithm, or an import path `module:method`.")
    seed: int = setting(0, "Seeds networks, sampling, acting and resets.", ge=0, le=2**32 - 1)
    max_steps: int = setting(300_000, "Environment steps to train for.", ge=1, le=MAX_ROWS)
    actors: int = setting(2, "Actor nodes. `single` always acts with one.", ge=1, le=256)
    labelers: Literal["nodes", "learner"] | None = setting(
        None, "Where labelers run. By default `nodes`, and `learner` under `single`."
    )
    replay_capacity: int = setting(1_000_000, "Online rows kept for sampling.", ge=1, le=MAX_ROWS)
    chunk_length: int | None = setting(
        None, "Steps an actor sends at once. By default 64 / actors, at least 4.", ge=1, le=1024
    )
    prior_window: int = setting(
        32_768, "`labelers=nodes`: relabeled rows that the learner holds.", ge=256, le=MAX_ROWS
    )
    relabel_ratio: int = setting(
        64, "`labelers=nodes`: prior rows relabeled per environment step.", ge=1, le=4096
    )
    max_label_lag: int = setting(
        256, "`labelers=nodes`: steps the learner may run ahead of its labels.", ge=0, le=100_000
    )
    threads: int | None = setting(
        None, "CPU threads for each node that trains. By default all cores.", ge=1, le=1024
    )
    eval_every: int = setting(10_000, "Environment steps between evaluations.", ge=1)
    eval_episodes: int = setting(10, "Episodes in an evaluation.", ge=1, le=100_000)
    log_every: int = setting(1_000, "Environment steps between the learner's metrics.", ge=1)
    checkpoint_every: int = setting(
        10_000, "Environment steps between checkpoints, each at the next episode's end.", ge=1
    )
    keep_checkpoints: int = setting(2, "Checkpoints kept on disk.", ge=1)
    node_timeout: float = setting(300.0, "Seconds of silence before a node counts as hung.", ge=10)
    tensorboard: bool = setting(False, "Also writes metrics to `tensorboard/` in the run folder.")
    wandb_project: str | None = setting(None, "Also logs to this Weights & Biases project.")


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a run. `agent` is an instance of the method's own settings class."""

    task: TaskSettings
    prior: PriorSettings
    run: RunSettings
    agent: Any

    def flat(self) -> dict[str, Any]:
        """Returns the keys and values as users write them."""
        groups = dataclasses.asdict(self).values()
        return {key: value for group in groups for key, value in group.items()}
