"""The parts of `supe` and `auto`, against worked numbers."""

import dataclasses
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from acme_explore.agents.auto.learning import ObservationStats, VisitCounts
from acme_explore.agents.interfaces import Trajectory
from acme_explore.agents.supe.acting import SkillActorCore
from acme_explore.agents.supe.config import SupeSettings
from acme_explore.agents.supe.learning import Autoencoder, Gaussian, Windows, skill_loss
from acme_explore.agents.supe.transform import SkillTransform
from acme_explore.config import sources
from acme_explore.networks.numpy_episode import HeldSkill
from acme_explore.replay.batch import Batch, concatenate
from acme_explore.replay.buffer import TransitionLayout
from acme_explore.replay.chunks import Chunk
from acme_explore.replay.samplers import HighRewardSampler, UniformSampler
from acme_explore.runtime.configure import resolve

KEY = jax.random.PRNGKey(0)
LINE = TransitionLayout(1, 1)
HALVING = SkillTransform(LINE, "skills", (1, 0.5, 0.25), ObservationStats(1, 3).encode)


def arrivals(places, reward=-1.0):
    places = np.asarray(places, np.float32)
    ones = np.ones(len(places), np.float32)
    return Batch(0 * places, 0 * places[:, :1], reward * ones, ones, places)


def test_supe_has_the_papers_settings_on_any_preset():
    agent = resolve(sources.read_source("antmaze-large-play"), {"method": "supe"}).agent
    papers = {"skill_horizon": 4, "skill_dim": 8, "kl_coef": 0.1, "vae_hidden_dims": (256, 256)}
    papers |= {"vae_steps": 10**6, "vae_batch_size": 256, "vae_learning_rate": 3e-4, "coeff": 8}
    papers |= {"start_training": 5000, "utd_ratio": 20, "discount": 0.99, "init_temperature": 0.05}
    papers |= {"use_rnd_online": True, "use_rnd_offline": True, "offline_relabel_type": "min"}
    assert papers.items() <= dataclasses.asdict(agent).items()


def test_auto_takes_nothing_from_another_methods_preset():
    presets = "pendulum", "carmaze", "pointmaze-large", "antmaze-umaze", "adroit-door"
    assert len({resolve(sources.read_source(p), {"method": "auto"}).agent for p in presets}) == 1


def test_the_skill_loss_leaves_out_windows_that_cross_an_episodes_end():
    steps = Batch(*[jnp.array([[[1.0], [3.0]], [[99.0], [99.0]]])] * 5)
    zeros = jnp.zeros((2, 1))
    loss, _ = skill_loss(
        decoded=Gaussian(jnp.zeros((2, 2, 1)), jnp.zeros((2, 2, 1))),
        posterior=Gaussian(zeros + 2, zeros),
        prior=Gaussian(zeros, zeros + math.log(2)),
        windows=Windows(steps, jnp.array([True, False])),
        kl_coef=0.1,
    )
    likelihood, divergence = (1 + 9) / 4 + math.log(2 * math.pi) / 2, math.log(2) + 5 / 8 - 1 / 2
    assert loss == approx(likelihood + 0.1 * divergence)


def test_the_encoder_reads_every_step_of_a_window():
    skills = Autoencoder(SupeSettings(vae_hidden_dims=(8,), skill_dim=2), LINE, 3)
    actions = jnp.eye(4)[:, :3, None]
    choices = jax.jit(skills.encode)(skills.weights(skills.init(KEY)), 0 * actions, actions)
    assert len(np.unique(choices, axis=0)) == 4


def skill_rows(rewards, cuts, terminal=False):
    """Sends an episode along a line through the transform, in chunks that end at `cuts`."""
    join, length, parts = HALVING.for_online(), len(rewards), []
    steps = np.arange(length + 1, dtype=np.float32)
    discount = 1 - terminal * (steps == length - 1).astype(np.float32)
    columns = steps[:, None], steps[:, None], np.float32([*rewards, 0]), discount
    columns += steps == 0, steps == length, steps < 0, 0 * steps
    for start, stop in zip([0, *cuts], [*cuts, length], strict=True):
        own = slice(start, stop + 1)
        chunk = Chunk(*(c[own] for c in columns), 0, start, 0, note=steps[own, None] // 3)
        parts.append(join(chunk, chunk.transitions()))
    return concatenate(parts)


@pytest.mark.parametrize(("terminal", "last_reward"), [(True, -1.5), (False, -1.75)])
def test_a_skill_is_paid_its_discounted_sum_and_the_clock_is_no_discount(terminal, last_reward):
    rows = skill_rows([4, 2, 8, -1, -1], [], terminal)
    assert rows.reward == approx([7] * 3 + [last_reward] * 2)
    assert rows.observation.ravel().tolist() == [0, 0, 0, 3, 3]
    assert rows.next_observation.ravel().tolist() == [3, 3, 3, 5, 5]
    assert rows.action.ravel().tolist() == [0, 0, 0, 1, 1]
    assert rows.mask.tolist() == [1] * 3 + [not terminal] * 2


@given(st.sets(st.integers(1, 10)), st.booleans())
def test_rows_do_not_depend_on_where_chunks_end(cuts, terminal):
    cut, whole = (skill_rows(range(11), each, terminal) for each in (sorted(cuts), []))
    assert all(map(np.array_equal, cut, whole))


@pytest.mark.parametrize("length", [2, 3, 4, 70])
def test_each_prior_window_is_one_row(length):
    steps = np.arange(length + 1, dtype=np.float32)[:, None]
    found = [
        (first, choice, last)
        for places, choices in HALVING.for_prior({})(Trajectory(steps, steps[:-1]))
        for first, choice, last in zip(places[:-1], choices, places[1:], strict=True)
    ]
    assert np.ravel(sorted(found)) == approx([s + i for s in range(length - 2) for i in (0, 1, 3)])


@pytest.mark.parametrize(("length", "rows"), [(0, []), (1, [0, 0, 1]), (2, [0, 0.5, 2])])
def test_a_short_episode_can_be_kept_as_one_row(length, rows):
    steps = np.arange(length + 1, dtype=np.float32)[:, None]
    convert = dataclasses.replace(HALVING, keeps_short=True).for_prior({})
    found = [(at[0], *choices, *at[1:]) for at, choices in convert(Trajectory(steps, steps[:-1]))]
    assert np.ravel(found).tolist() == rows


def test_a_skill_is_held_and_the_decoder_runs_it_at_each_step():
    decoder = {"layer_0": {"w": np.array([[0.1, 0], [1, 0]]), "b": np.zeros(2)}}
    weights, held = {"horizon": 2, "decoder": decoder}, HeldSkill()
    actions = [held.act(weights, np.array([x]), lambda _, x: np.tanh(x / 10)) for x in (1, 2, 3)]
    assert np.ravel(actions) == approx([0.1 + 0.1, 0.2 + 0.1, 0.3 + 0.3])


def test_warm_up_draws_skills_from_their_prior():
    def certain(mean):
        return {"layer_0": {"w": np.zeros((1, 2)), "b": np.array([mean, -20.0])}}

    weights = {"policy": certain(-1) | {"horizon": 1, "skill_prior": certain(1)}}
    act = SkillActorCore(1, random_steps=10).begin_episode(np.random.default_rng(0))
    extras = [act(weights, step, np.zeros(1)).extras for step in (9, 10)]
    assert np.ravel(extras) == approx(np.tanh([1, -1]), abs=1e-3)


def test_measuring_finds_spread_and_travel_and_leaves_constants_alone():
    first = np.float32([[1, 7], [5, 7]])[:, None]
    steps = Batch(first, first, first, first, first + np.float32([3, 0]))
    measuring = ObservationStats(2, 1)
    state, _ = measuring.update(measuring.init(KEY), Windows(steps, np.ones(2, bool)), KEY)
    scales = {name: list(values) for name, values in measuring.weights(state)["scales"].items()}
    assert scales == {"mean": [3, 7], "std": [2, 1], "travel": [3, 0]}


@pytest.mark.parametrize(("whole", "travel"), [(True, 5), (False, 6)])
def test_without_whole_windows_travel_is_a_step_times_the_hold(whole, travel):
    places = np.float32([[[0], [3], [5]], [[9], [6], [4]]])
    steps = Batch(*[places[:, :-1]] * 4, places[:, 1:])
    measuring = ObservationStats(1, 2)
    state, _ = measuring.update(measuring.init(KEY), Windows(steps, np.full(2, whole)), KEY)
    assert measuring.weights(state)["scales"]["travel"] == travel


def visited(places, rewards, gain=1.0):
    counts = VisitCounts(TransitionLayout(2, 1), horizon=1, width=4, coeff=2, fades_over=10**6)
    scales = {"mean": np.float32([gain, 0]), "std": np.ones(2), "travel": np.float32([gain, 0])}
    state = counts.load_pretrained(counts.init(KEY), {"scales": scales})
    for place, reward in zip(places, rewards, strict=True):
        state, _ = counts.update(state, arrivals([[gain * place, 0]], reward), KEY)
    return lambda *at: counts.label(state, arrivals(np.float32(at) * [gain, 1], 0.0)).reward


@pytest.mark.parametrize("gain", [1, 100, 1e-3])
def test_the_bonus_falls_with_visits_in_any_units(gain):
    here, same, near, far = visited([0] * 3, [-1] * 3, gain)([0, 0], [0, 9], [1, 0], [100, 0])
    assert (here, same, far) == approx((2 / 4, 2 / 4, 2)) and here < near < far


def test_each_reward_above_the_lowest_fades_the_bonus():
    assert visited([0] * 4, [-1, 0, -1, 0])([100, 0]) == approx(2 / 3, rel=1e-4)


def test_a_rare_reward_is_drawn_more_often():
    buffer = LINE.make_buffer(1000, 1)
    buffer.add(arrivals(np.zeros((1000, 1)))._replace(reward=np.float32(np.arange(1000) == 7)))
    paid = HighRewardSampler(UniformSampler(LINE, 1, 400), count=200)(buffer.view, 0, KEY).reward[0]
    assert paid[:200].mean() == approx(1 - 0.999**512, abs=0.1) and paid[200:].mean() < 0.02
