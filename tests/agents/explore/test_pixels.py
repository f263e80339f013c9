"""Learning from pixels: the encoder, DrQ, ICVF, and whole runs."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toys
from helpers import STUDIO, newest_checkpoint, rows, same_bits, summary
from pytest import approx

import acme_explore
from acme_explore.agents.explore.pretraining import (
    IntentBatch,
    IntentSampler,
    Target,
    icvf_loss,
    intent_value,
)
from acme_explore.config.sources import read_file
from acme_explore.envs.task import load_task
from acme_explore.networks import frames, numpy_policy
from acme_explore.networks.encoder import Encoder, plain_convolution, random_shift
from acme_explore.networks.policy import PixelPolicy
from acme_explore.replay.batch import Batch
from acme_explore.replay.buffer import ReplayBuffer, TransitionLayout
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.utils.files import digest_of

KEY = jax.random.key(0)


def experiment(**overrides):
    config = resolve(read_file(STUDIO), overrides)
    return Experiment(config, load_task(config.task), None)


def shapes_like(model, rng=None):
    """Random weights, without compiling the initialiser."""
    rng = rng or np.random.default_rng(0)
    shapes = jax.eval_shape(model.init, KEY)
    return jax.tree.map(lambda s: rng.normal(0, 0.3, s.shape).astype(s.dtype), shapes)


def test_the_gathered_convolution_is_the_plain_one():
    rng = np.random.default_rng(0)
    images, kernel = rng.random((2, 8, 11, 3), "f"), rng.random((3, 3, 3, 5), "f")
    np.testing.assert_allclose(
        frames.convolve(images, kernel), plain_convolution(images, kernel), 1e-5
    )


def test_actors_compute_the_learners_policy():
    task = experiment().task
    policy = PixelPolicy(Encoder(task.spec.pixels, (4, 5), 6), (8,), 1)
    params, environment = shapes_like(policy), task.make_environment()
    seen = np.array([environment.reset().observation, environment.step(np.ones(1)).observation])
    expected = np.tanh(jax.jit(policy)(params, seen).mean)
    weights = policy.inference_params(params)
    np.testing.assert_allclose(numpy_policy.mean_action(weights, seen), expected, atol=1e-5)
    np.testing.assert_allclose(numpy_policy.mean_action(weights, seen[1]), expected[1], atol=1e-5)
    assert abs(expected[0] - expected[1]) > 1e-4


def test_the_papers_encoder_has_the_papers_shapes():
    pixels = load_task(
        resolve(
            {"env": "maze/pixels-umaze", "pixels": True, "env_kwargs": {"pixels_per_cell": 10}}, {}
        ).task
    ).spec.pixels
    agent = resolve({"method": "explore"}, {}).agent
    encoder = Encoder(pixels, agent.encoder_channels, agent.encoder_features)
    kernels = [
        layer["w"].shape for layer in jax.eval_shape(encoder.init_convolutions, KEY).values()
    ]
    assert kernels == [(3, 3, 3, 32), (3, 3, 32, 64), (3, 3, 64, 128), (3, 3, 128, 256)]
    assert jax.eval_shape(encoder.init_projection, KEY)["projection"]["w"].shape == (
        2 * 2 * 256,
        50,
    )


def test_a_shift_is_a_crop_of_the_image_with_its_edge_repeated():
    image = np.arange(6 * 7 * 2, dtype=np.uint8).reshape(6, 7, 2)
    padded = np.pad(image, ((2, 2), (2, 2), (0, 0)), "edge")
    crops = {padded[y : y + 6, x : x + 7].tobytes() for y in range(5) for x in range(5)}
    (shifted,), _ = random_shift(frames.Views((np.tile(image, (2, 200, 1, 1, 1)),), None), 2, KEY)
    assert {each.tobytes() for each in np.reshape(shifted, (400, 6, 7, 2))} == crops


def test_an_observation_and_its_successor_are_shifted_apart():
    studio = experiment()
    seen = np.tile(studio.task.make_environment().reset().observation, (1, 16, 1))
    batch = studio.agent_spec.rule._networks.augment(Batch(seen, 0, 0, 0, seen), KEY)
    assert not np.array_equal(batch.observation.images[2], batch.next_observation.images[2])


def random_frames(studio, *shape):
    """Returns observations of noise. Bytes below 64 keep the state's floats small and finite."""
    size = studio.task.spec.observation_size
    return np.random.default_rng(0).integers(0, 64, (*shape, size), np.uint8)


@pytest.mark.parametrize(("name", "shape"), [("reward_model", (1, 8)), ("rnd", (8,))])
def test_labelers_train_on_random_crops_and_label_whole_images(name, shape):
    studios = experiment(crop_padding=2), experiment(crop_padding=0)
    cropping, plain = ({m.name: m for m in each.agent_spec.labelers}[name] for each in studios)
    state, seen = shapes_like(plain), random_frames(studios[0], *shape)
    batch = Batch(seen, np.zeros((*shape, 1)), np.zeros(shape), np.ones(shape), seen)
    crops = random_shift(plain._encoder.views(seen), 2, KEY)

    def losses(labeler, batch):
        return jax.tree.map(float, jax.jit(lambda: labeler.update(state, batch, KEY)[1])())

    trained = losses(cropping, batch)
    assert trained == approx(losses(plain, batch._replace(observation=crops)), rel=1e-5)
    assert trained != approx(losses(plain, batch), rel=1e-5)
    labels = [jax.jit(each.label)(each.weights(state), batch).reward for each in (cropping, plain)]
    np.testing.assert_array_equal(*labels)


def test_icvf_crops_the_state_apart_from_its_successor_goal_and_intent(monkeypatch):
    studio, convolved = experiment(crop_padding=2), []
    stage, seen = studio.agent_spec.stages[0], random_frames(studio, 8)
    target, features = Target(seen, np.zeros(8, bool)), stage.model._features

    def spy(params, *observations):
        convolved.append([each.images[0] for each in observations])
        return features(params, *observations)

    def images_of_the_target_network(state):
        stage.model.update(state, IntentBatch(seen, seen, target, target), KEY)
        return convolved[0]

    monkeypatch.setattr(stage.model, "_features", spy)
    images = jax.jit(images_of_the_target_network)(shapes_like(stage.model))
    whole = stage.model._encoder.views(seen).images[0]
    now, *others = (np.asarray(each).tobytes() for each in images)
    assert len(set(others)) == 1 and len({now, others[0], np.asarray(whole).tobytes()}) == 3
    other = experiment(crop_padding=1).agent_spec.stages[0]
    assert digest_of(stage.depends_on) != digest_of(other.depends_on)


def test_only_the_critics_own_convolutions_and_labelers_ignore_the_action():
    studio = experiment()
    state = jax.eval_shape(studio.agent_spec.rule.init, KEY)
    assert state.actor.params.keys() == {"projection", "mlp"}
    assert state.critics.params.keys() == {"convolutions", "projection", "members"}
    seen = np.tile(studio.task.make_environment().reset().observation, (2, 1))
    batch = Batch(seen, np.array([[-1.0], [1.0]]), np.zeros(2), np.ones(2), seen)
    for labeler in studio.agent_spec.labelers:
        reward = jax.jit(labeler.label)(
            labeler.weights(shapes_like(labeler)), batch
        ).reward.tolist()
        assert reward[0] == approx(reward[1], abs=1e-6) and reward[0] != 0


def test_the_icvf_value_is_minus_a_distance_between_normalised_embeddings():
    phi, psi = jnp.array([[1.0, 3.0], [1.0, 3.0]]), jnp.array([[4.0, 1.0], [2.0, 9.0]])
    assert intent_value(phi, psi, jnp.ones(2)).tolist() == approx([-(8**0.5), -1e-3], rel=1e-4)
    assert intent_value(phi, psi, jnp.array([1.0, 9.0]))[0] == approx(-1e-3, rel=1e-4)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({}, 0.9 * (-5 + 1 + 0.99 * 2) ** 2),  # The advantage is -1 - 0.99 * 3 + 6.
        ({"intent_value": -3.0}, 0.1 * (-5 + 1 + 0.99 * 2) ** 2),  # V(s), not V(s'), is taken off.
        ({"at_goal": True}, 0.9 * 25),
        ({"intent_value": -3.0, "at_intent": True}, 0.9 * (-5 + 1 + 0.99 * 2) ** 2),
    ],
)
def test_the_icvf_loss(changes, expected):
    usual = {"value": -5.0, "next_value": -2.0, "intent_value": -6.0, "next_intent_value": -3.0}
    values = usual | {"at_goal": False, "at_intent": False} | changes
    assert icvf_loss(**{k: jnp.array([v]) for k, v in values.items()})[0] == approx(expected, 1e-5)


def test_icvf_goals_are_current_later_or_any_in_the_papers_shares():
    states = (100 * np.arange(200)[:, None] + np.arange(5)).reshape(-1, 1)  # Episodes of 5 steps.
    buffer = ReplayBuffer(TransitionLayout(1, 1), 1000)
    buffer.add(Batch(states, states, states[:, 0], states[:, 0], states + 1))
    in_order = buffer.view._replace(remaining=jnp.array(4 - states[:, 0] % 100))
    batch = jax.jit(IntentSampler(TransitionLayout(1, 1), 20_000))(in_order, 0, KEY, None)
    now = np.array(batch.observation[:, 0])
    for target in batch.goal, batch.intent:
        goal = np.array(target.observation[:, 0])
        is_later = (goal > now) & (goal // 100 == now // 100)
        np.testing.assert_array_equal(target.is_current, goal == now)
        assert (np.mean(goal == now), is_later.mean()) == approx((0.2, 0.5), abs=0.015)
        ahead = np.bincount((goal - now)[is_later & (now % 100 == 0)].astype(int))
        assert ahead / ahead.sum() == approx([0, 0.2, 0.2, 0.2, 0.2, 0.2], abs=0.03)
    assert np.mean(batch.goal.observation == batch.intent.observation) == approx(0.58, abs=0.02)


@pytest.mark.parametrize(
    ("method", "stages"),
    [
        ("explore", {"icvf": ("reward_model", "rnd")}),
        ("jsrl", {"icvf": ("clone",), "clone": ()}),
        ("online_rnd", {}),
        ("online", {}),
        ("oracle", {}),
    ],
)
def test_icvf_serves_only_methods_that_learn_from_unlabeled_data(method, stages):
    assert {
        s.model.name: s.initialises for s in experiment(method=method).agent_spec.stages
    } == stages


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"encoder_channels": [4, 4, 4]}, "at least 15 pixels"),
        (
            {"env": "toys:Corridor", "pixels": False, "frame_stack": 1, "depth_keys": None},
            "use_icvf",
        ),
        ({"prior_direction": "southwest"}, "need positions"),
    ],
)
def test_settings_that_pixels_cannot_meet_are_refused(tmp_path, overrides, message):
    with pytest.raises(acme_explore.InputError, match=message):
        acme_explore.train(STUDIO, overrides, out=tmp_path / "run", launch="single")


@pytest.mark.slow
def test_a_run_learns_from_pixels_and_its_parts_can_be_used(tmp_path):
    def train(name, **overrides):
        acme_explore.train(STUDIO, overrides, out=tmp_path / name, launch="single", resume="auto")
        return tmp_path / name

    run = train("run")
    assert summary(run)["final_success"] == 1 and rows(run, "icvf")[0]["icvf_loss"] > 0

    # ICVF comes from the cache, and starts the right networks.
    start = newest_checkpoint(train("again", max_steps=1))
    assert "from the cache" in (tmp_path / "again/logs/learner.log").read_text()
    icvf, reward_model = start.stage_weights["icvf"], start.states["reward_model"]["networks"]
    networks = {
        "reward": reward_model["params"]["reward"],
        "predictor": start.states["rnd"]["predictor"]["params"],
        "frozen": start.states["rnd"]["frozen"],
        "mask": reward_model["params"]["mask"],
        "critics": start.states["policy"]["critics"]["params"],
    }
    pretrained = [name for name, own in networks.items() if same_bits(own["convolutions"], icvf)]
    assert pretrained == ["reward", "predictor", "frozen"]

    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "policy.npz"))
    env, ends = toys.Studio(), []
    for _ in range(2):
        policy.reset()
        step, actions = (env.reset(seed=0)[0], 0, False, False), []
        while not any(step[2:4]):
            actions.append(policy(step[0]))
            step = env.step(actions[-1])
        ends.append((step[2], np.ravel(actions).tolist()))
    assert ends[0][0] and ends[0] == ends[1]
    with pytest.raises(acme_explore.InputError, match="cannot read this observation"):
        policy({"front": step[0]["front"]})

    data = acme_explore.export_data(run, out=tmp_path / "data")["path"]
    found = acme_explore.inspect_data(data, env=run)
    assert found["fits"] and found["shapes"]["observation/front"] == "uint8 (7, 9, 3)"
    labeled = acme_explore.relabel_data(run, data, out=tmp_path / "labeled")["path"]
    assert acme_explore.inspect_data(labeled)["reward_sum"] == approx(found["reward_sum"], rel=0.2)


@pytest.mark.slow
@pytest.mark.parametrize("labelers", ["learner", "nodes"])
def test_a_resumed_pixel_run_repeats_an_unbroken_one(tmp_path, labelers):
    def train(name, **more):
        acme_explore.train(
            STUDIO, {"labelers": labelers}, out=tmp_path / name, launch="single", **more
        )
        return newest_checkpoint(tmp_path / name)

    whole = train("run")
    for newer in sorted((tmp_path / "run/checkpoints").iterdir())[1:]:
        newer.unlink()
    (tmp_path / "run/summary.json").unlink()
    assert newest_checkpoint(tmp_path / "run").env_steps < 600
    assert same_bits(train("run", resume=True).states, whole.states)


@pytest.mark.runs
def test_pixels_travel_through_reverb_and_labeler_nodes_start_from_icvf(tmp_path):
    result = acme_explore.train(STUDIO, {"max_steps": 900}, out=tmp_path, actors=2)
    saved = newest_checkpoint(tmp_path)
    assert result["final_success"] == 1
    assert same_bits(saved.states["rnd"]["frozen"]["convolutions"], saved.stage_weights["icvf"])


@pytest.mark.slow
def test_pixel_seeds_share_a_program_and_the_clone_acts_from_pixels(tmp_path):
    settings = {"method": "jsrl", "max_steps": 260}
    results = acme_explore.train_seeds(STUDIO, settings, seeds=[3, 4], out=tmp_path)
    assert [result["critic_updates"] for result in results] == [60, 60]
    clones = [newest_checkpoint(tmp_path / f"seed_{n}").stage_weights["clone"] for n in (3, 4)]
    assert "encoder" in clones[0] and not same_bits(*clones)
