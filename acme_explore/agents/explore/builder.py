"""ExPLORe: SAC on online transitions and on prior transitions with optimistic rewards.

The prior data has no rewards. ExPLORe (Li, Zhang, Ghosh, Zhang and Levine, 2023) labels it with an
upper confidence bound on the reward, and then learns as RLPD does (Ball et al., 2023):

    UCB(s, a) = r(s, a) + coeff * mean((f(s, a) - f_frozen(s, a))^2)

The reward model r and the RND predictor f are trained on online transitions alone. The second term
is therefore large wherever the agent has not been, so the policy follows the prior data out to the
frontier of what it has visited. Once it has found a reward, r carries that to the prior data.

Each environment step gets one update, in this order:

1. Sample `utd_ratio` minibatches, each partly prior and partly online (`replay_sources`).
2. Label the prior transitions: r and the mask by `RewardModel.label`, the bonus by `Rnd.label`.
3. Take a critic step on each minibatch, towards y = UCB + gamma * mask * min Q(s', a'). Then take
   one step of the actor and the temperature (`Sac.update`, in `sac/learning.py`).
4. Fit r and the mask to online minibatches (`reward_model_loss`), and f to the newest online
   transition (`Rnd.update`).

The paper's baselines are other choices of the same parts. `config.py` lists them.
"""

import dataclasses
import math
from collections.abc import Callable, Sequence

import numpy as np

from acme_explore.agents.core.acting import ActorCore, RollInActorCore, StochasticActorCore
from acme_explore.agents.core.spec import (
    AgentSpec,
    Labeler,
    LoadsPretrained,
    PretrainStage,
    PriorSpec,
    ReplaySource,
    UpdateRule,
)
from acme_explore.agents.core.standardizing import Standardizing
from acme_explore.agents.explore.config import ExploreSettings, RelabelSettings
from acme_explore.agents.explore.known_labels import PartlyLabeledSampler, UnlabeledAsFailures
from acme_explore.agents.explore.learning import InverseModel, RewardModel, Rnd
from acme_explore.agents.explore.pretraining import Clone, Icvf, IntentSampler
from acme_explore.agents.sac.learning import Sac
from acme_explore.agents.sac.networks import make_encoder
from acme_explore.envs.task import KnownLabels, Task
from acme_explore.errors import InputError
from acme_explore.networks.encoder import Encoder
from acme_explore.networks.inverse_dynamics import InverseNetwork
from acme_explore.networks.optimizers import OptimizerChoice
from acme_explore.networks.policy import PixelPolicy, Policy
from acme_explore.networks.torsos import ImageTorso, VectorTorso
from acme_explore.replay.frame_buffer import FrameLayout
from acme_explore.replay.layouts import Layout, layout_of
from acme_explore.replay.samplers import (
    HighRewardSampler,
    LatestSampler,
    OncePerSkillSampler,
    TransitionSampler,
    UniformSampler,
)


def build(
    settings: ExploreSettings,
    task: Task,
    *,
    make_rule: Callable[..., UpdateRule] = Sac,
    make_labelers: Callable[..., "LabelerFactory"] | None = None,
) -> AgentSpec:
    """Returns ExPLORe, or the baseline that the settings describe.

    `custom.py` uses the last two arguments to put in a user's own parts.
    """
    layout = layout_of(task.spec)
    encoder = make_encoder(settings, layout) if isinstance(layout, FrameLayout) else None
    make_labelers = make_labelers or LabelerFactory
    labelers = make_labelers(settings, task, layout, encoder, settings.compute_dtype)
    online, prior = replay_sources(labelers)
    rule = make_rule(settings, layout, settings.prior_batch_size)
    agent_spec = AgentSpec(
        rule=Standardizing(rule, layout) if settings.standardize_observations else rule,
        acting=StochasticActorCore(layout.action_size, settings.start_training),
        start_training=settings.start_training,
        online=online,
        prior=prior,
        prior_spec=labelers.prior_spec,
    )
    if settings.bc_pretrain_rollin:
        agent_spec = _with_jump_start(agent_spec, settings, layout, encoder)
    return _with_icvf(agent_spec, settings, layout, encoder) if settings.use_icvf else agent_spec


def replay_sources(labelers: "LabelerFactory") -> tuple[ReplaySource, ReplaySource | None]:
    """Returns the online and the prior source. SUPE and SUNRISE learn from the same two."""
    settings, bonus = labelers.settings, labelers.bonus()
    online_sampler = labelers.sampler(settings.online_batch_size)
    online = ReplaySource(online_sampler, (bonus,) if settings.use_rnd_online else ())
    if not settings.prior_batch_size:
        return online, None

    # Each labeler sees the batch as those before it have left it.
    prior_labelers: list[Labeler] = []
    if settings.infer_actions:
        prior_labelers.append(labelers.inverse_model())
    if settings.offline_relabel_type != "gt":  # Only the oracle reads the data's own rewards.
        prior_labelers.append(labelers.reward_model())
    if settings.use_rnd_offline:
        prior_labelers.append(bonus)
    return online, ReplaySource(labelers.prior_sampler(), tuple(prior_labelers))


@dataclasses.dataclass(frozen=True)
class LabelerFactory:
    """Makes ExPLORe's labelers and samplers, from the settings and the task's known labels.

    Attributes:
      layout: The layout of the transitions that are labeled.
      encoder: The convolutions' architecture, if observations are images.
      skill_reward_weights: If a transition is a skill, the weight of each of its steps' rewards.
        The labelers then follow SUPE: they are updated once for each skill, and the reward model's
        minibatches are as large as the online part of SAC's.
    """

    settings: RelabelSettings
    task: Task
    layout: Layout
    encoder: Encoder | None = None
    compute_dtype: str = "float32"
    skill_reward_weights: Sequence[float] = ()
    optimizer: OptimizerChoice = None

    @property
    def known_labels(self) -> KnownLabels | None:
        """The task's, if there is a reward model of single steps with their stored actions."""
        settings = self.settings
        has_model = settings.prior_batch_size and settings.offline_relabel_type != "gt"
        suits = has_model and not (self.skill_reward_weights or settings.infer_actions)
        return self.task.known_labels if suits else None

    @property
    def prior_spec(self) -> PriorSpec:
        return PriorSpec(
            reads_actions=not self.settings.infer_actions,
            reads_known_labels=self.known_labels is not None,
        )

    @property
    def reward_start_step(self) -> int:
        """With known labels, the reward model has something to learn before any online success."""
        settings = self.settings
        return settings.start_training if self.known_labels else settings.first_labeler_step

    def sampler(self, batch_size: int) -> UniformSampler:
        return UniformSampler(self.layout, self.settings.utd_ratio, batch_size)

    def prior_sampler(self) -> TransitionSampler:
        sampler = self.sampler(self.settings.prior_batch_size)
        return PartlyLabeledSampler(sampler) if self.known_labels else sampler

    def reward_sampler(self) -> TransitionSampler:
        """Applies `best_rows`, without which a small batch rarely holds the first success."""
        settings, batch_size = self.settings, self.settings.batch_size
        if self.skill_reward_weights:
            batch_size = settings.online_batch_size or batch_size
        uniform = self.sampler(batch_size)
        sampler = HighRewardSampler(uniform, settings.best_rows) if settings.best_rows else uniform
        if not self.known_labels:
            return self._once_per_skill(sampler)
        labeled, failure = PartlyLabeledSampler(sampler), self.known_labels.failure_reward()
        return labeled if failure is None else UnlabeledAsFailures(labeled, failure)

    def bonus(self) -> Labeler:
        settings = self.settings
        return Rnd(
            layout=self.layout,
            encoder=self.encoder,
            hidden_dims=settings.hidden_dims,
            features=settings.rnd_features,
            coeff=settings.coeff,
            learning_rate=settings.bonus_learning_rate,
            optimizer=self.optimizer,
            start_step=settings.first_labeler_step,
            sampler=self._once_per_skill(LatestSampler(self.layout)),
        )

    def reward_model(self) -> Labeler:
        settings, steps = self.settings, len(self.skill_reward_weights) or 1
        return RewardModel(
            sampler=self.reward_sampler(),
            encoder=self.encoder,
            hidden_dims=settings.hidden_dims,
            learning_rate=settings.learning_rate,
            start_step=self.reward_start_step,
            reset_every=settings.reset_rm_every and math.ceil(settings.reset_rm_every / steps),
            optimizer=self.optimizer,
            compute_dtype=self.compute_dtype,
            fixed_reward=self._min_reward() if settings.offline_relabel_type == "min" else None,
        )

    def inverse_model(self) -> Labeler:
        settings, spec = self.settings, self.task.spec
        if self.encoder:
            torso: ImageTorso | VectorTorso = ImageTorso(self.encoder, 2)
        else:
            torso = VectorTorso(np.arange(spec.observation_size), 2)
        network = InverseNetwork(torso, settings.hidden_dims, spec.action_size)
        sampler = self.sampler(settings.batch_size)
        return InverseModel(network, sampler, settings.learning_rate, settings.start_training)

    def _min_reward(self) -> float:
        """Returns the lowest reward of a transition, after `reward_shift`."""
        task, stated = self.task, self.settings.min_reward
        lowest = task.min_reward if stated is None else stated
        if lowest is None:
            raise InputError(
                f"This method needs the lowest reward of {task.settings.env}, which does not state "
                "one. Add it, as in min_reward=0."
            )
        return sum(self.skill_reward_weights or [1.0]) * (lowest + task.settings.reward_shift)

    def _once_per_skill(self, sampler: TransitionSampler) -> TransitionSampler:
        return OncePerSkillSampler(sampler) if self.skill_reward_weights else sampler


def _with_jump_start(
    agent_spec: AgentSpec, settings: ExploreSettings, layout: Layout, encoder: Encoder | None
) -> AgentSpec:
    """Adds the baseline BC + JSRL, in which a clone of the prior data begins some episodes."""
    if isinstance(layout, FrameLayout):
        assert encoder
        policy: Policy = PixelPolicy(encoder, settings.hidden_dims, layout.action_size)
    else:
        policy = Policy(layout.observation_size, settings.hidden_dims, layout.action_size)
    clone = Clone(policy, settings.learning_rate)
    sampler = UniformSampler(layout, settings.utd_ratio, settings.batch_size)
    acting: ActorCore = RollInActorCore(
        clone.name, agent_spec.acting, settings.bc_pretrain_rollin, settings.discount
    )
    stage = PretrainStage(clone, sampler, settings.bc_pretrain_steps)
    return dataclasses.replace(agent_spec, acting=acting, stages=(stage,))


def _with_icvf(
    agent_spec: AgentSpec, settings: ExploreSettings, layout: Layout, encoder: Encoder | None
) -> AgentSpec:
    """Adds ICVF as the first stage, if any model can start from its convolutions."""
    if not encoder:
        raise InputError("use_icvf pre-trains convolutions, so it needs pixels=true.")
    models = *agent_spec.labelers, *(stage.model for stage in agent_spec.stages)
    names = tuple(model.name for model in models if isinstance(model, LoadsPretrained))
    if not names:
        return agent_spec
    arguments = encoder, settings.hidden_dims, settings.learning_rate
    stage = PretrainStage(
        Icvf(*arguments),
        IntentSampler(layout, settings.batch_size),
        settings.icvf_steps,
        needs_episodes=True,
        initialises=names,
        depends_on=[*arguments, settings.batch_size],
    )
    return dataclasses.replace(agent_spec, stages=(stage, *agent_spec.stages))
