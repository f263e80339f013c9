"""The goal methods' formulas, against worked numbers."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import scipy.stats
from pytest import approx

from acme_explore.agents.goals import kde, selection
from acme_explore.agents.goals.acting import random_action_chance
from acme_explore.agents.goals.algorithms import ALGORITHMS, Networks
from acme_explore.agents.goals.config import GoalSettings, source_shares
from acme_explore.agents.goals.cutoff import Cutoff, cutoff_floor
from acme_explore.agents.goals.her import future_offsets, shaping
from acme_explore.agents.goals.learned_reward import nearness_loss
from acme_explore.agents.goals.learning import GoalLearner, clipped_target, target_range
from acme_explore.agents.goals.mep import MepPriorities, episode_probabilities
from acme_explore.agents.goals.moments import Moments
from acme_explore.agents.goals.observer import task_goal_share
from acme_explore.networks.numpy_mlp import forward
from acme_explore.networks.numpy_policy import normalized
from acme_explore.replay.batch import Batch

GAUSSIAN = kde.Kernel("gaussian", 0.1)
RNG = np.random.default_rng


def close(expected):
    return approx(expected, abs=1e-5)


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize(
    ("her", "shares"),
    [
        ("rfaab_1_4_3_1_1", (0.1, 0.4, 0.3, 0.1, 0.1)),
        ("futureactual_2_2", (0.2, 0.4, 0.4, 0, 0)),
        ("future_4", (0.2, 0.8, 0, 0, 0)),
        ("futureachieved_1_2", (0.25, 0.25, 0, 0.5, 0)),
        ("rfaa_0_1_1_2", (0, 0.25, 0.25, 0.5, 0)),
    ],
)
def test_odds(her, shares):
    assert source_shares(her) == close(shares)


def test_future_offsets_give_the_ends_half_weight():
    offsets = future_offsets(2.0, (np.arange(1000) + 0.5) / 1000)
    assert np.bincount(offsets).tolist() == [250, 500, 250]


def test_targets_and_shaping():
    target = clipped_target(
        reward=np.array([-1.0, -1, 0, 0]),
        mask=np.array([1.0, 1, 1, 0]),
        next_value=np.array([-10.0, -60, -10, -10]),
        gamma=0.98,
        bounds=target_range(GoalSettings(), 50),
    )
    assert target.tolist() == close([-10.8, -50, -9.8, 0])
    assert target_range(GoalSettings(gamma=1), 50) == (-55, 0)
    for unclipped in {"alg": "sac"}, {"sparse_reward_shaping": 0.1}:
        assert target_range(GoalSettings(**unclipped), 50) == (-np.inf, np.inf)
    progress = shaping(before=np.array([3.0, 4]), after=np.array([0.0, 4]), goal=0, gamma=0.98)
    assert -1 + 0.1 * progress == close(-0.892)


def test_a_kde_and_its_scores():
    fitted = kde.fit(column(0, 0, 0, 1))
    assert (*fitted["mean"], *fitted["scale"]) == close((0.25, 0.433113))
    log_density = GAUSSIAN.log_density(fitted, column(0, 1, 0.9))
    assert log_density == close([1.095964, -0.002648, -2.668083])
    scores = selection.density_scores(log_density, -1, np.ones(3, bool))
    assert scores == close([-0.021221, -0.063664, -0.915115])


def chosen(monkeypatch, strategy, goals, values, seed=0, menu=(), policy=(), **settings):
    """Returns the choice among one-valued goals, under the KDE of (0, 0, 0, 1)."""
    value_of = dict(zip(goals, values, strict=True))
    monkeypatch.setattr(
        selection, "goal_values", lambda p, s, g: np.array([value_of.get(x, -2) for x in g[:, 0]])
    )
    usual = {"candidates": column(*goals), "kde": kde.fit(column(0, 0, 0, 1))}
    policy = {"menu": usual | {"cutoff": -3, "task_goal_share": 0, **dict(menu)}, **dict(policy)}
    settings = GoalSettings(ag_curiosity=strategy, num_sampled_ags=len(goals), **settings)
    goal, _ = selection.GoalSelector(settings).first_goal(
        policy, np.zeros(1), np.array([9.0]), RNG(seed)
    )
    return "the task's" if goal is None else goal[0]


def test_mega_takes_the_rarest_goal_that_is_within_reach(monkeypatch):
    for values, goal in ((-1, -2, -2), 0.9), ((-1, -2, -5), 1), ((-4, -6, -5), 0):
        assert chosen(monkeypatch, "minkde", (0, 1, 0.9), values) == goal
    assert chosen(monkeypatch, "minkde", (0, 1, 0.9), (-1, -2, -5), no_cutoff=True) == 0.9
    one_far = {"kde": kde.fit(column(*[0] * 99, 5))}
    assert chosen(monkeypatch, "minkde", (0, 5), (-1, -2), menu=one_far) == 5
    assert chosen(monkeypatch, "minkde", (0, 5), (-1, -4), menu=one_far) == 0
    for seed in range(4):  # The rejected one would take all of a softmax over the three.
        assert chosen(monkeypatch, "minkde", (0, 0.9, 1e3), (-1, -1, -9), seed) == 0.9


def test_a_constant_value_gives_no_nan():
    fitted = kde.fit(np.array([[0, 7], [1, 7], [3, 7]], np.float32))
    assert np.isfinite(GAUSSIAN.log_density(fitted, np.array([[0, 7], [9, 8]], np.float32))).all()


def linear(weight, bias=0.0):
    return {"layer_0": {"w": np.array(weight, float), "b": np.array([bias]).ravel()}}


FLOW = {"mean": 0, "scale": 1, "couplings": {str(i): linear([[0, 0]], [0, 0]) for i in range(6)}}
DENSITIES = {"rnd": {"predictor": linear([[1]]), "frozen": linear([[0]])}, "flow": FLOW}


@pytest.mark.parametrize(
    ("name", "goals", "share"),
    [("kde", (0, 1), 0.75), ("rnd", (0, 1), 0.731), ("flow", (0, 1), 0.622), ("q", (0, 1), 2 / 3)],
)
def test_min_strategies_take_the_best_and_rand_strategies_draw(monkeypatch, name, goals, share):
    def choices(strategy, count, **settings):
        arguments = {"policy": DENSITIES, "no_cutoff": True, **settings}
        return [
            chosen(monkeypatch, strategy, goals, (-1, -2), n, **arguments) for n in range(count)
        ]

    assert set(choices(f"min{name}", 10)) == {1}
    assert np.mean(choices(f"rand{name}", 600)) == approx(share, abs=0.06)
    if name != "q":
        assert np.mean(choices(f"rand{name}", 600, alpha=0)) == approx(0.5, abs=0.06)


def test_goaldisc_takes_even_odds_and_has_no_cutoff(monkeypatch):
    success = {"success": linear([[0], [-4]], 4)}
    assert chosen(monkeypatch, "goaldisc", (0, 1.1, 3), (-1, -9, -1), policy=success) == 1.1


def test_entropy_gain_against_worked_numbers_and_never_a_rejected_goal(monkeypatch):
    scores = selection.entropy_gain_scores(np.log([[0.1, 0.5]]), np.log([[3.0, 1.0]]), share=0.1)
    assert scores == close([-(0.75 * 0.916291 + 0.25 * -0.400782) / 2])
    menu = {"joint": kde.fit(np.array([[0.0, 0], [0, 0], [1, 1]])), "rows": 100}
    # Both places are so dense that their scores are above 0.
    assert chosen(monkeypatch, "entropygainscore", (0, 1), (-1, -1), menu=menu) == 1
    assert chosen(monkeypatch, "entropygainscore", (0, 1), (-1, -9), menu=menu) == 0


def test_the_tasks_goal_is_kept_as_the_settings_say(monkeypatch):
    def choice(**arguments):
        return chosen(monkeypatch, "minkde", (0, 1), (-1, -1), **arguments)

    assert choice(menu={"task_goal_share": 1}) == "the task's"
    assert choice(menu={"task_goal_share": 1, "cutoff": -1.5}) == 1
    assert choice(menu={"task_goal_share": 1, "cutoff": -1.5}, no_cutoff=True) == "the task's"
    assert choice(menu={"cutoff": -1.5}, keep_dg_percent=1) == "the task's"
    near_zero = {"task_goals": kde.fit(column(0, 0.1, -0.1))}
    assert [choice(menu=near_zero, dg_score_multiplier=n) for n in (2, 4)] == [1, 0]


@pytest.mark.parametrize("name", ["gaussian", "exponential"])
def test_kernels_are_densities_with_the_right_entropy(name):
    kernel, point = (
        kde.Kernel(name, 0.5),
        {"points": np.zeros((1, 2)), "mean": 0, "scale": np.ones(2)},
    )
    grid = np.stack(np.meshgrid(*[np.arange(-8, 8, 0.04)] * 2), axis=-1).reshape(-1, 2)
    log_density = kernel.log_density(point, grid)
    assert np.exp(log_density).sum() * 0.04**2 == approx(1, abs=1e-3)
    entropy = -(np.exp(log_density) * log_density).sum() * 0.04**2 + np.log(3 * 3)
    wider = point | {"scale": np.full(2, 3.0)}
    assert kernel.entropy(wider, 5000, RNG(0)) == approx(entropy, abs=0.06)


def test_the_cutoff_follows_success():
    assert (cutoff_floor(0.98, 50), cutoff_floor(0.99, 500)) == close((-27.714980, -98.204945))
    assert (cutoff_floor(1, 50), cutoff_floor(0.999, 500)) == close((-40, -98.204945))
    cutoff, values = Cutoff(GoalSettings(), 50), []
    for successes in 8, 2:
        for episode in range(10):
            cutoff.add(episode < successes, lowest_value=-3.5)
        values.append(cutoff.value)
    assert values == [-3.5, -3]


def test_omegas_share_and_the_chance_of_a_random_action():
    assert [task_goal_share(kl, beta=-3) for kl in (2, 4, 13)] == close([1, 1, 0.1])
    assert random_action_chance(GoalSettings(), 5000, steps_at_goal=3) == close(0.4)
    assert random_action_chance(GoalSettings(), 4999, steps_at_goal=0) == 1
    dqn = GoalSettings(alg="dqn")
    assert [random_action_chance(dqn, n, 0) for n in (50_000, 10**5, 10**6)] == close(
        [0.55, 0.1, 0.1]
    )


def test_mep_ranks_episodes_and_survives_ties():
    assert episode_probabilities(np.array([1, 3, 2, 3])) == close([0, 0.399450, 0.201100, 0.399450])
    assert episode_probabilities(np.ones(4)) == close([0.25] * 4)


def test_mep_is_uniform_until_it_fits_and_then_favours_a_rare_episode():
    beats, rng = [], RNG(0)
    priorities = MepPriorities(
        2, buffer_size=100, epoch_len=120, keep_alive=lambda: beats.append(1)
    )
    for _ in range(59):
        priorities.add(rng.normal(size=(2, 1)))
    assert np.bincount(priorities.draw_slots(50_000, rng)) == approx([500] * 100, rel=0.2)
    priorities.add(rng.normal(size=(2, 1)))
    priorities.add(np.array([[50.0]]))  # It ends early, and lies in slot 20.
    counts = np.bincount(priorities.draw_slots(50_000, rng), minlength=100)
    assert (
        beats and counts.argmax() == 20 and counts[21] == 0 and counts[20] == approx(2000, rel=0.1)
    )


def test_the_normaliser():
    moments = Moments(1)
    moments.add(column(1, 3))
    assert (*moments.weights()["mean"], *moments.weights()["std"] ** 2) == close(
        (1.999900, 1.000200)
    )
    assert normalized(moments.weights(), column(4, 100))[:, 0] == close([1.999900, 5])
    moments.add(column(1e9))
    assert moments.weights()["mean"] == approx(68, abs=0.01)


def test_the_learned_reward_takes_a_probability_and_not_a_logit():
    assert nearness_loss(-jnp.log(0.8), 0.99) == close(-0.99 * np.log(0.8) - 0.01 * np.log(0.2))


def constant(*values, action_slope=0.0):
    """One hidden unit that is 10 plus `action_slope` times the last input."""
    return lambda inputs: {
        "layer_0": {"w": jnp.zeros((inputs, 1)).at[-1].set(action_slope), "b": jnp.array([10.0])},
        "layer_1": {"w": jnp.ones((1, len(values))), "b": jnp.array(values) - 10},
    }


def algorithm(alg, actions=1, **settings):
    plain = GoalSettings(alg=alg, layers=(1,), activ="relu", layer_norm=False, **settings)
    return ALGORITHMS[alg](plain, 1, actions)


def test_each_algorithms_next_value():
    x, key = jnp.zeros((4000, 1)), jax.random.key(0)
    critics = [constant(-3.0, action_slope=1)(2), constant(-5.0, action_slope=1)(2)]
    online, target = Networks(constant(1.0)(1), []), Networks(constant(-1.0)(1), critics)
    assert algorithm("ddpg").next_value(online, target, x, key)[0] == close(-3 - np.tanh(1))
    td3 = algorithm("td3", td3_noise=1.0).next_value(online, target, x, key) + 5
    assert (td3.min(), np.median(td3), td3.max()) == approx(
        (np.tanh(1) - 0.3, np.tanh(1), 1), abs=0.05
    )

    online, target = Networks(constant(0.0, -5.0)(1), []), Networks({}, critics)
    entropy = scipy.stats.norm(scale=np.exp(-5)).entropy()
    sac = algorithm("sac").next_value(online, target, x, key).mean()
    assert sac == approx(-5 + 0.2 * entropy, abs=0.01)

    online, target = (
        Networks({}, [constant(-1.0, -2.0)(1)]),
        Networks({}, [constant(-7.0, -4.0)(1)]),
    )
    assert algorithm("dqn", actions=2).next_value(online, target, x, key)[0] == -7


def test_td3_moves_its_actor_and_targets_less_often():
    settings = GoalSettings(alg="td3", layers=(4,), target_network_update_freq=2)
    rule, rows = GoalLearner(settings, 2, 1, 50), RNG(0).random((1, 8, 2), np.float32)
    batch = Batch(rows, rows[..., :1], -rows[..., 0], rows[..., 0], rows)
    states, update = [rule.init(jax.random.key(0))], jax.jit(rule.update)
    for _ in range(4):
        states.append(update(states[-1], batch, jax.random.key(0))[0])

    def moves(part):
        return (np.diff([part(s)["layer_1"]["b"][0] for s in states]) != 0).tolist()

    assert moves(lambda state: state.online.critics[1]) == [True] * 4
    assert moves(lambda state: state.online.actor) == [False, True, False, True]
    assert moves(lambda state: state.target.critics[0]) == [False, False, False, True]


@pytest.mark.parametrize("activ", ["gelu", "relu", "tanh"])
def test_networks_start_orthogonal_and_numpy_repeats_them(activ):
    ddpg = ALGORITHMS["ddpg"](GoalSettings(layers=(8, 8), activ=activ, ag_curiosity="minq"), 3, 2)
    networks = ddpg.init(jax.random.key(0))
    hidden, head = (networks.actor[f"layer_{n}"]["w"] for n in (1, 2))
    assert np.allclose(hidden.T @ hidden, np.eye(8), atol=1e-5)
    assert np.allclose(head.T @ head, 0.01 * np.eye(2), atol=1e-5)
    x = RNG(0).normal(size=(5, 3)).astype(np.float32)
    values, actions = ddpg.objective(networks, x, None)
    weights = jax.tree.map(np.array, ddpg.inference_params(networks))
    assert np.tanh(forward(weights, x)) == close(np.array(actions))
    assert forward(weights["critic"], np.hstack([x, actions]))[:, 0] == close(np.array(values))
