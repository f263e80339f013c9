"""Whole runs that see through a frozen encoder, and what is made of them afterwards."""

import hashlib
import json
import shutil
from pathlib import Path

import filming
import numpy as np
import pytest
from data_helpers import read
from helpers import SUPPORT, run_python
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.runtime.storage.chunk_log import read_whole_chunks
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import REDUCTION_FILE

onnxruntime = pytest.importorskip("onnxruntime")
pytestmark = pytest.mark.runs

TASK = {"env": "filming:Pointer", "max_episode_steps": filming.STEPS, "image_features": 6}
TASK |= {"image_crop": {"front": [4, 6, 40, 50]}, "image_size": 32}
SHORT = {"max_steps": 200, "eval_every": 200, "eval_episodes": 10}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    """The data has other names, and larger frames, than the environment."""
    folder = tmp_path_factory.mktemp("cameras")
    episodes = [filming.demonstration(seed, (72, 96)) for seed in range(100, 130)]
    filming.write_lerobot(folder / "data", episodes)
    filming.write_resnet(folder / "tiny")
    (folder / "task.yaml").write_text(json.dumps(TASK | {"prior": "data", "image_encoder": "tiny"}))
    return folder / "task.yaml"


@pytest.fixture(scope="module")
def run(config):
    overrides = SHORT | {"keep_frames": True}
    acme_explore.train(config, overrides, out=config.parent / "run", launch="single")
    return config.parent / "run"


def observations(count=8):
    env = filming.Pointer()
    env.reset(seed=0)
    return [env.step(np.float32([0.1 * step, -0.3]))[0] for step in range(count)]


def test_auto_finds_a_goal_that_only_a_camera_shows(run):
    summary = RunFolder(run).read_summary()
    assert summary["final_success"] >= 0.4  # A blind policy meets a twelfth of the goals.
    assert acme_explore.evaluate(run)["success"] == summary["final_success"]


def test_the_run_records_its_weights_and_refuses_others(config, run, tmp_path):
    weights = hashlib.sha256((config.parent / "tiny/model.safetensors").read_bytes()).hexdigest()
    recorded = RunFolder(run).read_config()["origin"]["image_encoder"]
    assert recorded == {"name": str(config.parent / "tiny"), "weights": weights}
    copy, other = shutil.copytree(run, tmp_path / "run"), filming.write_resnet(tmp_path / "b", 1)
    with pytest.raises(InputError, match="image_encoder has other weights"):
        acme_explore.train(config, {"image_encoder": other}, out=copy, launch="single", resume=True)
    (copy / REDUCTION_FILE).write_bytes(b"cut")
    with pytest.raises(InputError, match=f"{REDUCTION_FILE} is missing or damaged"):
        acme_explore.evaluate(copy)


def test_both_exports_take_raw_frames(run, tmp_path):
    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "p.npz"))
    session = onnxruntime.InferenceSession(acme_explore.export(run, out=tmp_path / "p.onnx"))
    states = json.loads(session.get_modelmeta().custom_metadata_map["states"])
    inputs = {name: np.zeros((1, *each["shape"]), each["dtype"]) for name, each in states.items()}
    for observation in observations():
        inputs |= {f"observation/pixels/{k}": v[None] for k, v in observation["pixels"].items()}
        inputs["observation/joints"] = observation["joints"][None]
        action, *others = session.run(
            ["action", *(each["next"] for each in states.values())], inputs
        )
        inputs |= zip(states, others, strict=True)
        assert action[0] == approx(policy(observation), abs=2e-3)
    observation["pixels"]["front"] = observation["pixels"]["front"][:40]
    with pytest.raises(InputError, match="image of 48 by 64 pixels is needed"):
        policy(observation)
    code = "import sys; sys.modules['jax'] = None; import acme_explore, filming\n"
    code += f"acme_explore.load_policy({str(tmp_path / 'p.npz')!r})(filming.Pointer().reset()[0])"
    assert (result := run_python("-c", code, cwd=SUPPORT)).returncode == 0, result.stderr


@pytest.mark.parametrize("format", ["rlds", "lerobot"])
def test_kept_frames_are_exported_beside_their_steps(config, run, tmp_path, format):
    exported = acme_explore.export_data(run, out=tmp_path / "data", format=format)["path"]
    view = acme_explore.load_run(run).policy.spec.cameras.views[1]
    for episode in read(exported)[:3]:
        hands, frames = (episode.columns[f"observation/{k}"] for k in ("joints", "pixels/wrist"))
        assert (frames == [view.small(filming.picture(hand, 1), 32) for hand in hands]).all()
    assert acme_explore.inspect_data(exported, env=config)["fits"]


def test_a_run_resumes_and_another_builds_on_it_with_the_same_features(config, run, tmp_path):
    copy = shutil.copytree(run, tmp_path / "run")
    more = {
        "max_steps": 240,
        "image_encoder": shutil.copytree(config.parent / "tiny", tmp_path / "m"),
    }
    assert (
        acme_explore.train(config, more, out=copy, launch="single", resume=True)["env_steps"] == 240
    )
    later = tmp_path / "later"
    acme_explore.finetune(run, {"prior_episodes": 20, "max_steps": 40}, out=later, launch="single")
    assert (later / REDUCTION_FILE).read_bytes() == (run / REDUCTION_FILE).read_bytes()
    acme_explore.evaluate(later, episodes=1, video=tmp_path / "seen.mp4")
    assert (tmp_path / "seen.mp4").stat().st_size


@pytest.mark.slow
def test_a_function_encodes_for_a_classifier_that_then_pays_the_rewards(config, tmp_path):
    settings = {"image_encoder": "filming:coarse", "prior_labels": "ends_in_success"}
    settings["env_kwargs.ends"] = False  # It would stop the hand short of where the data ends.
    found = acme_explore.train_classifier(config, settings, out=tmp_path / "c.npz", force=True)
    with pytest.raises(InputError, match="holds no code"):
        acme_explore.load_policy(found["path"])
    with pytest.raises(InputError, match="gives other features"):
        acme_explore.load_policy(found["path"], image_encoder=filming.inverted)
    settings |= SHORT | {"reward_classifier": found["path"], "classifier_threshold": 0.5}
    acme_explore.train(config, settings, out=tmp_path / "run", launch="single")
    result = acme_explore.evaluate(tmp_path / "run")
    assert result["success"] >= 0.5 and result["env_success"] >= 0.5
    with pytest.raises(InputError, match="is a function, which an ONNX file cannot hold"):
        acme_explore.export(tmp_path / "run", out=tmp_path / "p.onnx")


@pytest.mark.slow
@pytest.mark.launchpad
def test_actors_in_their_own_processes_see_the_same_and_send_their_frames(config, tmp_path):
    summary = acme_explore.train(config, SHORT | {"keep_frames": True}, out=tmp_path, actors=1)
    assert summary["final_success"] >= 0.8
    assert {chunk.frames.shape[1:] for chunk in read_whole_chunks(Path(tmp_path))} == {
        (2, 32, 32, 3)
    }
