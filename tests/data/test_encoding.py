"""Prior data for a task with cameras: names, streaming, the fitted reduction, and thinning."""

import dataclasses
import tracemalloc

import filming
import numpy as np
import pytest
from data_helpers import open_source
from pytest import approx

from acme_explore.config.settings import PriorSettings, TaskSettings
from acme_explore.data import encoding, limits
from acme_explore.data.adapt.thinning import rate_refusal, thinned, thinned_episode
from acme_explore.data.episode import Episode
from acme_explore.data.formats.lerobot import cameras
from acme_explore.data.loading import load_valid_prior
from acme_explore.data.source import no_progress
from acme_explore.envs.task import read_task
from acme_explore.errors import InputError

FRONT, WRIST = "observation.images.front", "observation.images.wrist"


def load(data, on_progress=no_progress, prior=None, **settings):
    """Returns the task with its reduction, and its prior data."""
    settings = {"image_encoder": "filming:coarse", "image_features": 4, **settings}
    task = read_task(TaskSettings("filming:Pointer", **settings))
    prior = PriorSettings(str(data), **prior or {})
    task = dataclasses.replace(task, reduction=encoding.fitted_reduction(prior, task, on_progress))
    return task, load_valid_prior(prior, task, labeled=False, on_progress=on_progress)


def stored(prior):
    (shard,) = prior.shards
    return shard.rlds_steps(0, shard.transitions + shard.episodes)


def write_npz(path, episode):
    arrays = {key.replace("observation.", "observations/"): c for key, c in episode.items()}
    np.savez(path, timeouts=np.arange(40) % 20 == 19, **arrays)
    return path


@pytest.fixture(scope="module")
def episodes():
    return [filming.demonstration(seed, (96, 128)) for seed in range(4)]


@pytest.fixture(scope="module")
def rows(episodes):
    return {key: np.concatenate([each[key] for each in episodes[:2]]) for key in episodes[0]}


@pytest.fixture(scope="module")
def data(tmp_path_factory, episodes):
    return filming.write_lerobot(tmp_path_factory.mktemp("data"), episodes, fps=30)


def test_larger_videos_give_the_features_that_the_environment_does(data, monkeypatch):
    shown, crop = [], {"wrist": (4, 8, 40, 48)}
    task, prior = load(data, lambda *progress: shown.append(progress), image_crop=crop)
    env, features = filming.Pointer(), task.image_features()
    seen = [env.reset(seed=3)[0]] + [env.step(a)[0] for a in stored(prior)["action"][-20:-1]]
    live = np.array([features.flat(features.see(observation)) for observation in seen])
    assert stored(prior)["observation"][-20:] == approx(live, abs=0.3)
    assert stored(prior)["observation"].std(axis=0)[2:4] == approx(1, abs=0.2)
    assert ("encoding frames", 160, 160) in shown

    monkeypatch.setattr(cameras, "video_frames", lambda *a, **k: pytest.fail("It was decoded."))
    assert load(data, image_crop=crop)[1].fingerprint() == prior.fingerprint()


def test_an_episodes_video_is_never_held_whole(tmp_path, monkeypatch):
    episode = filming.demonstration(0, (96, 128), steps=400)
    filming.write_lerobot(tmp_path, [episode])
    monkeypatch.setattr(limits, "MAX_EPISODE_BYTES", 10**6)
    tracemalloc.start()
    try:
        assert load(tmp_path, image_size=16)[1].transitions == 399
        assert tracemalloc.get_traced_memory()[1] < episode[FRONT].nbytes / 2
    finally:
        tracemalloc.stop()


def test_cameras_are_found_by_name_and_else_by_the_users_order(tmp_path, rows):
    _, plain = load(write_npz(tmp_path / "a.npz", rows))
    renamed = {
        k.replace("images.front", "z").replace("images.wrist", "a"): c for k, c in rows.items()
    }
    other = write_npz(tmp_path / "b.npz", renamed)
    with pytest.raises(InputError, match=r"pixels/front, pixels/wrist, and .* has a, z\. Rename"):
        load(other)
    for settings in (
        {"prior_rename": {"z": "front", "a": "wrist"}},
        {"prior_observation_keys": ("state", "z", "a")},
    ):
        assert load(other, prior=settings)[1].fingerprint() == plain.fingerprint()


def test_data_that_would_mislead_is_refused(tmp_path, rows):
    square = write_npz(tmp_path / "a.npz", rows | {WRIST: rows[WRIST][:, :, :96]})
    assert "stretched to a square" in " ".join(load(square)[1].warnings)
    with pytest.raises(InputError, match="image_crop would take another part"):
        load(square, image_crop=(0, 0, 40, 40))
    with pytest.raises(InputError, match="`pixels/wrist` shows the same picture"):
        load(write_npz(tmp_path / "b.npz", rows | {WRIST: 0 * rows[WRIST]}))
    with pytest.raises(InputError, match=r"Beside its cameras it has 3 .*\(state\).* has 2"):
        load(write_npz(tmp_path / "c.npz", rows | {"observation.state": np.ones((40, 3))}))


def test_the_reduction_prefers_a_small_steady_direction_to_a_large_noisy_one():
    signs = np.float32([[1, 1, 0], [1, -1, 0], [-1, 1, 0], [-1, -1, 0]])
    directions = encoding.steady_directions(signs * [4, 3, 0], signs * [8, 0, 0], 3)
    # The floor is the mean noise, 32. So the variances are 9 + 32, and 16 + 64 + 32.
    assert abs(directions) == approx(
        np.array([[0, 112**-0.5, 0], [41**-0.5, 0, 0], [0, 0, 0]]), abs=1e-5
    )


def test_thinning_keeps_the_end_the_last_targets_and_any_success():
    steps = np.arange(8.0)
    columns = {"observation": steps, "action": 10 + steps, "reward": 1.0 * (steps == 4)}
    kept = thinned_episode(Episode(columns | {"discount": 1.0 * (steps != 6)}), 3).columns
    assert kept["observation"].tolist() == [1, 4, 7] and kept["action"][:2].tolist() == [13, 16]
    assert kept["reward"][:2].tolist() == [0, 1] and kept["discount"][:2].tolist() == [1, 0]


def test_target_positions_are_thinned_with_their_frames(data):
    task, prior = load(data, control_hz=10)
    whole = dataclasses.replace(task, settings=dataclasses.replace(task.settings, control_hz=30))
    whole = stored(load_valid_prior(PriorSettings(str(data)), whole, labeled=False))
    kept = np.arange(80).reshape(4, 20)[:, 1::3].ravel()
    assert stored(prior)["observation"] == approx(whole["observation"][kept], abs=1e-4)
    assert "thinned from 30 steps a second to the robot's 10" in " ".join(prior.warnings)
    with pytest.raises(InputError, match=r"did\. Set control_hz=30"):
        load(data, control_hz=12)


@pytest.mark.parametrize("echoes", [False, True])
def test_steps_are_not_thinned_even_if_the_state_repeats_them(tmp_path, echoes):
    action = np.random.default_rng(0).uniform(-1, 1, (40, 2)).astype(np.float32)
    state = np.hstack([np.cumsum(action, 0) - action, echoes * np.roll(action, 1, 0)]) / [
        20,
        20,
        1,
        1,
    ]
    filming.write_lerobot(tmp_path, [{"observation.state": state, "action": action}], fps=30)
    source, robot = open_source(tmp_path), TaskSettings(control_hz=10)
    assert thinned(source, robot, PriorSettings(), actions=True) is source
    assert thinned(source, robot, PriorSettings(), actions=False).rate_hz == 10
    assert "only if its actions are target positions" in rate_refusal(source.rate_hz, robot)
