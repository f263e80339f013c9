"""What earlier releases stored must always open. Never write the files in released/ anew."""

import inspect
import shutil

import pytest
import safetensors.numpy
import toys
from data_helpers import read
from helpers import ROOT, newest_checkpoint, rows
from pytest import approx

import acme_explore
from acme_explore import parts
from acme_explore.api.data.request import data_settings
from acme_explore.cli.commands import describe_run
from acme_explore.envs.tasks.latch import Latch
from acme_explore.runtime.storage.bundle import Bundle
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils.files import digest_of

RELEASED = ROOT / "tests/released"

# A run of each other family: its environment, its first action there, and its mean return.
FAMILIES = {
    "supe": (toys.Corridor, [0.147359], -20),
    "auto": (toys.Corridor, [-0.036645], -20),
    "auto_held": (toys.Corridor, [-0.053722], -20),
    "auto_learned": (toys.Corridor, [0.037831], -20),
    "auto_hindsight": (toys.Reach, [-0.060349, -0.028536], -10),
    "sunrise": (toys.Corridor, [0.093193], -20),
    "omega": (toys.Reach, [0.100410, 0.006695], -10),
    "gail": (toys.Corridor, [-0.439513], -20),
    "bco": (toys.Corridor, [0.760356], -4.5),
    "viskill": (lambda: acme_explore.Chained(Latch()), [0.041923, 0.098579], -25),
    "pixels": (toys.Studio, [0.918907], -3),
}

# The documented arguments. Those after `*` are given by keyword, and `=` marks the optional ones.
FUNCTIONS = {
    "train": "source overrides= * out launch= actors= resume=",
    "finetune": "run overrides= * out launch= actors= resume=",
    "train_seeds": "source overrides= * seeds out resume=",
    "sweep": "source grid * out launch= parallel= sbatch= dry_run=",
    "node": "source overrides= * cluster host out resume= actors=",
    "launch": "engine source overrides= * cluster out resume= dry_run=",
    "firewall": "cluster",
    "evaluate": "run * episodes= seed= video= captions= env= own_goals= best=",
    "write_report": "runs * out",
    "export": "run * out best=",
    "load_policy": "path",
    "inspect_data": "source overrides= * env= plot=",
    "import_data": "source overrides= * out env=",
    "generate_data": "env overrides= * out policy= steps= seed= noise= workers=",
    "export_data": "run * out",
    "relabel_data": "run source overrides= * out",
    "bench": "name * repeats= seconds= precision= sbx_python= install_sbx=",
    "presets": "",
    "studies": "",
    "doctor": "",
    "Subtask": "name steps threshold flags= tested= fixed=",
    "Chained": "simulator names=",
}
PARTS = {
    "Adam": "learning_rate",
    "Batch": "observation action reward mask next_observation",
    "CriticEnsemble": "input_size hidden_dims members",
    "Method": "settings build",
    "Mlp": "input_size hidden_dims output_size",
    "Policy": "observation_size hidden_dims action_size",
    "AgentSpec": "rule acting start_training online prior=",
    "StochasticActorCore": "action_size random_steps",
    "ReplaySource": "sampler labelers=",
    "UniformSampler": "layout minibatches size",
    "layout_of": "spec",
    "setting": "default description",
}


def test_a_policy_gives_the_same_action(tmp_path):
    exported_now = acme_explore.export(RELEASED / "run", out=tmp_path / "policy.npz")
    for path in RELEASED / "policy.npz", exported_now:
        assert acme_explore.load_policy(path)([0.25]) == approx([-0.42604846])


@pytest.mark.parametrize(
    ("version", "env", "action"),
    [
        (2, toys.Studio, [-0.556122]),
        (3, toys.Reach, [-0.056328, -0.021358]),
        (4, toys.Corridor, [-0.005127]),
    ],
)
def test_each_later_policy_format_gives_the_same_action(version, env, action):
    policy = acme_explore.load_policy(RELEASED / f"policy_{version}.npz")
    assert policy(env().reset(seed=0)[0]) == approx(action, abs=1e-5)


def test_a_dataset_gives_the_same_episodes():
    first, second = (episode.columns for episode in read(RELEASED / "dataset"))
    assert first["observation"].ravel().tolist() == [0, 0.25, 0.5, 0.75]
    assert first["action"].ravel().tolist()[:-1] == [1, 0.5, -1]
    assert second["observation"].ravel().tolist() == [-0.25, 0]


def test_a_run_is_reported_and_resumes(tmp_path):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run")
    figures = acme_explore.write_report(run, out=tmp_path / "report.html")["figures"]
    assert len(list(figures.glob("*.png"))) == 2
    summary = acme_explore.train(
        run / "config.yaml", {"max_steps": 260}, out=run, launch="single", resume=True
    )
    assert summary["critic_updates"] == 120
    assert [row["env_steps"] for row in rows(run, "evaluation")] == [200, 240, 260]


def test_a_summary_gets_the_newer_figures_from_the_metrics():
    summary = RunFolder(RELEASED / "run").read_summary()
    rates = [row["success"] for row in rows(RELEASED / "run", "evaluation")]
    assert (summary["held_step"], summary["mean_success"]) == (None, sum(rates) / len(rates))
    assert "held at step           never" in describe_run(summary)


def test_settings_keep_the_name_by_which_an_imported_dataset_is_known():
    assert digest_of(data_settings("pointmaze-large", {"prior_share": 0.5})) == "b93bbdb26780678d"
    changed = {"prior_share": 0.5, "prior_first": 0.5}
    assert digest_of(data_settings("pointmaze-large", changed)) != "b93bbdb26780678d"


def test_a_checkpoint_of_a_later_format_is_refused_and_left_alone(tmp_path):
    run = shutil.copytree(RELEASED / "run", tmp_path / "run")
    later = run / "checkpoints/step_0000000250.safetensors"
    later.write_bytes(Bundle({"format_version": 2, "sha256": "another checksum"}).encode())
    with pytest.raises(acme_explore.InputError, match="format version 2"):
        acme_explore.train(run / "config.yaml", out=run, launch="single", resume=True)
    assert later.exists()


@pytest.mark.parametrize("family", FAMILIES)
def test_a_run_of_each_family_evaluates_and_exports(tmp_path, family):
    env, action, mean_return = FAMILIES[family]
    assert acme_explore.evaluate(RELEASED / family)["return"] == mean_return
    path = acme_explore.export(RELEASED / family, out=tmp_path / "policy.npz")
    assert acme_explore.load_policy(path)(env().reset(seed=0)[0]) == approx(action, abs=1e-5)


def saved_arrays(run):
    """Returns the shape and type of each array in the run's only checkpoint."""
    (path,) = (run / "checkpoints").iterdir()
    arrays = safetensors.numpy.load_file(path)
    return {key: (array.shape, array.dtype) for key, array in arrays.items() if key != "info"}


@pytest.mark.runs
@pytest.mark.parametrize(
    ("family", "steps", "updates"),
    [
        ("supe", 132, 184),
        ("auto", 132, 184),
        ("auto_held", 132, 368),
        ("auto_learned", 132, 368),
        ("auto_hindsight", 130, 180),
        ("sunrise", 132, 92),
        ("omega", 192, 152),
        ("gail", 128, 16),
        ("bco", 128, 36),
        ("viskill", 300, 24),
        ("pixels", 132, 92),
    ],
)
def test_a_run_of_each_family_resumes_and_saves_the_same_keys(tmp_path, family, steps, updates):
    run = shutil.copytree(RELEASED / family, tmp_path / "run")
    summary = acme_explore.train(
        run / "config.yaml", {"max_steps": steps}, out=run, launch="single", resume=True
    )
    assert (summary["env_steps"], summary["critic_updates"]) == (steps, updates)
    assert rows(run, "evaluation")[:-1] == rows(RELEASED / family, "evaluation")
    assert saved_arrays(run).items() >= saved_arrays(RELEASED / family).items()


@pytest.mark.runs
def test_a_robots_run_resumes_with_its_unsaved_steps_and_gains_limits(tmp_path):
    run = shutil.copytree(RELEASED / "robot", tmp_path / "run")
    assert acme_explore.load_run(run).policy([0.25]) == approx([-0.254996], abs=1e-5)
    stored = stored_actions(run)
    (run / "checkpoints/step_0000000127.safetensors").unlink()  # Only the robot has seven steps.
    changes = {"prior": str(RELEASED / "robot_logs.csv"), "max_steps": 140, "eval_episodes": 0}
    assert (
        acme_explore.train(run / "config.yaml", changes, out=run, resume=True)["env_steps"] == 140
    )
    assert stored_actions(run)[:127] == stored and "limits" in newest_checkpoint(run).policy


def stored_actions(run):
    chunks = read_chunks(run, newest_checkpoint(run).log_position)
    return [action for chunk in chunks for action in chunk.action[:-1, 0]]


def test_an_onnx_model_gives_the_same_actions_as_its_run_does_now(tmp_path):
    policy_helpers = pytest.importorskip("policy_helpers")
    now = acme_explore.export(RELEASED / "auto_learned", out=tmp_path / "policy.onnx")
    old, new = (policy_helpers.Model(p.read_bytes(), 1) for p in (RELEASED / "policy.onnx", now))
    assert old.metadata["format_version"] == 1
    for position in 0.0, 0.3, -0.5:
        assert old([[position]]) == approx(new([[position]]), abs=1e-6)


def assert_takes(function, arguments):
    """Checks that calls with these arguments still bind. A later release may add optional ones."""
    signature, words = inspect.signature(function), arguments.split()
    names = [word.rstrip("=") for word in words]
    positional = names[: names.index("*")] if "*" in names else names
    assert list(signature.bind_partial(*positional).arguments) == positional
    assert set(names) - {"*"} <= signature.parameters.keys()
    signature.bind(**{name: None for name in names if name != "*"})
    signature.bind(**{word: None for word in words if word.isidentifier()})


@pytest.mark.parametrize("name", FUNCTIONS)
def test_a_public_function_takes_the_same_arguments(name):
    assert name in acme_explore.__all__
    assert_takes(getattr(acme_explore, name), FUNCTIONS[name])


@pytest.mark.parametrize("name", PARTS)
def test_a_part_takes_the_same_arguments(name):
    assert_takes(getattr(parts, name), PARTS[name])


def test_the_errors_keep_their_bases_and_attributes():
    assert issubclass(acme_explore.InputError, ValueError)
    failed, interrupted = acme_explore.RunFailed("learner", ""), acme_explore.RunInterrupted(2, {})
    assert isinstance(failed, RuntimeError) and failed.node == "learner"
    assert isinstance(interrupted, KeyboardInterrupt) and interrupted.summary == {}


@pytest.mark.runs
def test_an_algorithm_written_for_that_release_trains_and_exports(tmp_path, monkeypatch):
    """`curious.py.txt` is that release's example, with the parts under their present names."""
    monkeypatch.syspath_prepend(tmp_path)
    shutil.copy(RELEASED / "curious.py.txt", tmp_path / "released_curious.py")
    config = tmp_path / "config.yaml"
    config.write_text("{env: 'toys:Corridor', prior: random, prior_steps: 300, threads: 1}")
    own = {"method": "released_curious:method", "hidden_dims": [8], "start_training": 40}
    own |= {"max_steps": 60, "eval_episodes": 1}
    summary = acme_explore.train(config, own, out=tmp_path / "run", launch="single")
    assert summary["critic_updates"] == 20
    assert "world_loss" in rows(tmp_path / "run", "learner")[-1]
    path = acme_explore.export(tmp_path / "run", out=tmp_path / "policy.npz")
    assert acme_explore.load_policy(path)([0.25]).shape == (1,)
