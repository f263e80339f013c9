"""The imitation methods' maths, parts, options and refusals."""

import dataclasses
import functools
import json

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from helpers import IMITATE, same_bits
from pytest import approx
from workbench import Workbench, experiment_of

from acme_explore.agents.explore.learning import InverseModel
from acme_explore.agents.imitation import config, losses
from acme_explore.agents.imitation.demonstrations import Demonstrations
from acme_explore.agents.imitation.gail import Returns
from acme_explore.agents.imitation.learning import remaining_share
from acme_explore.agents.imitation.networks import Scales
from acme_explore.config.settings import TaskSettings
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.networks import numpy_episode, numpy_policy
from acme_explore.networks.inverse_dynamics import InverseNetwork, action_errors
from acme_explore.networks.moments import RunningMeanStd
from acme_explore.networks.torsos import RecurrentState, VectorTorso
from acme_explore.replay.batch import Batch
from acme_explore.replay.extras import RolloutInfo
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor, VectorEnvLoop

close = functools.partial(approx, abs=1e-5)
array, KEY = functools.partial(np.array, dtype=np.float32), jax.random.key(0)


def test_action_losses():
    logits, labels = array([[2, 0, -1]] * 2), np.eye(3)[[0, 2]]
    errors = action_errors(outputs=logits, action=labels, is_discrete=True)
    assert errors.tolist() == close([0.169846, 3.169846])
    assert (
        action_errors(outputs=array([0.5, -0.5]), action=array([1, 0]), is_discrete=False) == 0.25
    )


def test_the_discriminators_loss_rewards_and_penalty():
    loss = losses.discriminator_loss(expert_logit=array([2, 0]), agent_logit=array([-1, 1]))
    assert loss == close(1.223299)
    f = array([2, 0, -2])
    assert losses.imitation_reward(f, "airl").tolist() == [2, 0, -2]
    assert losses.imitation_reward(f, "gail").tolist() == close([-0.126928, -0.693147, -2.126928])
    assert losses.imitation_reward(-f, "gaifo").tolist() == close([0.126928, 0.693147, 2.126928])
    extremes = [losses.imitation_reward(array([100, -100]), kind) for kind in ("gail", "gaifo")]
    assert np.concatenate(extremes) == close([0, -100, 100, 0])
    penalty = losses.gradient_penalty(lambda x: x @ array([3, 4, 12]), np.ones((2, 3)))
    assert 10 * penalty == approx(1440)


def test_spectral_norm_leaves_a_largest_singular_value_of_one():
    params = {"w": jnp.array([[3.0, 1, 0], [0, -5, 2]]), "b": jnp.ones(3)}
    result = losses.spectrally_normalized(params)
    assert np.linalg.norm(result["w"], 2) == close(1) and result["b"].tolist() == [1, 1, 1]


@pytest.mark.parametrize(
    ("ends", "is_void", "expected"),
    [
        (False, False, [2.477986, 1.682069, 1.898]),
        (True, False, [0.5198, -0.4, 1.898]),
        (True, True, [0.896, 0, 1.898]),
    ],
)
def test_advantages(ends, is_void, expected):
    found = losses.advantages(
        reward=array([1, 0, 2]),
        value=array([0.5, 0.4, 0.3]),
        next_value=array([0.4, 0.3, 0.2]),
        ends_episode=np.array([False, ends, False]),
        is_followed=np.array([True, not ends, False]),
        is_void=np.array([False, is_void, False]),
        gamma=0.99,
        gae_lambda=0.95,
    )
    assert found.tolist() == close(expected)


def test_ppo_clips_ratios_and_values_only_against_itself():
    found = losses.clipped_losses(
        log_ratio=np.log(array([2, 2])),
        advantage=array([1, -1]),
        value=array([1, 1]),
        old_value=array([0, 0]),
        target=array([1, 0]),
        clip=0.2,
    )
    assert found == {"actor_loss": close((2 - 1.2) / 2), "value_loss": close((0.64 + 1) / 4)}


def test_returns_count_each_reward_once_and_follow_episodes_across_rounds():
    def rollout_info(episodes, starts, ends):
        return RolloutInfo(np.array(episodes), np.array(starts, bool), np.array(ends, bool), None)

    first = rollout_info([7, 7, 8, 9], [1, 0, 1, 1], [0, 0, 1, 0])
    returns = Returns.of_none(2).updated(array([1, 1, 4, 2]), first, 0.5)
    assert returns.moments.mean == approx(np.mean([1, 1.5, 4, 2]), abs=1e-3)
    returns = returns.updated(array([0, 3, 0]), rollout_info([9, 5, 7], [1] * 3, [0, 1, 0]), 0.5)
    assert (returns.episodes.tolist(), returns.sums.tolist()) == ([9, 7], [1, 0.75])


def test_bcos_rounds_and_decay():
    sizes = {"bco_alpha": 3, "bco_alpha_size": 1000, "bco_expl_steps": 500, "num_processes": 4}
    experiment = experiment_of(IMITATE, method="bco", **sizes)
    rounds, max_steps = experiment.agent_spec.schedule, experiment.config.run.max_steps
    assert (rounds.steps, max_steps - 500, rounds.count_within(max_steps)) == (250, 3000, 4)
    assert [range(*rounds.rollout_at(row)[:2]) for row in (499, 500)] == [
        range(500),
        range(500, 1500),
    ]
    assert [remaining_share(step, 50 * 4) for step in (50, 201)] == [0.75, 0]


def collected(parts, steps, version=0):
    """Returns the chunks of a round, as an actor of several environments makes them."""
    chunks, numbers = [], iter(range(1000 * version, 10**9))
    adders = [
        ChunkAdder(steps, chunks.append) for _ in range(parts.agent_spec.schedule.environments)
    ]
    acting, make = parts.agent_spec.acting, parts.experiment.task.make_environment
    rollouts = [GenericActor(make(), acting, lambda: None, adder) for adder in adders]
    for rollout, adder in zip(rollouts, adders, strict=True):
        rollout.weights, adder.version = {"policy": parts.policy}, version

    def begin(lane):
        adders[lane].episode = next(numbers)
        return adders[lane].episode

    lanes = VectorEnvLoop(rollouts, acting, begin)
    for _ in range(steps):
        lanes.step()
    for adder in adders:
        adder.flush()
    return chunks


def test_pairs_never_cross_a_reset_or_an_environment_and_stale_rows_are_dropped():
    parts = Workbench(IMITATE, method="gaifo", env="toys:Cue", num_steps=5, num_processes=2)
    parts.replay.add(collected(parts, 5))
    rows, rollout_info = (
        parts.experiment.layout.unpack(np.array(parts.replay.buffer.array)),
        parts.replay.rollout_info,
    )
    assert rows.observation[:, 0].tolist() == [0, 1, 2, 0, 1, 2, 0, 1, 0, 1]
    assert (rows.next_observation[:, 0] == rows.observation[:, 0] + 1).all()
    assert (rollout_info.ends_episode == (rows.next_observation[:, 0] == 3)).all()
    assert (rollout_info.starts_chunk == (rows.observation[:, 0] == 0)).all()
    for version, expected in (9, 10), (10, 20):
        parts.replay.add(collected(parts, 7, version))
        assert parts.replay.env_steps == expected


@pytest.mark.parametrize(
    "own",
    [
        {"env": "toys:Reach", "use_goal": True, "fuse_states": ["achieved_goal"]},
        {"env": "toys:Reach", "method": "bc", "stochastic_policy": True, "bc_state_norm": True},
        {"env": "toys:Cue", "recurrent_policy": True, "fuse_states": ["clock"]},
        {"env": "toys:Studio", "pixels": True, "encoder_channels": [4], "policy_hidden_depth": 0},
    ],
    ids=str,
)
def test_actors_compute_the_learners_policy(own):
    is_continuous, rng = "Cue" not in own["env"], np.random.default_rng(0)
    experiment = experiment_of(IMITATE, **own)
    rule, spec = experiment.agent_spec.rule, experiment.task.spec
    actor = getattr(rule, "_cloning", rule)._actor
    params = jax.tree.map(
        lambda p: p + 0.1 * rng.standard_normal(p.shape), jax.jit(actor.init)(KEY)
    )
    with experiment.task.make_environment() as environment:
        first = environment.reset().observation
        seen = np.array([first, environment.step(np.ones(spec.action_size)).observation])
    moments = RunningMeanStd(1, *array([[0.5], [0.04]]).repeat(spec.observation_size, 1))
    scales = Scales(() if spec.pixels else moments, None)
    x = scales.standardised(Batch(seen, *[None] * 3, seen)).observation[None]
    recurrent_state = RecurrentState(np.array([[True, False]]), np.zeros((1, 2, 16)))
    expected = actor(params, actor.body(params["body"], x, recurrent_state=recurrent_state))
    weights = actor.inference_params(params, scales, 3.0)
    if is_continuous:
        mean, log_std = np.split(numpy_policy.outputs(weights, seen), 2, axis=-1)
        assert mean == approx(3 * np.array(expected.mean[0]), abs=1e-4)
        assert np.allclose((log_std - np.log(3)).clip(max=2), expected.log_std, atol=1e-4)
    else:
        memory = numpy_episode.Memory(weights)
        assert np.allclose([memory.outputs(weights, o) for o in seen], expected.logits, atol=1e-5)


def test_the_inverse_model_labels_a_pair_with_the_action_between():
    rng = np.random.default_rng(0)
    now, action = array(rng.uniform(-1, 1, (2, 300, 32, 1)))
    model = InverseModel(InverseNetwork(VectorTorso(np.arange(1), 2), [32], 1), None, 1e-2, 0)
    state, _ = model.update(model.init(KEY), Batch(now, action, None, None, now + action), KEY)
    pair = Batch(array([[0]]), np.nan, None, None, array([[0.5]]))
    assert model.label(model.weights(state), pair).action.item() == approx(0.5, abs=0.03)


def test_demonstrations_are_cut_split_and_never_hold_unread_actions():
    parts = Workbench(IMITATE, method="gaifo", env="toys:Cue", traj_frac=0.295)
    data = Demonstrations(parts.inputs.prior, parts.experiment.task.spec, 0.25)
    assert parts.prior.shards[0].episodes == 29 and len(data.validation) == 21
    assert sorted([*data.shuffled(KEY).tolist(), *data.validation]) == list(range(87))
    rows = data.at(np.arange(87))
    assert np.isnan(rows.action).all() and np.isnan(rows.reward).all()
    runs, recurrent_state, counts = data.sequences(np.array([4, 86, 0, 0, 0, 0, 0, 0]), 4, 1)
    assert runs.tolist() == [[3, 4, 5, 6], [84, 85, 86, 0]]
    assert recurrent_state.restarts.tolist() == [[True, False, False, True]] * 2
    assert (counts == np.isin(runs, data.training)).all()


@pytest.mark.parametrize(("size", "ratio", "rows"), [(128, 0, 128), (10, 0.5, 19), (1, 0.9, 1)])
def test_the_fewest_rows_leave_one_batch(size, ratio, rows):
    assert config.DemonstrationSettings(size, ratio).min_rows == rows


def test_each_epoch_of_the_discriminator_draws_from_the_whole_round():
    parts = Workbench(IMITATE)
    data = Demonstrations(parts.inputs.prior, parts.experiment.task.spec, 0)
    epoch = functools.partial(parts.agent_spec.rule._rewards._epoch, data, 128)
    first, second = (epoch(jax.random.key(seed))[1] for seed in range(2))
    assert sorted(first.ravel().tolist()) == list(range(128)) and not same_bits(first, second)


def grid(name="MiniGrid-Empty-5x5-v0", **own):
    return load_task(TaskSettings(name, **own)).make_environment()


def test_minigrids_encodings():
    compass = grid(gw_mode="img", gw_card_dirs=True)
    seen = compass.reset().observation.reshape(5, 5, 4)
    assert seen.sum(axis=(0, 1)).tolist() == [7, 16, 1, 1] and seen[1, 1, 3] == seen[3, 3, 2] == 1
    ways = []
    while not compass.success:
        ways.append(compass.raw.scripted_action())
        seen = compass.step(np.eye(4)[ways[-1]]).observation.reshape(5, 5, 4)
        assert len(ways) > 1 or seen[2, 1, 3] == 1
    assert ways == [0, 0, 1, 1]
    flat = grid(gw_goal_info=True)
    seen = flat.reset().observation
    assert (seen.shape, seen[-1], flat.spec.action_size) == ((148,), close(2.828427), 7)
    assert seen[:-1].max() == 8


def test_the_distance_is_to_each_episodes_own_goal():
    environment = grid("MiniGrid-FourRooms-v0", gw_goal_info=True)
    world = environment.raw.unwrapped
    for seed in range(3):
        environment.seed_next_reset(seed)
        distance = environment.reset().observation[-1]
        (goal,) = (cell.cur_pos for cell in world.grid.grid if cell and cell.type == "goal")
        assert distance == close(np.linalg.norm(np.subtract(goal, world.agent_pos)))


REACH, CUE = {"env": "toys:Reach"}, {"env": "toys:Cue"}
BC, BCO, SAC = ({"method": name} for name in ("bc", "bco", "gail_sac"))
# Another value, and the settings under which it counts.
OPTIONS = {
    "policy_ob_key": ("desired_goal", REACH),
    "use_goal": (True, REACH),
    "fuse_states": (["clock"], CUE),
    "recurrent_policy": (True, BC),
    "encoder_channels": ([3], BC | {"env": "toys:Studio", "pixels": True, "encoder_channels": [2]}),
    "policy_hidden_dim": (5, BC),
    "policy_hidden_depth": (0, BC),
    "lr": (0.5, BC),
    "eps": (0.5, BC),
    "max_grad_norm": (3, BC),
    "linear_lr_decay": (True, BC, BCO, {}),
    "traj_batch_size": (8, BC, {}),
    "traj_val_ratio": (0.5, BC, {}, SAC),
    "il_in_action_norm": (True, BC, {}),
    "il_out_action_norm": (True, BC, {}),
    "bc_state_norm": (True, BC),
    "bc_noise": (0.1, BC),
    "stochastic_policy": (True, BC),
    "bc_num_mini_batches": (3, BC),
    "num_processes": (8, {}),
    "bco_expl_steps": (40, BCO),
    "bco_alpha_size": (40, BCO),
    "bco_inv_lr": (0.5, BCO),
    "bco_inv_epochs": (3, BCO),
    "bco_inv_batch_size": (5, BCO),
    "bco_inv_eval_holdout": (0.5, BCO),
    "bc_pre_num_epochs": (3, BCO),
    "bco_oracle_actions": (True, BCO),
    **dict.fromkeys(("num_steps", "num_epochs", "num_mini_batch", "n_gail_epochs"), (2, {})),
    **dict.fromkeys(("gamma", "gae_lambda", "clip_param", "value_loss_coef"), (0.3, {})),
    **dict.fromkeys(("entropy_coef", "disc_lr", "disc_grad_pen"), (0.3, {})),
    **dict.fromkeys(("use_proper_time_limits", "use_spectral_norm", "freeze_reward"), (True, {})),
    **dict.fromkeys(("gail_max_agent_batch_size", "gail_reward_norm"), (True, {})),
    **dict.fromkeys(("normalize_env", "action_input"), (False, {})),
    **dict.fromkeys(("value_net", "disc_net"), ("toys:linear", {})),
    "cost_take_dim": (1, REACH),
    "gail_disc_hidden_dim": (5, {}),
    "gail_state_norm": (False, {}, SAC),
    "reward_type": ("gail", {}),
    "disc_use_goal": (True, REACH),
    "off_policy_count": (5, SAC),
}


def test_every_option_is_tested():
    groups = config.BcSettings, config.BcoSettings, config.GailSettings
    keys = {field.name for group in groups for field in dataclasses.fields(group)}
    assert keys - OPTIONS.keys() == {"bco_alpha", "bco_expl_load", "bco_inv_load", "disc_pairs"}


@functools.cache
def fingerprint(own):
    return Workbench(IMITATE, **json.loads(own)).fingerprint()


@pytest.mark.slow
@pytest.mark.parametrize("key", OPTIONS)
def test_no_option_is_ignored(key):
    value, *cases = OPTIONS[key]
    for under in cases:
        assert fingerprint(json.dumps(under)) != fingerprint(json.dumps(under | {key: value}))


GRID = {"env": "MiniGrid-DoorKey-5x5-v0", "gw_mode": "img"}


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"use_goal": True}, "plain array observations"),
        (CUE | {"use_goal": True}, "no observation 'desired_goal'"),
        (CUE | {"il_in_action_norm": True}, "is for continuous actions"),
        (CUE | SAC, "must be continuous"),
        ({"env": "toys:Studio", "pixels": True, "recurrent_policy": True}, "are for vectors"),
        ({"method": "gaifo", "il_out_action_norm": True}, "never reads"),
        ({"method": "gaifo", "action_input": True}, "contradicts method=gaifo"),
        ({"cost_take_dim": 2}, "more than the 1 features"),
        ({"disc_net": "toys:walk_right"}, "must map"),
        ({"num_mini_batch": 5, "recurrent_policy": True}, "round's environments"),
        ({"max_steps": 100}, "before the first update"),
        ({"chunk_length": 4}, "whole rollouts"),
        (SAC | {"labelers": "nodes"}, "labelers=learner"),
        (BCO | {"bco_alpha": 1, "max_steps": 5}, "contradicts the 300 steps"),
        (BCO | {"num_processes": 200}, "a step in each round"),
        ({"gw_card_dirs": True}, "for MiniGrid"),
        (GRID, "gw_card_dirs=true"),
        (GRID | {"gw_card_dirs": True}, "holds other things"),
    ],
)
def test_what_makes_no_sense_is_refused_with_the_reason(own, message):
    with pytest.raises(InputError, match=message):
        experiment_of(IMITATE, **own).agent_spec  # noqa: B018
