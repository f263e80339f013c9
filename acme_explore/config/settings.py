"""The settings that every algorithm shares. Users see all groups as one flat set of keys."""

import dataclasses
from typing import Any, Literal

from acme_explore.errors import InputError

MAX_COUNT = 2**31 - 1  # Transitions are counted in 32 bits on the device.
MAX_ACTORS = 256
DEFAULT_TIME_LIMIT = 1000
MAX_LAYERS = 16
MAX_LAYER_SIZE = 8192

Device = Literal["auto", "cpu", "gpu", "tpu"]
LabelerDevice = Literal["cpu", "gpu"]  # Only one process can open a TPU.
Bound = float | tuple[float, ...]  # One for all values, or one for each.
Box = tuple[float | None, float | None, float | None, float | None]  # From x, to x, from y, to y.
Region = Literal["right", "bottom", "no_corner", "stripes", "checkers", "subopt"]
LabelKind = Literal["none", "rewards", "flags", "ends_in_success", "successes", "failures"]


def setting(default: Any, description: str, **limits: float) -> Any:
    """Declares a setting. `limits` are pydantic's: ge, gt, le, lt, min_length, max_length."""
    metadata = {"description": description, **limits}
    if isinstance(default, dict):
        return dataclasses.field(default_factory=default.copy, metadata=metadata)
    return dataclasses.field(default=default, metadata=metadata)


def _as_several(names: str | tuple[str, ...] | None) -> tuple[str, ...]:
    return (names,) if names and isinstance(names, str) else tuple(names or ())


def check_layers(key: str, sizes: tuple[int, ...]) -> None:
    """Raises `InputError` unless every layer size of the setting `key` is within the limits."""
    if not all(1 <= size <= MAX_LAYER_SIZE for size in sizes):
        raise InputError(
            f"{key}={list(sizes)} is not valid: each layer must have 1 to {MAX_LAYER_SIZE} units."
        )


@dataclasses.dataclass(frozen=True)
class TaskSettings:
    """The task"""

    ADDED_LATER = (
        *("action_repeat", "pixels", "frame_stack", "depth_keys", "depth_range", "noise_flag"),
        *("success_at", "first_visit_done", "show_goal", "achieved_goal", "goal_rollouts"),
        *("subtasks", "gw_mode", "gw_card_dirs", "gw_goal_info"),
        *("control_hz", "reward_classifier", "classifier_threshold"),
        *("max_action_change", "has_operator", "robot_name"),
    )

    env: str = setting("", "A built-in task, a Gymnasium or Gym id, or `module:factory`.")
    env_kwargs: dict[str, Any] = setting({}, "Arguments for the environment's constructor.")
    max_episode_steps: int | None = setting(
        None, "The time limit in steps. By default the environment's own, or else 1000.", ge=1
    )
    observation_keys: tuple[str, ...] | None = setting(
        None, "The entries of a dict observation that the agent sees. By default all.", min_length=1
    )
    reward_shift: float = setting(
        0.0, "A constant added to rewards for training, but not to logged returns."
    )
    control_hz: float | None = setting(
        None, "For a robot: steps per second. Only one environment is made.", ge=0.1, le=10_000
    )
    max_action_change: Bound | None = setting(
        None, "For a robot: how far an action may change in one step. By default as in the data."
    )
    has_operator: bool = setting(True, "For a robot: whether a person may take over.")
    robot_name: str | None = setting(
        None, "For a robot: tells it from others that this machine drives with the same module."
    )
    reward_classifier: str | None = setting(
        None, "A file from `classifier`. It replaces the rewards: 1 for a success, and else 0."
    )
    classifier_threshold: float = setting(
        0.9, "The probability from which `reward_classifier` declares a success.", gt=0, lt=1
    )
    goal: tuple[int, int] | None = setting(
        None, "Mazes: the hidden goal's [row, column]. By default a built-in maze's own."
    )
    start: tuple[int, int] = setting((1, 1), "Mazes: the [row, column] of the start.")
    action_repeat: int = setting(
        1, "Simulator steps for each agent step. Their rewards are summed.", ge=1, le=1000
    )
    pixels: bool = setting(False, "Keeps images as bytes, and reads them with convolutions.")
    frame_stack: int = setting(1, "`pixels`: the frames that the agent sees at once.", ge=1, le=16)
    depth_keys: tuple[str, ...] | None = setting(
        None, "`pixels`: the entries of the observation that are depth maps.", min_length=1
    )
    depth_range: tuple[float, float] | None = setting(
        None, "The [near, far] range of depth to keep. By default the space's bounds."
    )
    noise_flag: bool = setting(
        False, "Adds unit Gaussian noise to online rewards for training, but not to logged returns."
    )
    success_at: Literal["any", "last"] = setting(
        "any", "Whether success counts at `any` step or only the `last`. Goal methods set `last`."
    )
    first_visit_done: bool = setting(False, "Ends each episode at its first success.")
    show_goal: bool = setting(
        False, "Turns a maze with a hidden goal into a goal environment. Goal methods set it."
    )
    achieved_goal: str | None = setting(
        None, "A `module:function` that gives the entry `achieved_goal` from a dict observation."
    )
    goal_rollouts: bool = setting(
        False, "The agent sees `observation`, then `desired_goal` as it was at the reset."
    )
    subtasks: tuple[str, ...] | None = setting(
        None, "Keeps only these subtasks of a task. They must be consecutive.", min_length=1
    )
    gw_mode: Literal["flat", "img"] = setting(
        "flat", "MiniGrid: `flat` is the agent's view as codes, and `img` the whole grid one-hot."
    )
    gw_card_dirs: bool = setting(False, "MiniGrid: the actions are right, down, left and up.")
    gw_goal_info: bool = setting(False, "MiniGrid, `flat`: appends the distance to the goal.")

    @property
    def remembers_success(self) -> bool:
        """Whether an episode stays successful after its first successful step."""
        return self.success_at == "any" or self.first_visit_done

    def __post_init__(self) -> None:
        if not self.pixels and (self.frame_stack > 1 or self.depth_keys):
            raise InputError("frame_stack and depth_keys apply to images. Add pixels=true.")
        if self.depth_range and not self.depth_keys:
            raise InputError("depth_range needs depth_keys, which names the depth maps.")


@dataclasses.dataclass(frozen=True)
class Frame:
    """An affine change of coordinates: `matrix @ observation + offset` and `matrix @ action`."""

    observation_matrix: tuple[tuple[float, ...], ...] | None = None
    observation_offset: tuple[float, ...] | None = None
    action_matrix: tuple[tuple[float, ...], ...] | None = None


@dataclasses.dataclass(frozen=True)
class PriorSettings:
    """Prior data"""

    ADDED_LATER = (
        *("prior_first", "traj_frac", "prior_columns"),
        *("prior_labels", "prior_successes", "prior_success_rewards"),
    )

    prior: str | tuple[str, ...] | None = setting(
        None, "A path, a TFDS name, `waypoints`, `scripted`, `mixed` or `random`; or a list."
    )
    prior_weights: tuple[float, ...] | None = setting(
        None, "The sampling weight of each source. By default its size.", min_length=1
    )
    prior_split: str | None = setting(
        None, "The split of an RLDS dataset, in TFDS's syntax, or a robomimic mask."
    )
    prior_download: bool = setting(False, "Lets a TFDS builder download and prepare its data.")
    prior_reader: str | None = setting(None, "A `module:function` that reads another file format.")
    prior_steps: int = setting(
        200_000, "The number of transitions in a generated set.", ge=1, le=10_000_000
    )
    prior_seed: int = setting(0, "The seed of a generated set, and of subsets.", ge=0, le=MAX_COUNT)

    prior_rename: dict[str, str] = setting({}, "New names for entries of the data's observations.")
    prior_observation_keys: tuple[str, ...] | None = setting(
        None,
        "The entries of the data's observations, or a table's columns. By default the task's.",
        min_length=1,
    )
    prior_action_keys: tuple[str, ...] | None = setting(
        None, "The entries of the data's dict actions, or a table's columns.", min_length=1
    )
    prior_flatten: bool = setting(False, "Joins the entries into vectors, as training always does.")
    prior_frame: Literal["maze2d"] | Frame | None = setting(
        None, "A change of frame for stored data: `maze2d`, or matrices and an offset."
    )
    prior_action_range: tuple[Bound, Bound] | None = setting(
        None, "The [low, high] of stored actions, if not the environment's bounds."
    )
    prior_rewards: bool = setting(True, "False drops the data's rewards and terminals.")
    prior_actions: bool = setting(True, "False drops the data's actions.")
    prior_labels: LabelKind | tuple[LabelKind, ...] = setting(
        "none", "The data's labels from which the reward model learns; or a list, by source."
    )
    prior_successes: tuple[int, ...] | None = setting(
        None, "The first source's episodes that end in success, counted from 0.", min_length=1
    )
    prior_success_rewards: tuple[float, float] | None = setting(
        None, "The environment's rewards for [failure, success]. By default the task's own."
    )

    prior_first: float | None = setting(
        None, "Keeps this share of each source's episodes, from its start.", gt=0, le=1
    )
    prior_top_return: float | None = setting(
        None, "Keeps this share of episodes, those with the highest return.", gt=0, le=1
    )
    prior_episodes: int | None = setting(None, "Keeps this many episodes, chosen at random.", ge=1)
    traj_frac: float = setting(
        1.0, "Keeps this share of episodes, chosen at random and rounded down.", gt=0, le=1
    )
    prior_share: float = setting(1.0, "Keeps each transition with this probability.", gt=0, le=1)
    prior_region: Region | tuple[Box, ...] | None = setting(
        None, "Keeps transitions that start in a named region, or in one of a list of boxes."
    )
    prior_cut: tuple[float, float] = setting((20.0, 10.0), "The x and y at which regions are cut.")
    prior_stripe_width: float = setting(5.0, "The width of `stripes` and `checkers`.", gt=0)
    prior_direction: Literal["southwest", "northeast"] | None = setting(
        None, "Keeps transitions in which x + y falls (`southwest`) or rises (`northeast`)."
    )
    prior_columns: dict[str, str | None] | None = setting(
        None, "The columns of a table that hold its `episode`, `step`, `reward` and so on."
    )

    def __post_init__(self) -> None:
        if min(self.prior_weights or [1]) <= 0:
            raise InputError("prior_weights must all be above 0. Leave out a source to drop it.")
        if self.prior_region == ():
            raise InputError("prior_region=[] would keep nothing. Set it to null to keep all.")
        if (pair := self.prior_success_rewards) and pair[0] >= pair[1]:
            raise InputError("prior_success_rewards is [failure, success], with the lower first.")

    @property
    def sources(self) -> tuple[str, ...]:
        return _as_several(self.prior)

    @property
    def has_labels(self) -> bool:
        """Whether the user has asked for any of the data's labels to be used."""
        return bool(self.prior_successes or set(_as_several(self.prior_labels)) - {"none"})


@dataclasses.dataclass(frozen=True)
class RunSettings:
    """The run"""

    method: str = setting("explore", "The algorithm, or an import path `module:method`.")
    from_run: str | tuple[str, ...] | None = setting(
        None, "Earlier runs whose experience is added to `prior`. The last run's skills are reused."
    )
    seed: int = setting(0, "Seeds networks, sampling, acting and resets.", ge=0, le=2**32 - 1)
    max_steps: int = setting(300_000, "Environment steps to train for.", ge=1, le=MAX_COUNT)
    actors: int = setting(
        2, "The number of actor nodes. `single` always uses one.", ge=1, le=MAX_ACTORS
    )
    envs_per_actor: int = setting(
        1, "Environments in each actor. Policy lag grows with it. `single` uses one.", ge=1, le=64
    )
    labelers: Literal["nodes", "learner"] | None = setting(
        None, "Where labelers run. By default `nodes`, and `learner` under `single`."
    )
    replay_capacity: int = setting(
        1_000_000, "The capacity of the online replay buffer, in transitions.", ge=1, le=MAX_COUNT
    )
    chunk_length: int | None = setting(
        None, "Steps an actor sends at once. By default 128 / actors, from 4 to 64.", ge=1, le=1024
    )
    prior_window: int = setting(
        32_768,
        "`labelers=nodes`: the relabeled transitions that the learner holds.",
        ge=256,
        le=MAX_COUNT,
    )
    prior_memory_mb: float = setting(
        2000.0,
        "The learner's memory for prior data. Of larger data it holds a moving window.",
        gt=0,
    )
    relabel_ratio: int = setting(
        64, "Prior transitions that enter the learner's window per environment step.", ge=1, le=4096
    )
    max_label_lag: int = setting(
        256, "`labelers=nodes`: steps the learner may run ahead of its labels.", ge=0, le=100_000
    )
    device: Device = setting(
        "auto", "The learner's device. `auto` takes an accelerator if JAX finds one."
    )
    learner_devices: int = setting(
        1, "Devices on each learner host, among which a batch is divided.", ge=1, le=64
    )
    labeler_device: LabelerDevice = setting("cpu", "`labelers=nodes`: the labelers' device.")
    threads: int | None = setting(
        None, "CPU threads for each node that trains. By default all cores.", ge=1, le=1024
    )
    matmul_precision: Literal["high", "highest"] | None = setting(
        None, "The precision of float32 matrix products on an accelerator. By default JAX's own."
    )
    eval_every: int = setting(10_000, "Environment steps between evaluations.", ge=1)
    eval_at_start: bool = setting(False, "Also evaluates the untrained policy.")
    eval_episodes: int = setting(10, "Episodes in an evaluation, or 0 for none.", ge=0, le=100_000)
    log_every: int = setting(1_000, "Environment steps between the learner's metrics.", ge=1)
    checkpoint_every: int = setting(
        10_000,
        "Environment steps between checkpoints. For a robot, by default at most a minute's.",
        ge=1,
    )
    keep_checkpoints: int = setting(2, "Checkpoints kept on disk.", ge=1)
    keep_best: bool = setting(True, "Also keeps the policy that evaluated best.")
    node_timeout: float = setting(300.0, "Seconds that a node or host may take to start.", ge=10)
    stall_timeout: float = setting(
        45.0, "Seconds of silence before a node that has started counts as hung.", ge=5
    )
    max_restarts: int = setting(
        3, "How often a node that dies may be restarted in one launch.", ge=0
    )
    private_network: bool = setting(
        False, "Also cuts the nodes off from every network, for a simulator that opens ports."
    )
    tensorboard: bool = setting(False, "Also writes metrics to `tensorboard/` in the run folder.")
    wandb_project: str | None = setting(None, "Also logs to this Weights & Biases project.")

    @property
    def earlier_runs(self) -> tuple[str, ...]:
        return _as_several(self.from_run)


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a run. `agent` is an instance of the method's own settings class."""

    task: TaskSettings
    prior: PriorSettings
    run: RunSettings
    agent: Any

    @property
    def prior_names(self) -> tuple[str, ...]:
        return *self.prior.sources, *self.run.earlier_runs

    def flat(self) -> dict[str, Any]:
        """Returns the keys and values as users write them."""
        groups = dataclasses.asdict(self).values()
        return {key: value for group in groups for key, value in group.items()}
