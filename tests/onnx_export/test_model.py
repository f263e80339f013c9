"""ONNX Runtime gives the same actions as `load_policy`, over whole episodes, for every policy."""

import jax
import numpy as np
import pytest
import toys
from gymnasium import spaces
from helpers import run_command, run_python
from manual import blocks
from policy_helpers import (
    RELEASED,
    Model,
    Noise,
    episode_of,
    mlp,
    released,
    shaken,
    spec_of,
    untrained,
)

import acme_explore
from acme_explore.envs.chain import PROGRESS
from acme_explore.exported_policy import ExportedPolicy
from acme_explore.networks.numpy_mlp import ACTIVATIONS
from acme_explore.networks.policy_description import Head
from acme_explore.onnx_export.model import onnx_bytes
from acme_explore.specs.action_limits import limits_without_data

EPISODES = 3
FRAMES = ("step", "frames/front", "frames/wrist", "frames/depth")
HELD = ("step", "skill")


@pytest.fixture
def assert_same_actions(tmp_path):
    def check(weights, spec, env, states=(), options=(None,)):
        """Plays the episodes in two orders in one batch, and resets each row by itself."""
        exported = ExportedPolicy(weights, spec)
        (tmp_path / "policy.npz").write_bytes(exported.to_bytes())
        policy = acme_explore.load_policy(tmp_path / "policy.npz")
        episodes = [episode_of(policy, env, seed, o) for seed in range(EPISODES) for o in options]
        episodes.append(episodes[0][:3])  # So that the rows' episodes start at different steps.
        rows = [
            [(index, *step) for episode in order for index, step in enumerate(episode)]
            for order in (episodes, episodes[::-1])
        ]
        model = Model(onnx_bytes(exported), batch=2)
        assert sorted(model.state) == sorted(f"state/{name}" for name in states)
        for pair in zip(*rows, strict=True):
            indices, observations, expected = zip(*pair, strict=True)
            model.reset(np.array(indices) == 0)
            actions = model(observations)
            assert (actions.dtype, actions.shape) == (expected[0].dtype, np.shape(expected))
            np.testing.assert_allclose(actions, expected, rtol=0, atol=1e-5)
            assert all(env.action_space.contains(action) for action in map(np.asarray, actions))
        assert len({action.tobytes() for _, _, action in rows[0]}) > 1  # Or any model would pass.

    return check


@pytest.mark.parametrize("noise", [0, 0.3])
@pytest.mark.parametrize(
    ("name", "states"),
    [
        *((name, ()) for name in ("run", "sunrise", "omega", "gail", "bco")),
        *((name, HELD) for name in ("supe", "auto")),
        ("pixels", FRAMES),
        ("viskill", ("subgoal", "has_subgoal")),
    ],
)
def test_each_released_run(assert_same_actions, name, states, noise):
    weights, spec, env = released(name)
    assert_same_actions(shaken(weights, noise), spec, env, states)


@pytest.mark.parametrize(
    ("source", "overrides", "states"),
    [
        ("reach.yaml", {"env": "toys:Grid", "alg": "dqn"}, ()),
        ("reach.yaml", {"alg": "sac", "activ": "gelu"}, ()),
        ("imitate.yaml", {"method": "ppo", "recurrent_policy": True}, ["hidden"]),
        (
            "imitate.yaml",
            {"env": "toys:Cue", "method": "bc", "recurrent_policy": True, "fuse_states": ["clock"]},
            ["hidden"],
        ),
        ("imitate.yaml", {"env": "toys:Reach", "method": "bc", "use_goal": True}, ()),
        (
            "imitate.yaml",
            {"env": "toys:Studio", "method": "bc", "pixels": True, "depth_keys": ["depth"]}
            | {"encoder_channels": [4], "frame_stack": 1},
            (),
        ),
        (
            "studio.yaml",
            {"env": "maze/pixels-umaze", "goal": [3, 1], "depth_keys": None}
            | {"encoder_channels": [4, 4], "frame_stack": 2},
            ("step", "frames"),
        ),
        ("corridor.yaml", {"env": "toys:Camera", "observation_keys": ["image"]}, ()),
        ("corridor.yaml", {"env": "toys:Awkward"}, ()),
    ],
)
def test_the_networks_of_other_settings(assert_same_actions, source, overrides, states):
    assert_same_actions(*untrained(source, **overrides), states)


@pytest.mark.parametrize("activation", range(len(ACTIVATIONS)))
@pytest.mark.parametrize("members", [(), (3,)])
@pytest.mark.parametrize("head", Head)
def test_every_head_and_activation(assert_same_actions, head, members, activation):
    actions = (
        spaces.Discrete(4, start=-1) if head == Head.ACTION_VALUES else spaces.Box(-1, 2, (2,))
    )
    env = Noise(spaces.Box(-9, 9, (5,)), actions)
    weights = mlp(5, 16, 16, 2 if head == Head.DETERMINISTIC else 4, members=members, norm=True)
    weights |= {"head": np.int32(head), "activation": np.int32(activation)}
    assert_same_actions(weights, spec_of(env), env)


@pytest.mark.parametrize("name", ["inputs", "filter", "scales"])
def test_every_normaliser_far_outside_its_data(assert_same_actions, name):
    env = Noise(spaces.Box(-400, 400, (3,)), spaces.Box(-1, 1, (2,)))
    moments = {"mean": np.float32([1, -2, 3]), "std": np.float32([0.5, 20, 100])}
    columns = {"columns": np.array([2, 0, 1])}
    weights = mlp(3, 8, 4) | {name: moments | columns if name == "inputs" else moments}
    assert_same_actions(weights | (columns if name == "filter" else {}), spec_of(env), env)


@pytest.mark.parametrize(
    ("observations", "actions"),
    [
        (spaces.Box(-3, 3, (1, 3)), spaces.Box(-0.1, 0.3, (2, 2), np.float64)),
        (spaces.Box(-9, 9, ()), spaces.Box(-0.1, 0.3, ())),
        (spaces.Box(0, 255, (2, 2, 1), np.uint8), spaces.Box(-1, 1, (1,))),
        (spaces.Box(0, 3, (2, 2), np.uint8), spaces.Box(-1, 1, (1,), np.float16)),
        (
            spaces.Dict(
                action=spaces.MultiBinary(2), state=spaces.Dict(step=spaces.Box(-3, 3, (1,)))
            ),
            spaces.Box(-1, 1, (1,)),
        ),
    ],
)
def test_spaces_keep_their_shapes_types_and_bounds(assert_same_actions, observations, actions):
    env = Noise(observations, actions)
    spec = spec_of(env)
    weights = mlp(spec.observation_size, 8, 2 * spec.action_size) | {
        "head": np.int32(Head.UNSQUASHED)
    }
    assert_same_actions(weights, spec, env)


def test_depths_that_are_missing_out_of_range_or_between_levels(assert_same_actions):
    def edit(observation, rng):
        depth = ((rng.integers(-9, 265, 49) + 0.5) * 2 / 255).astype(np.float32)
        depth[rng.permutation(49)[:3]] = np.nan, np.inf, -np.inf
        return observation | {"depth": depth.reshape(7, 7)}

    weights, spec, studio = released("pixels")
    env = Noise(studio.observation_space, studio.action_space, edit)
    assert_same_actions(shaken(weights), spec, env, FRAMES)


def test_skills_whose_tanh_saturates(assert_same_actions):
    env = Noise(spaces.Box(-9, 9, (3,)), spaces.Box(-1, 1, (2,)))
    decoder = jax.tree.map(lambda values: values / 2, mlp(3 + 6, 8, 4))
    weights = mlp(3, 12) | {"decoder": decoder, "horizon": np.int32(2)}
    assert_same_actions(weights, spec_of(env), env, HELD)


@pytest.mark.parametrize("kind", ["alone", "fixed", "normalised", "off", "one"])
def test_chains_of_skills(assert_same_actions, kind):
    weights, spec, env = released("viskill")
    weights, states = shaken(weights, 0.2), ("subgoal", "has_subgoal")
    chain = weights["chain"]
    assert chain["is_on"]
    if kind == "fixed":
        chain["is_free"] = np.array([[False, True], [True, True]])
    elif kind == "normalised":
        chain["choosers"]["0"]["inputs"] = {"mean": np.ones(3, "f4"), "std": np.full(3, 0.3, "f4")}
    elif kind == "off":
        chain["is_on"], states = np.False_, ()
    elif kind == "one":
        weights, states = {"skills": {"0": weights["skills"]["0"]}}, ()
    options = (None, {"subtask": 0}, {"subtask": 1}) if kind == "alone" else (None,)
    assert_same_actions(weights, spec, env, states, options)


def test_a_longer_chain_chooses_again_for_each_subtask(assert_same_actions):
    class Longer(toys.LooseLatch):
        subtasks = tuple(acme_explore.Subtask(name, 4, 9.0) for name in "abc")

        def subgoal(self, index):
            return super().subgoal(index // 2)

        def end(self, index):
            pass

    env = acme_explore.Chained(Longer())
    spec = spec_of(env)
    state, desired, progress = (
        spec.columns([k], "") for k in ("observation", "desired_goal", PROGRESS)
    )
    skill = mlp(spec.observation_size, 8, 4)
    chain = {"progress": progress, "state": state, "desired": desired.reshape(3, 2)}
    chain |= {"starts": np.array([0, 4, 8]), "is_free": np.ones((3, 2), bool), "is_on": np.True_}
    chain |= {"bound": np.float32(0.7), "choosers": {"0": mlp(3, 4), "1": mlp(3, 5, 4)}}
    weights = {"skills": {str(i): shaken(skill, 0.1 * i) for i in range(3)}, "chain": chain}
    assert_same_actions(weights, spec, env, ("subgoal", "has_subgoal"))


def test_the_command_writes_a_model_that_the_docs_example_runs(tmp_path):
    result = run_command("export", RELEASED / "pixels", "--out", tmp_path / "policy.onnx")
    assert result.returncode == 0, result.stderr
    policy = acme_explore.load_policy(
        acme_explore.export(RELEASED / "pixels", out=tmp_path / "p.npz")
    )
    steps = episode_of(policy, toys.Studio(), seed=0)
    np.savez(tmp_path / "episode.npz", **{k: [o[k] for o, _ in steps] for k in steps[0][0]})
    code = f"""import sys; sys.modules["acme_explore"] = None
{blocks("export.md#onnx", "python")[0]}
episode, state = np.load("episode.npz"), initial_state()
for step in range({len(steps)}):
    action, state = act({{key: episode[key][step] for key in episode}}, state)
    print(*action)"""
    printed = run_python("-c", code, cwd=tmp_path)
    actions = list(map(float, printed.stdout.split()))
    assert actions == pytest.approx([action[0] for _, action in steps], abs=1e-5), printed.stderr


@pytest.mark.parametrize(
    ("name", "states", "pose"),
    [("run", (), False), ("run", (), True), ("supe", HELD, True), ("pixels", FRAMES, True)],
)
def test_a_robots_limits(assert_same_actions, name, states, pose):
    weights, spec, env = released(name)
    limits = limits_without_data(spec, 0.05) | {"largest": np.array([0.3])}
    if pose:
        limits |= {"pose_columns": np.array([0]), "pose_distance": np.array([0.2])}
        limits |= {"pose_scale": np.array([0.5]), "pose_offset": np.array([0.1])}
    weights = shaken(weights) | {"limits": limits}
    assert_same_actions(weights, spec, env, (*states, "action", "has_acted"))
    actions = np.array([a for _, a in episode_of(ExportedPolicy(weights, spec), env, seed=0)])
    assert abs(np.diff(actions, axis=0, prepend=0)).max() == pytest.approx(0.05)


@pytest.mark.parametrize("steps", [1, 3])
def test_edited_actions_that_are_taken_together(assert_same_actions, steps):
    env = Noise(spaces.Box(-2, 2, (3,)), spaces.Box(-1, 3, (2,)))
    units = {"offset": np.float32([0.1, -0.2]), "std": np.float32([0.5, 0.3])}
    units["slope"] = np.float32([1.1, 0.6])
    weights = mlp(4, 8, 2 * steps * 2) | {"edit": mlp(4, 8, 2), "actions": units}
    weights["scales"] = {"mean": np.float32([0.1, 0, -0.2]), "std": np.float32([1, 2, 0.5])}
    weights["differences"] = {"w": np.float32([[3], [0], [-3]]), "b": np.float32([0.2])}
    weights["open_loop"] = {
        "steps": np.int32(steps),
        "unit": units["std"],
        "bound": np.float32(0.7),
    }
    assert_same_actions(weights, spec_of(env), env, ("step", "plan"))


@pytest.mark.parametrize("horizon", [1, 3])
def test_a_route_with_its_goals_and_detours(assert_same_actions, horizon):
    env, rng = Noise(spaces.Box(-1, 1, (3,)), spaces.Box(-1, 3, (2,))), np.random.default_rng(0)
    sizes = {"projection": 3, "nodes": 20, "subgoals": 20, "goals": 4, "detours": 4}
    # At this scale the agent is often stuck, and often beyond the limit on speed.
    route = {k: rng.normal(0, 0.4, (rows, 2)).astype(np.float32) for k, rows in sizes.items()}
    route |= {"horizon": np.int32(horizon), "speed": np.float32(1.2), "lead": np.float32(0.5)}
    route |= {"has_arrived": np.arange(20) < 8, "effort": np.float32(0.8)}
    scales = {"mean": np.float32([0.1, 0, -0.2]), "std": np.float32([1, 2, 0.5])}
    weights = mlp(3 + 4, 8, 2) | {"route": route, "scales": scales}
    assert_same_actions(weights, spec_of(env), env, ("step", "mark", "is_stuck"))
    assert ExportedPolicy(weights, spec_of(env))._format_version() == 8
    del route["effort"]
    assert ExportedPolicy(weights, spec_of(env))._format_version() == 6


@pytest.mark.parametrize("reading", [np.nan, -np.inf, np.finfo("f4").max])
def test_a_reading_that_is_not_finite_is_flagged_and_a_robot_keeps_its_action(reading):
    weights, spec, _ = released("supe")
    plain = Model(onnx_bytes(ExportedPolicy(weights, spec)), batch=2)
    assert plain([[0.1], [reading]])[1] == 0 and plain.is_finite.tolist() == [True, False]
    assert np.isfinite(plain([[0.1], [0.1]])).all() and plain.is_finite.all()

    policy = ExportedPolicy(weights | {"limits": limits_without_data(spec, 0.001)}, spec)
    robot = Model(onnx_bytes(policy), batch=1)
    actions = [robot([[each]]).item() for each in (reading, 0.1, 0.1, reading, 0.1)]
    assert actions == pytest.approx([0, 0.001, 0.002, 0.002, 0.003])
    with pytest.raises(acme_explore.InputError, match="NaN or infinite"):
        policy([reading])


@pytest.mark.parametrize("name", ["policy.pt", "policy.onnx.gz", "policy.npy"])
def test_an_unknown_suffix_is_refused_before_anything_is_read(tmp_path, name):
    with pytest.raises(acme_explore.InputError, match=r"\.npz for NumPy, or in \.onnx"):
        acme_explore.export(tmp_path / "no run", out=tmp_path / "new" / name)
    assert not list(tmp_path.iterdir())


def test_a_suffix_may_be_in_capitals_and_no_suffix_means_numpy(tmp_path):
    onnx = acme_explore.export(RELEASED / "run", out=tmp_path / "P.ONNX")
    model = Model(onnx.read_bytes(), batch=1)
    assert model.metadata == {
        "format_version": 2,
        "observations": {"observation": {"key": None, "dtype": "float32", "shape": [1]}},
        "states": {},
        "action": {"low": [-1], "high": [1]},
        "cameras": [],
        **dict.fromkeys(["action_names", "observation_names", "rate_hz"]),
    }
    for name in "P.NPZ", "policy":
        policy = acme_explore.load_policy(
            acme_explore.export(RELEASED / "run", out=tmp_path / name)
        )
        assert policy([0.25]) == pytest.approx(model([[0.25]])[0], abs=1e-5)
    with pytest.raises(acme_explore.InputError, match="ONNX Runtime"):
        acme_explore.load_policy(onnx)


def test_the_docs_play_an_episode_with_numpy(tmp_path, monkeypatch):
    acme_explore.export(RELEASED / "auto", out=tmp_path / "policy.npz")
    monkeypatch.chdir(tmp_path)
    example = {}
    exec(blocks("export.md#with-numpy", "python")[0], example)
    assert example["play"](toys.Corridor()) == -20
