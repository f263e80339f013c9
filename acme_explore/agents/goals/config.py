"""The settings of HER, MEGA and OMEGA, and their methods with and without prior data.

Names and defaults are those of MEGA's authors. In the names, `ag` is an achieved goal and `dg` a
desired goal, which is the task's.
"""

import dataclasses
import enum
import math
from collections.abc import Iterator
from typing import Any, Literal

from acme_explore.agents.core.method import Method, built_in
from acme_explore.config.settings import (
    MAX_COUNT,
    MAX_LAYERS,
    Condition,
    Declaration,
    check_layers,
    setting,
)
from acme_explore.errors import InputError

Strategy = Literal[
    "minkde",
    "minrnd",
    "minflow",
    "randkde",
    "randrnd",
    "randflow",
    "minq",
    "randq",
    "goaldisc",
    "entropygainscore",
]
_CANDIDATES, _MANY_CANDIDATES = 100, 500
_ONLINE = {"offline_ratio": 0, "prior_goal_share": 0}
_MEGA = {"ag_curiosity": "minkde"}
_FROM_PRIOR = {"offline_ratio": 0.5, "prior_goal_share": 0.5}

_WITH_TD3 = Condition(lambda s: s.alg == "td3", "with alg={s.alg}")
_WITH_NOISE = Condition(lambda s: s.alg in ("ddpg", "td3"), "with alg={s.alg}")
_WITH_SELECTION = Condition(lambda s: s.ag_curiosity, "where no goals are chosen")
_NEEDS_SELECTION = Condition(lambda s: s.ag_curiosity, "without ag_curiosity")  # Refused anywhere.
_WITH_CUTOFF = Condition(lambda s: s.ag_curiosity and s.has_cutoff, "without a cutoff")
_WITH_GOALDISC = Condition(lambda s: s.ag_curiosity == "goaldisc", "without ag_curiosity=goaldisc")


class GoalSource(enum.IntEnum):
    """Where HER takes a sampled transition's goal from."""

    REAL = 0  # The goal that was pursued.
    FUTURE = 1  # A goal that the same episode achieved at that step or later.
    ACTUAL = 2  # The task's goal in a random transition.
    ACHIEVED = 3  # The achieved goal of a random transition.
    BEHAVIOURAL = 4  # The pursued goal of a random transition.


# The sources whose relabel ratios each mode lists. The real goal's ratio is 1 unless it is listed.
_MODES = {
    "future": [GoalSource.FUTURE],
    "futureactual": [GoalSource.FUTURE, GoalSource.ACTUAL],
    "futureachieved": [GoalSource.FUTURE, GoalSource.ACHIEVED],
    "rfaa": list(GoalSource)[:4],
    "rfaab": list(GoalSource),
}


@dataclasses.dataclass(frozen=True)
class GoalSettings:
    """Goals"""

    modalities: tuple[str, ...] = setting(
        ("observation",), "The entries of the observation that are the state.", min_length=1
    )
    goal_modalities: tuple[str, ...] = setting(
        ("desired_goal",), "The entries that are the task's goal.", min_length=1
    )
    goal_radius: float | None = setting(
        None,
        "The distance within which a goal is reached. By default `compute_reward` decides.",
        gt=0,
    )

    alg: Literal["ddpg", "td3", "sac", "dqn"] = setting(
        "ddpg", "The off-policy algorithm. `dqn` takes discrete actions.", trained_in=True
    )
    layers: tuple[int, ...] = setting(
        (512, 512, 512),
        "Hidden layers of actor and critics.",
        min_length=1,
        max_length=MAX_LAYERS,
        synonym_of="hidden_dims",
    )
    activ: Literal["gelu", "relu", "tanh"] = setting(
        "gelu", "The hidden layers' activation.", trained_in=True
    )
    layer_norm: bool | None = setting(None, "Adds LayerNorm. By default on, except for `sac`.")
    normalizer: bool = setting(
        True, "Standardises states and goals by their running moments.", trained_in=True
    )
    gamma: float = setting(0.98, "The discount.", ge=0, le=1, synonym_of="discount")
    actor_lr: float = setting(1e-3, "Adam's learning rate for the actor.", gt=0)
    critic_lr: float = setting(
        1e-3, "Adam's learning rate for the critics and the learned reward.", gt=0
    )
    actor_weight_decay: float = setting(
        0.0, "AdamW's decay of the actor's weights.", ge=0, advanced=True
    )
    critic_weight_decay: float = setting(0.0, "AdamW's decay of the critics' weights.", ge=0)
    grad_value_clipping: float | None = setting(5.0, "Bounds each value of a gradient.", gt=0)
    action_l2_regularization: float = setting(
        0.1, "The weight of squared actions in the actor's loss.", ge=0
    )
    batch_size: int = setting(2000, "Transitions in a minibatch.", ge=1, le=65_536)
    warm_up: int = setting(
        2500, "Environment steps before the first update.", ge=0, synonym_of="start_training"
    )
    optimize_every: int = setting(1, "Environment steps for each update.", ge=1, le=10_000)
    target_network_update_frac: float = setting(
        0.05, "The targets' Polyak step.", gt=0, le=1, synonym_of="tau"
    )
    target_network_update_freq: int = setting(40, "Updates between Polyak steps.", ge=1, le=10**6)
    td3_noise: float = setting(
        0.1, "`td3`: the noise on the target's action.", ge=0, used_if=_WITH_TD3, advanced=True
    )
    td3_noise_clip: float = setting(
        0.3, "`td3`: the bound on the target's noise.", ge=0, used_if=_WITH_TD3, advanced=True
    )
    td3_delay: int = setting(
        2,
        "`td3`: the actor and the targets move this many times less often.",
        ge=1,
        le=1000,
        used_if=_WITH_TD3,
        advanced=True,
    )
    entropy_coef: float = setting(
        0.2,
        "`sac`: the fixed weight of the entropy.",
        ge=0,
        used_if=Condition(lambda s: s.alg == "sac", "with alg={s.alg}"),
    )

    initial_explore: int = setting(5000, "Environment steps of uniform actions.", ge=0)
    action_noise: float = setting(
        0.1, "`ddpg`, `td3`: the noise, where actions span -1 to 1.", ge=0, used_if=_WITH_NOISE
    )
    noise_type: Literal["gaussian", "ou"] = setting(
        "gaussian",
        "The action noise. `ou` is an Ornstein-Uhlenbeck process.",
        used_if=_WITH_NOISE,
        advanced=True,
    )
    varied_action_noise: bool = setting(
        False,
        "Scales each episode's noise by a random factor from 0 to 1.",
        used_if=_WITH_NOISE,
        advanced=True,
    )
    eexplore: float = setting(0.1, "The chance of a uniform action.", ge=0, le=1)
    go_eexplore: float = setting(
        0.1, "With goal selection, each step spent at the goal adds this to `eexplore`.", ge=0, le=1
    )
    go_reset_percent: float = setting(
        0.0,
        "Each step spent at the goal adds this to the chance of an early reset.",
        ge=0,
        le=1,
        used_if=_NEEDS_SELECTION,
        advanced=True,
    )

    her: str = setting("rfaab_1_4_3_1_1", "The relabel ratios of the sources of hindsight goals.")
    future_warm_up: int = setting(
        25_000, "Environment steps in which HER uses only future goals.", ge=0, le=MAX_COUNT
    )
    first_visit_succ: bool = setting(False, "Reaching a goal ends the return, not the episode.")
    sparse_reward_shaping: float = setting(
        0.0, "The weight of progress towards the goal.", ge=0, advanced=True
    )
    reward_module: Literal["env", "intrinsic"] = setting("env", "`intrinsic` learns the reward.")
    prioritized_mode: Literal["uniform", "mep"] = setting(
        "uniform", "`mep` samples rare episodes more often."
    )
    epoch_len: int = setting(
        5000,
        "`mep`: environment steps between fits.",
        ge=1,
        used_if=Condition(lambda s: s.prioritized_mode == "mep", "without prioritized_mode=mep"),
        advanced=True,
    )

    ag_curiosity: Strategy | None = setting(None, "How goals are chosen.")
    num_sampled_ags: int | None = setting(
        None,
        "Goal candidates. By default 100; 500 for `goaldisc` and `entropygainscore`.",
        ge=2,
        le=5000,
        used_if=_WITH_SELECTION,
    )
    alpha: float = setting(
        -1.0,
        "`randkde`, `randrnd`, `randflow`: the power of the density.",
        used_if=Condition(
            lambda s: s.ag_curiosity in ("randkde", "randrnd", "randflow"),
            "unless ag_curiosity is randkde, randrnd or randflow",
        ),
    )
    kde_kernel: Literal["gaussian", "exponential"] = setting(
        "gaussian", "The KDE's kernel.", advanced=True
    )
    bandwidth: float = setting(
        0.1, "The kernel's width, in standard deviations of the goals.", gt=0
    )
    kde_samples: int = setting(
        10_000, "The number of goals that the KDE is fitted to.", ge=2, le=100_000
    )
    no_cutoff: bool = setting(False, "Allows goals of any Q-value.", used_if=_WITH_SELECTION)
    initial_cutoff: float = setting(
        -3.0, "The lowest Q-value of a chosen goal, at first.", le=0, used_if=_WITH_CUTOFF
    )
    cutoff_success_threshold: tuple[float, float] = setting(
        (0.3, 0.7),
        "The rates of reaching goals at which the cutoff rises, and falls.",
        used_if=_WITH_CUTOFF,
    )
    transition_to_dg: bool = setting(
        False,
        "OMEGA: moves to the task's goals as achieved goals cover them.",
        used_if=_NEEDS_SELECTION,
    )
    curiosity_beta: float = setting(
        -3.0,
        "OMEGA: a lower beta moves to the task's goals sooner.",
        used_if=Condition(lambda s: s.transition_to_dg, "without transition_to_dg"),
    )
    keep_dg_percent: float = setting(
        0.0,
        "The chance of keeping the task's goal.",
        ge=0,
        le=1,
        used_if=_NEEDS_SELECTION,
        advanced=True,
    )
    dg_score_multiplier: float = setting(
        1.0,
        "Favours candidates near the task's goals.",
        ge=1,
        used_if=_NEEDS_SELECTION,
        advanced=True,
    )
    overshoot_goal_percent: float = setting(
        0.0,
        "The chance of choosing a goal beyond one that is reached.",
        ge=0,
        le=1,
        used_if=_NEEDS_SELECTION,
        advanced=True,
    )
    direct_overshoots: bool = setting(
        False,
        "Overshoots only in the direction of the last step.",
        used_if=Condition(lambda s: s.overshoot_goal_percent, "without overshoot_goal_percent"),
        advanced=True,
    )
    succ_oe: int = setting(
        250,
        "`goaldisc`: policy updates for each update of the success classifier.",
        ge=1,
        le=100_000,
        used_if=_WITH_GOALDISC,
        advanced=True,
    )
    succ_bs: int = setting(
        100,
        "`goaldisc`: episodes in the classifier's batch.",
        ge=1,
        le=65_536,
        used_if=_WITH_GOALDISC,
        advanced=True,
    )
    succ_hl: int = setting(
        200,
        "`goaldisc`: the number of recent episodes that the classifier trains on.",
        ge=2,
        le=65_536,
        used_if=_WITH_GOALDISC,
        advanced=True,
    )
    save_embeddings: bool = setting(
        True, "Saves achieved and pursued goals at each evaluation.", affects="nothing"
    )

    offline_ratio: float = setting(
        0.0, "The share of each minibatch that is prior data.", ge=0, le=1
    )
    prior_goal_share: float = setting(
        0.0, "The share of candidates from prior data.", ge=0, le=1, used_if=_NEEDS_SELECTION
    )

    @property
    def prior_batch_size(self) -> int:
        return round(self.batch_size * self.offline_ratio)

    @property
    def candidate_count(self) -> int:
        needs_many = self.ag_curiosity in ("goaldisc", "entropygainscore")
        return self.num_sampled_ags or (_MANY_CANDIDATES if needs_many else _CANDIDATES)

    @property
    def has_cutoff(self) -> bool:
        return self.ag_curiosity not in (None, "goaldisc") and not self.no_cutoff

    @property
    def density(self) -> str | None:
        """The density model that the strategy reads: `kde`, `rnd`, `flow` or None."""
        if self.ag_curiosity == "entropygainscore":
            return "kde"
        endings = (name for name in ("kde", "rnd", "flow") if str(self.ag_curiosity).endswith(name))
        return next(endings, None)

    def __post_init__(self) -> None:
        check_layers("layers", self.layers)
        relabel_probabilities(self.her)
        for refusal in self._refusals():
            raise InputError(refusal)

    def _refusals(self) -> Iterator[str]:
        low, high = self.cutoff_success_threshold
        if not 0 <= low < high <= 1:
            yield "cutoff_success_threshold must be [low, high], with 0 <= low < high <= 1."
        if self.succ_bs >= self.succ_hl:
            yield f"succ_bs={self.succ_bs} must be below succ_hl={self.succ_hl}. Change one."
        if self.offline_ratio and not self.prior_batch_size:
            yield f"offline_ratio={self.offline_ratio} of a batch is no transition. Raise it."
        if self.prior_goal_share and not self.prior_batch_size:
            yield (
                "prior_goal_share adds goals whose value the critic never learns, since "
                "offline_ratio is 0. Raise that, or set prior_goal_share=0."
            )
        for key in "noise_type", "varied_action_noise":
            if self._is_set(key) and self.alg in ("sac", "dqn"):
                yield f"alg={self.alg} adds no action noise, so {key} does nothing. Remove it."
        for field in () if self.ag_curiosity else dataclasses.fields(self):
            if Declaration.of(field).used_if is _NEEDS_SELECTION and self._is_set(
                key := field.name
            ):
                yield f"{key} is about self-chosen goals, and there are none. Use method=mega."

    def _is_set(self, key: str) -> bool:
        return getattr(self, key) != getattr(GoalSettings, key)


def relabel_probabilities(her: str) -> tuple[float, ...]:
    """Returns the probability of each `GoalSource`, from the relabel ratios in `her`."""
    mode, *words = her.split("_")
    try:
        listed = dict(zip(_MODES[mode], map(float, words), strict=True))
        ratios = {GoalSource.REAL: 1.0} | listed
        if not (min(ratios.values()) >= 0 and 0 < (total := sum(ratios.values())) < math.inf):
            raise ValueError
    except (KeyError, ValueError) as error:
        raise InputError(
            f"her={her} is not valid. Write future_F, futureactual_F_A, futureachieved_F_C, "
            "rfaa_R_F_A_C or rfaab_R_F_A_C_B, with ratios for the letters: real, future, actual, "
            "achieved and behavioural goals. future_0 relabels nothing."
        ) from error
    return tuple(ratios.get(source, 0.0) / total for source in GoalSource)


def _method(fixed: dict[str, Any], **options: Any) -> Method:
    task = {"show_goal": True, "success_at": "last"}
    build = _build_with_selection if "ag_curiosity" in options else built_in("goals")
    return Method(GoalSettings, build, fixed, task | options)


def _build_with_selection(settings: GoalSettings, task: Any) -> Any:
    if not settings.ag_curiosity:
        raise InputError("This method chooses its goals, so it needs ag_curiosity. Or use her.")
    return built_in("goals")(settings, task)


METHODS = {
    "her": _method({"ag_curiosity": None, **_ONLINE}),
    "mega": _method({"transition_to_dg": False, **_ONLINE}, **_MEGA),
    "omega": _method({"transition_to_dg": True, **_ONLINE}, **_MEGA),
    "her_prior": _method({"ag_curiosity": None}, offline_ratio=0.5),
    "mega_prior": _method({"transition_to_dg": False}, **_MEGA, **_FROM_PRIOR),
    "omega_prior": _method({"transition_to_dg": True}, **_MEGA, **_FROM_PRIOR),
}
