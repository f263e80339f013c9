"""The settings that every algorithm shares. Users see all groups as one flat set of keys.

Any module may import this one and `declarations`. The rest of `config` knows the built-in methods.
"""

import dataclasses
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from acme_explore.config.declarations import Condition, Declaration, redeclared, setting  # noqa: F401
from acme_explore.errors import InputError

MAX_COUNT = 2**31 - 1  # Transitions are counted in 32 bits on the device.
MAX_ACTORS = 256
DEFAULT_TIME_LIMIT = 1000
MAX_LAYERS = 16
MAX_LAYER_SIZE = 8192
AUTO = "auto"  # The method that stands for a choice among the others.
GENERATED_SETS = "waypoints", "scripted", "mixed", "random"

Device = Literal["auto", "cpu", "gpu", "tpu"]
LabelerDevice = Literal["cpu", "gpu"]  # Only one process can open a TPU.
Bound = float | tuple[float, ...]  # One for all values, or one for each.
Box = tuple[float | None, float | None, float | None, float | None]  # From x, to x, from y, to y.
Crop = tuple[int, int, int, int]
Region = Literal["right", "bottom", "no_corner", "stripes", "checkers", "subopt"]
LabelKind = Literal["none", "rewards", "flags", "ends_in_success", "successes", "failures"]

WITH_PIXELS = Condition(lambda s: s.pixels, "without pixels")
_NO_CAMERAS = "without cameras, or with pixels=true"
_WITH_CAMERAS = Condition(lambda s: s.task.spec.cameras, _NO_CAMERAS)
_ON_A_ROBOT = Condition(lambda s: s.control_hz, "without control_hz")
_NOT_ON_A_ROBOT = Condition(
    lambda s: not s.control_hz, "with control_hz, which runs one environment"
)
_WITH_NODES = Condition(lambda s: s.launch != "single" or s.control_hz, "with --launch single")
_WITH_LABELER_NODES = Condition(lambda s: s.labeler_nodes, "without labeler nodes")
_IN_TRAINING = Condition(lambda s: not s.makes_dataset, "on a dataset, which holds the raw rewards")
_ON_STORED_DATA = Condition(
    lambda s: set(s.sources) - set(GENERATED_SETS),
    "on a generated set, or on an earlier run's experience",
)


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

    env: str = setting(
        "", "A built-in task, a Gymnasium or Gym id, or `module:factory`.", kind="code"
    )
    env_kwargs: dict[str, Any] = setting({}, "Arguments for the environment's constructor.")
    max_episode_steps: int | None = setting(
        None, "The time limit in steps. By default the environment's own, or else 1000.", ge=1
    )
    observation_keys: tuple[str, ...] | None = setting(
        None, "The entries of a dict observation that the agent sees. By default all.", min_length=1
    )
    reward_shift: float = setting(
        0.0,
        "A constant added to rewards for training, but not to logged returns.",
        used_if=_IN_TRAINING,
    )
    control_hz: float | None = setting(
        None,
        "For a robot: steps per second. Only one environment is made.",
        ge=0.1,
        le=10_000,
        trained_in=True,
        added_later=True,
    )
    max_action_change: Bound | None = setting(
        None,
        "For a robot: how far an action may change in one step. By default as in the data.",
        resumable=True,
        used_if=_ON_A_ROBOT,
        added_later=True,
    )
    has_operator: bool = setting(
        True,
        "For a robot: whether a person may take over.",
        resumable=True,
        used_if=_ON_A_ROBOT,
        added_later=True,
    )
    robot_name: str | None = setting(
        None,
        "For a robot: tells it from others that this machine drives with the same module.",
        kind="text",
        resumable=True,
        affects="nothing",
        used_if=_ON_A_ROBOT,
        added_later=True,
    )
    reward_classifier: str | None = setting(
        None,
        "A file from `classifier`. It replaces the rewards: 1 for a success, and else 0.",
        kind="path",
        resumable=True,
        added_later=True,
    )
    classifier_threshold: float = setting(
        0.9,
        "The probability from which `reward_classifier` declares a success.",
        gt=0,
        lt=1,
        used_if=Condition(lambda s: s.reward_classifier, "without reward_classifier"),
        added_later=True,
    )
    gripper_penalty: float = setting(
        0.02,
        "In training, the cost of changing a `Discrete` part of a dict action.",
        ge=0,
        resumable=True,
        added_later=True,
    )
    goal: tuple[int, int] | None = setting(
        None, "Mazes: the hidden goal's [row, column]. By default a built-in maze's own."
    )
    start: tuple[int, int] = setting(
        (1, 1),
        "Mazes: the [row, column] of the start.",
        used_if=Condition(lambda s: s.is_maze, "outside a maze with a goal"),
    )
    action_repeat: int = setting(
        1,
        "Simulator steps for each agent step. Their rewards are summed.",
        trained_in=True,
        ge=1,
        le=1000,
        added_later=True,
    )
    pixels: bool = setting(
        False,
        "Trains convolutions on the images, in place of the frozen encoder.",
        added_later=True,
    )
    frame_stack: int = setting(
        1, "`pixels`: the frames that the agent sees at once.", ge=1, le=16, added_later=True
    )
    depth_keys: tuple[str, ...] | None = setting(
        None,
        "`pixels`: the entries of the observation that are depth maps.",
        min_length=1,
        added_later=True,
    )
    depth_range: tuple[float, float] | None = setting(
        None,
        "The [near, far] range of depth to keep. By default the space's bounds.",
        added_later=True,
    )
    image_encoder: str | None = setting(
        "timm/resnet18.a1_in1k",
        "Cameras: a model on Hugging Face, its folder, an .onnx file or `module:function`.",
        kind="path",
        resumable=True,
        used_if=Condition(lambda s: s.task.spec.cameras or not s.image_encoder, _NO_CAMERAS),
        added_later=True,
    )
    image_crop: Crop | dict[str, Crop] | None = setting(
        None,
        "Cameras: the [top, left, height, width] to keep, in pixels; or one for each, by name.",
        used_if=_WITH_CAMERAS,
        added_later=True,
    )
    image_size: int | None = setting(
        None,
        "Cameras: the side to which crops are resized. By default half of theirs, from 64 to 128.",
        ge=16,
        le=1024,
        used_if=_WITH_CAMERAS,
        added_later=True,
    )
    image_features: int = setting(
        32,
        "Cameras: the values that the agent sees of each.",
        ge=1,
        le=1024,
        used_if=_WITH_CAMERAS,
        added_later=True,
    )
    keep_frames: bool = setting(
        False,
        "Cameras: also stores the resized frames of each step, for `data export`.",
        affects="nothing",
        used_if=[_WITH_CAMERAS, _IN_TRAINING],
        added_later=True,
    )
    noise_flag: bool = setting(
        False,
        "Adds unit Gaussian noise to online rewards for training, but not to logged returns.",
        used_if=_IN_TRAINING,
        added_later=True,
    )
    success_at: Literal["any", "last"] = setting(
        "any",
        "Whether success counts at `any` step or only the `last`. Goal methods set `last`.",
        added_later=True,
    )
    first_visit_done: bool = setting(
        False, "Ends each episode at its first success.", added_later=True
    )
    show_goal: bool = setting(
        False,
        "Turns a maze with a hidden goal into a goal environment. Goal methods set it.",
        added_later=True,
    )
    achieved_goal: str | None = setting(
        None,
        "A `module:function` that gives the entry `achieved_goal` from a dict observation.",
        kind="code",
        added_later=True,
    )
    goal_rollouts: bool = setting(
        False,
        "The agent sees `observation`, then `desired_goal` as it was at the reset.",
        added_later=True,
    )
    subtasks: tuple[str, ...] | None = setting(
        None,
        "Keeps only these subtasks of a task. They must be consecutive.",
        min_length=1,
        added_later=True,
    )
    gw_mode: Literal["flat", "img"] = setting(
        "flat",
        "MiniGrid: `flat` is the agent's view as codes, and `img` the whole grid one-hot.",
        added_later=True,
    )
    gw_card_dirs: bool = setting(
        False, "MiniGrid: the actions are right, down, left and up.", added_later=True
    )
    gw_goal_info: bool = setting(
        False, "MiniGrid, `flat`: appends the distance to the goal.", added_later=True
    )

    @property
    def remembers_success(self) -> bool:
        """Whether an episode stays successful after its first successful step."""
        return self.success_at == "any" or self.first_visit_done

    def __post_init__(self) -> None:
        if not self.pixels and (self.frame_stack > 1 or self.depth_keys):
            raise InputError(
                "frame_stack and depth_keys need trained convolutions. Add pixels=true."
            )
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

    prior: str | tuple[str, ...] | None = setting(
        None,
        "A path, a TFDS name, `waypoints`, `scripted`, `mixed` or `random`; or a list.",
        kind="path",
        resumable=True,
    )
    prior_weights: tuple[float, ...] | None = setting(
        None, "The sampling weight of each source. By default its size.", min_length=1
    )
    prior_split: str | None = setting(
        None,
        "The split of an RLDS dataset, in TFDS's syntax, or a robomimic mask.",
        kind="text",
        used_if=_ON_STORED_DATA,
    )
    prior_download: bool = setting(
        False,
        "Lets a TFDS builder download and prepare its data.",
        resumable=True,
        affects="nothing",
        used_if=_ON_STORED_DATA,
    )
    prior_reader: str | None = setting(
        None,
        "A `module:function` that reads another file format.",
        kind="code",
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_steps: int = setting(
        200_000,
        "The number of transitions in a generated set.",
        ge=1,
        le=10_000_000,
        used_if=Condition(
            lambda s: set(s.sources) & set(GENERATED_SETS),
            "on stored data. prior_episodes takes a part of it",
        ),
        reads_source=True,
    )
    prior_seed: int = setting(
        0, "The seed of a generated set, and of subsets.", ge=0, le=MAX_COUNT, reads_source=True
    )

    prior_rename: dict[str, str] = setting(
        {},
        "New names for entries of the data's observations.",
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_observation_keys: tuple[str, ...] | None = setting(
        None,
        "The entries of the data's observations, or a table's columns. By default the task's.",
        min_length=1,
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_action_keys: tuple[str, ...] | None = setting(
        None,
        "The entries of the data's dict actions, or a table's columns.",
        min_length=1,
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_flatten: bool = setting(False, "Joins the entries into vectors, as training always does.")
    prior_frame: Literal["maze2d"] | Frame | None = setting(
        None,
        "A change of frame for stored data: `maze2d`, or matrices and an offset.",
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_action_range: tuple[Bound, Bound] | None = setting(
        None,
        "The [low, high] of stored actions, if not the environment's bounds.",
        used_if=_ON_STORED_DATA,
        reads_source=True,
    )
    prior_rewards: bool = setting(True, "False drops the data's rewards and terminals.")
    prior_actions: bool = setting(True, "False drops the data's actions.")
    prior_labels: LabelKind | tuple[LabelKind, ...] = setting(
        "none",
        "The data's labels from which the reward model learns; or a list, by source.",
        used_if=_IN_TRAINING,
        added_later=True,
    )
    prior_successes: tuple[int, ...] | None = setting(
        None,
        "The first source's episodes that end in success, counted from 0.",
        min_length=1,
        used_if=_IN_TRAINING,
        added_later=True,
    )
    prior_success_rewards: tuple[float, float] | None = setting(
        None,
        "The environment's rewards for [failure, success]. By default the task's own.",
        used_if=[
            _IN_TRAINING,
            Condition(lambda s: not s.reward_classifier, "with reward_classifier"),
            Condition(lambda s: s.has_labels, "without prior_labels or prior_successes"),
        ],
        added_later=True,
    )

    prior_first: float | None = setting(
        None,
        "Keeps this share of each source's episodes, from its start.",
        gt=0,
        le=1,
        added_later=True,
    )
    prior_top_return: float | None = setting(
        None, "Keeps this share of episodes, those with the highest return.", gt=0, le=1
    )
    prior_episodes: int | None = setting(None, "Keeps this many episodes, chosen at random.", ge=1)
    traj_frac: float = setting(
        1.0,
        "Keeps this share of episodes, chosen at random and rounded down.",
        gt=0,
        le=1,
        added_later=True,
    )
    prior_share: float = setting(1.0, "Keeps each transition with this probability.", gt=0, le=1)
    prior_region: Region | tuple[Box, ...] | None = setting(
        None, "Keeps transitions that start in a named region, or in one of a list of boxes."
    )
    prior_cut: tuple[float, float] = setting(
        (20.0, 10.0),
        "The x and y at which regions are cut.",
        used_if=Condition(
            lambda s: s.prior_region in ("right", "bottom", "no_corner"),
            "unless prior_region is right, bottom or no_corner",
        ),
    )
    prior_stripe_width: float = setting(
        5.0,
        "The width of `stripes` and `checkers`.",
        gt=0,
        used_if=Condition(
            lambda s: s.prior_region in ("stripes", "checkers"),
            "unless prior_region is stripes or checkers",
        ),
    )
    prior_direction: Literal["southwest", "northeast"] | None = setting(
        None, "Keeps transitions in which x + y falls (`southwest`) or rises (`northeast`)."
    )
    prior_columns: dict[str, str | None] | None = setting(
        None,
        "The columns of a table that hold its `episode`, `step`, `reward` and so on.",
        used_if=_ON_STORED_DATA,
        reads_source=True,
        added_later=True,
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

    method: str = setting(
        AUTO, "The algorithm, or an import path `module:method`. `auto` chooses one.", kind="code"
    )
    from_run: str | tuple[str, ...] | None = setting(
        None,
        "Earlier runs whose experience is added to `prior`. The last run's skills are reused.",
        kind="path",
        resumable=True,
    )
    continue_from: str | None = setting(
        None,
        "A run to go on from, with its networks and experience. `max_steps` includes its steps.",
        kind="path",
        resumable=True,
        added_later=True,
    )
    relative_actions: bool = setting(
        True,
        "Learns actions relative to the pose, where the data shows that they are target positions.",
        trained_in=True,
        added_later=True,
    )
    seed: int = setting(0, "Seeds networks, sampling, acting and resets.", ge=0, le=2**32 - 1)
    max_steps: int = setting(
        300_000,
        "Environment steps to train for.",
        ge=1,
        le=MAX_COUNT,
        resumable=True,
        from_head=True,
    )
    actors: int = setting(
        2,
        "The number of actor nodes. `single` always uses one.",
        ge=1,
        le=MAX_ACTORS,
        resumable=True,
        used_if=[_NOT_ON_A_ROBOT, _WITH_NODES],
        from_head=True,
    )
    envs_per_actor: int = setting(
        1,
        "Environments in each actor. Policy lag grows with it. `single` uses one.",
        ge=1,
        le=64,
        resumable=True,
        used_if=[_NOT_ON_A_ROBOT, _WITH_NODES],
        from_head=True,
    )
    labelers: Literal["nodes", "learner"] | None = setting(
        None, "Where labelers run. By default `nodes`, and `learner` under `single`."
    )
    replay_capacity: int = setting(
        1_000_000, "The capacity of the online replay buffer, in transitions.", ge=1, le=MAX_COUNT
    )
    chunk_length: int | None = setting(
        None,
        "Steps an actor sends at once. By default 128 / actors, from 4 to 64.",
        ge=1,
        le=1024,
        resumable=True,
        from_head=True,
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
        256,
        "`labelers=nodes`: steps the learner may run ahead of its labels.",
        ge=0,
        le=100_000,
        resumable=True,
        used_if=_WITH_LABELER_NODES,
    )
    device: Device = setting(
        "auto",
        "The learner's device. `auto` takes an accelerator if JAX finds one.",
        resumable=True,
        affects="nothing",
    )
    learner_devices: int = setting(
        1,
        "Devices on each learner host, among which a batch is divided.",
        ge=1,
        le=64,
        resumable=True,
        affects="nothing",
        from_head=True,
    )
    labeler_device: LabelerDevice = setting(
        "cpu",
        "`labelers=nodes`: the labelers' device.",
        resumable=True,
        affects="nothing",
        used_if=[_NOT_ON_A_ROBOT, _WITH_NODES, _WITH_LABELER_NODES],
    )
    threads: int | None = setting(
        None,
        "CPU threads for each node that trains. By default all cores.",
        ge=1,
        le=1024,
        resumable=True,
        affects="nothing",
    )
    matmul_precision: Literal["high", "highest"] | None = setting(
        None, "The precision of float32 matrix products on an accelerator. By default JAX's own."
    )
    eval_every: int = setting(
        10_000, "Environment steps between evaluations.", ge=1, resumable=True, affects="evaluation"
    )
    eval_at_start: bool = setting(
        False,
        "Also evaluates the untrained policy.",
        resumable=True,
        affects="evaluation",
        used_if=Condition(lambda s: s.eval_episodes, "with eval_episodes=0"),
    )
    eval_episodes: int = setting(
        10,
        "Episodes in an evaluation, or 0 for none.",
        ge=0,
        le=100_000,
        resumable=True,
        affects="evaluation",
        from_head=True,
    )
    log_every: int = setting(
        1_000,
        "Environment steps between the learner's metrics.",
        ge=1,
        resumable=True,
        affects="nothing",
        from_head=True,
    )
    checkpoint_every: int = setting(
        10_000,
        "Environment steps between checkpoints. For a robot, by default at most a minute's.",
        ge=1,
        resumable=True,
        affects="nothing",
    )
    keep_checkpoints: int = setting(
        2, "Checkpoints kept on disk.", ge=1, resumable=True, affects="nothing"
    )
    keep_best: bool = setting(
        True, "Also keeps the policy that evaluated best.", resumable=True, affects="nothing"
    )
    node_timeout: float = setting(
        300.0,
        "Seconds that a node or host may take to start.",
        ge=10,
        resumable=True,
        affects="nothing",
        from_head=True,
    )
    stall_timeout: float = setting(
        45.0,
        "Seconds of silence before a node that has started counts as hung.",
        ge=5,
        resumable=True,
        affects="nothing",
        from_head=True,
    )
    max_restarts: int = setting(
        3,
        "How often a node that dies may be restarted in one launch.",
        ge=0,
        resumable=True,
        affects="nothing",
        used_if=_WITH_NODES,
    )
    private_network: bool = setting(
        False,
        "Also cuts the nodes off from every network, for a simulator that opens ports.",
        resumable=True,
        affects="nothing",
        used_if=[_NOT_ON_A_ROBOT, _WITH_NODES],
    )
    tensorboard: bool = setting(
        False,
        "Also writes metrics to `tensorboard/` in the run folder.",
        resumable=True,
        affects="nothing",
    )
    wandb_project: str | None = setting(
        None,
        "Also logs to this Weights & Biases project.",
        kind="text",
        resumable=True,
        affects="nothing",
    )

    task_name: str | None = setting(
        None,
        "A name for the task. The report compares runs of one name on one chart.",
        kind="text",
        resumable=True,
        affects="nothing",
    )

    @property
    def earlier_runs(self) -> tuple[str, ...]:
        return _as_several(self.from_run)


class Choice(NamedTuple):
    """A method that `auto` may choose.

    Attributes:
      settings: Values for the method's keys. The user's own outrank them.
      reason: The end of "auto chose METHOD, since ...".
    """

    method: str
    settings: Mapping[str, Any]
    reason: str


class Asked(NamedTuple):
    """What a config was resolved from.

    Attributes:
      values: The content of a preset or a file.
      for_auto: The algorithms' keys that wait until `auto` has chosen a method.
    """

    values: Mapping[str, Any] = {}
    overrides: Mapping[str, Any] = {}
    for_auto: Mapping[str, Any] = {}


@dataclasses.dataclass(frozen=True)
class Config:
    """Every setting of a run.

    Attributes:
      agent: An instance of the method's own settings class.
      choice: Set if `auto` has chosen the method.
    """

    task: TaskSettings
    prior: PriorSettings
    run: RunSettings
    agent: Any
    choice: Choice | None = dataclasses.field(default=None, compare=False)
    asked: Asked = dataclasses.field(default=Asked(), compare=False, repr=False)

    @property
    def is_unchosen(self) -> bool:
        """Whether `auto` has yet to choose the method."""
        return self.run.method == AUTO

    @property
    def base_policy(self) -> str | None:
        """The frozen policy that the run corrects, also before `auto` has chosen."""
        return getattr(self.agent, "base_policy", self.asked.for_auto.get("base_policy"))

    @property
    def prior_names(self) -> tuple[str, ...]:
        return *self.prior.sources, *self.run.earlier_runs

    def flat(self) -> dict[str, Any]:
        """Returns the keys and values as users write them."""
        own: list[Any] = [self.task, self.prior, self.run, self.agent]
        groups = [*map(dataclasses.asdict, own), self.asked.for_auto]
        return {key: value for group in groups for key, value in group.items()}
