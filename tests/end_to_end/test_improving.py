"""Runs that start from a policy which already works, and runs with a real arm's actions."""

import numpy as np
import pytest
import robots
import toys
from helpers import CORRIDOR, exported_successes, newest_checkpoint, rows, summary, train_alone
from onnx import TensorProto, helper, numpy_helper
from policy_helpers import Model, episode_of
from pytest import approx

import acme_explore
from acme_explore import InputError
from acme_explore.runtime.storage.chunk_log import read_whole_chunks

SMALL = {"method": "scout", "hidden_dims": [16], "eval_episodes": 20}
DEGREES = {"env": "robots:Gripper", "max_episode_steps": 40, "clone_steps": 500}


@pytest.fixture
def walks(tmp_path):
    episodes = robots.corridor_episodes(20, drift=-0.7) + robots.corridor_episodes(10, drift=0.7)
    return robots.write_episodes(tmp_path / "walks.npy", episodes)


def write_model(path, chunk, inputs=1):
    """Writes a policy whose chunk is always the same, from within a branch of an `If`."""
    tensor, node = helper.make_tensor_value_info, helper.make_node
    result = [tensor("chosen", TensorProto.FLOAT, None)]
    branch = helper.make_graph([node("Add", ["zeros", "chunk"], ["chosen"])], "branch", [], result)
    nodes = [
        node("MatMul", ["x", "w"], ["zeros"]),
        node("If", ["yes"], ["flat"], then_branch=branch, else_branch=branch),
        node("Reshape", ["flat", "shape"], ["actions"]),
    ]
    arrays = {"w": np.zeros((inputs, len(chunk)), "f4"), "chunk": np.float32(chunk)}
    arrays |= {"yes": np.array(True), "shape": np.array([-1, len(chunk), 1])}
    graph = helper.make_graph(
        nodes,
        "base",
        [tensor("x", TensorProto.FLOAT, ["batch", inputs])],
        [tensor("actions", TensorProto.FLOAT, ["batch", len(chunk), 1])],
        [numpy_helper.from_array(values, name) for name, values in arrays.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=8)
    path.write_bytes(model.SerializeToString())
    return str(path)


def assert_exports_agree(run, env, folder):
    policy = acme_explore.load_policy(acme_explore.export(run, out=folder / "same.npz"))
    model = Model(acme_explore.export(run, out=folder / "same.onnx").read_bytes(), 1)
    policy.reset()
    observation = env.reset(seed=0)[0]
    for _ in range(11):
        action = policy(observation)
        flat = policy.spec.flat_env_actions(action)[0]
        assert model([observation])[0] == approx(flat, abs=1e-3)
        observation = env.step(action)[0]
    return model.metadata


@pytest.mark.runs
def test_a_model_that_returns_chunks_is_corrected_within_a_bound(walks, tmp_path):
    base = write_model(tmp_path / "base.onnx", [0.26, 0.06, 0.16])  # It needs about 20 steps.
    settings = SMALL | {"max_steps": 3000, "eval_every": 3000, "checkpoint_every": 3000}
    settings |= {"prior": walks, "base_policy": base, "eval_at_start": True}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings)
    first, last = rows(run, "evaluation")
    assert 0.2 < first["success"] < 0.8 and last["success"] == 1

    (tmp_path / "base.onnx").unlink()
    assert acme_explore.evaluate(run)["return"] == last["return"]
    assert exported_successes(run, toys.Corridor(), tmp_path, version=8) == 1
    assert_exports_agree(run, toys.Corridor(), tmp_path)
    policy = acme_explore.load_run(run).policy
    taken = np.ravel([action for _, action in episode_of(policy, toys.Corridor(), 0)])
    bound = 2 * policy.weights["actions"]["std"]
    assert (abs(taken - np.resize([0.26, 0.06, 0.16], len(taken))) <= bound + 1e-6).all()


@pytest.mark.slow
def test_a_function_stays_outside_the_export(walks, tmp_path, capsys):
    settings = SMALL | {"prior": walks, "base_policy": "toys:walk_right", "max_steps": 100}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings | {"method": "auto"})
    path = acme_explore.export(run, out=tmp_path / "p.npz")
    assert "holds only the correction" in capsys.readouterr().err
    with pytest.raises(InputError, match="corrects a function, and holds no code"):
        acme_explore.load_policy(path)
    action = acme_explore.load_policy(path, base_policy=lambda _: [0.3])([0.1])
    model = Model(acme_explore.export(run, out=tmp_path / "p.onnx").read_bytes(), 1)
    inputs = {"observation": np.float32([[0.1]]), "base_action": np.float32([[0.3]]), **model.state}
    assert model.session.run(["action"], inputs)[0][0] == approx(action, abs=1e-5)


@pytest.mark.slow
def test_a_run_of_another_method_becomes_the_base(finished_run, tmp_path):
    changes = SMALL | {"max_steps": 100, "eval_at_start": True, "eval_episodes": 5}
    acme_explore.finetune(finished_run, changes, out=tmp_path / "run", launch="single")
    first, *_ = rows(tmp_path / "run", "evaluation")
    assert first["return"] == summary(finished_run)["final_return"]
    assert_exports_agree(tmp_path / "run", toys.Corridor(), tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["clone", "bc"])
def test_a_clone_goes_on_with_rewards(tmp_path, method):
    good = robots.write_episodes(tmp_path / "good.npy", robots.corridor_episodes(40, drift=0.7))
    settings = {"max_steps": 100, "eval_at_start": True}
    if method == "clone":
        settings["clone_steps"] = 100
    first = train_alone(CORRIDOR, tmp_path / "first", method=method, prior=good, max_steps=300)
    acme_explore.finetune(first, settings, out=tmp_path / "run", launch="single")
    assert summary(tmp_path / "run")["method"] == "scout"
    if method == "clone":
        assert acme_explore.load_run(tmp_path / "run").settings["input_noise"] == 0.75
    assert {row["success"] for row in rows(tmp_path / "run", "evaluation")} == {1}


@pytest.mark.slow
@pytest.mark.launchpad
def test_actors_in_their_own_processes_run_the_base(walks, tmp_path):
    settings = SMALL | {"prior": walks, "base_policy": write_model(tmp_path / "b.onnx", [1.0, 0.9])}
    result = acme_explore.train(CORRIDOR, settings | {"max_steps": 200}, out=tmp_path / "run")
    assert result["final_success"] == 1 and result["first_success_step"] < 50


@pytest.mark.parametrize(
    ("base", "message"),
    [
        ("missing.onnx", "is no .onnx or .npz file"),
        ("builtins:repr", "must give an action of 1 finite values"),
        ("toys:scripted", "raised TypeError"),
        ("wide.onnx", r"takes float32 of shape \(1, 3\)"),
        ("text.onnx", "is no ONNX model"),
    ],
)
def test_a_base_that_cannot_act_is_refused(walks, tmp_path, monkeypatch, base, message):
    monkeypatch.chdir(tmp_path)
    write_model(tmp_path / "wide.onnx", [1.0], inputs=3)
    (tmp_path / "text.onnx").write_text("hello")
    with pytest.raises(InputError, match=message):
        train_alone(CORRIDOR, tmp_path / "run", **SMALL, prior=walks, base_policy=base)
    assert not (tmp_path / "run").exists()


@pytest.mark.runs
def test_joint_targets_stay_near_the_pose_beside_a_discrete_gripper(tmp_path, capsys):
    logs = robots.write_episodes(tmp_path / "logs.npy", robots.gripper_episodes())
    run = train_alone(CORRIDOR, tmp_path / "run", **SMALL, **DEGREES, prior=logs, max_steps=400)
    assert "values shoulder, elbow are target positions" in capsys.readouterr().err
    assert summary(run)["final_success"] == 1
    spec = acme_explore.load_run(run).policy.spec
    for steps in (chunk.transitions() for chunk in read_whole_chunks(run)):
        leads = spec.to_env_action(steps.action)[:, :2] - steps.observation[:, :2]
        assert abs(leads).max() <= 1.5 * robots.LEAD + 1e-3

    metadata = assert_exports_agree(run, robots.Gripper(), tmp_path)
    assert metadata["action_names"] == ["shoulder", "elbow", "gripper"]
    assert metadata["action"]["parts"][1] == {"key": "gripper", "shape": [], "is_discrete": True}
    action = acme_explore.load_policy(tmp_path / "same.npz")([90.0, -90.0, 0.0])
    assert robots.Gripper.action_space.contains(action)


@pytest.mark.slow
def test_a_robots_model_states_its_rate_and_keeps_its_limits(tmp_path):
    logs = robots.write_episodes(tmp_path / "logs.npy", robots.gripper_episodes())
    settings = SMALL | DEGREES | {"control_hz": 100, "max_steps": 200, "eval_episodes": 2}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings, prior=logs)
    assert assert_exports_agree(run, robots.Gripper(), tmp_path)["rate_hz"] == 100
    assert "relative" in newest_checkpoint(run).policy


@pytest.mark.slow
def test_sac_learns_relative_targets_too_and_resumes_with_them(tmp_path):
    logs = robots.write_episodes(tmp_path / "logs.npy", robots.gripper_episodes())
    settings = {"env": "robots:Gripper", "max_episode_steps": 40, "prior": logs, "max_steps": 250}
    run = train_alone(CORRIDOR, tmp_path / "run", **settings)
    train_alone(CORRIDOR, run, resume=True, max_steps=300)
    for steps in (chunk.transitions() for chunk in read_whole_chunks(run)):
        assert abs(180 * steps.action[:, :2] - steps.observation[:, :2]).max() <= 1.51 * robots.LEAD
