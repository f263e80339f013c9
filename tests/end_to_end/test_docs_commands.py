"""Types each page's commands in order, as a reader would, with only their lengths cut."""

import itertools
import shutil

import pytest
from helpers import ROOT, run_python, shared_file, train_alone
from manual import blocks, commands

TRAINING = ("train", "finetune", "sweep")
# The settings that shorten a command with this word, or give it the steps that it needs.
CUTS = {
    "method=supe": ["vae_steps=5"],
    "method=scout": ["clone_steps=5"],
    "method=planner": ["clone_steps=5"],
    "pixelmaze": ["icvf_steps=2", "prior_steps=500"],
    "pointmaze-large": ["prior_steps=2000"],
    "pointmaze-umaze": ["prior_steps=2000"],
    "antmaze-medium-cpu": ["prior_steps=400"],
    "door-cpu": ["prior_steps=400"],
    "auto-cube": ["prior_steps=400"],
    "viskill-latch": ["skill_steps=100", "prior_steps=150"],
    "bc-pendulum": ["max_steps=2"],
    "bc-minigrid": ["max_steps=2"],
    "gail-minigrid": ["max_steps=1024"],
    "gaifo-minigrid": ["max_steps=1024"],
    "gaifo-pendulum": ["max_steps=2048"],
    "generate": ["--steps=200", "--workers=1"],
    "relabel": ["prior_steps=2000"],
}
COUNT_SUCCESSES = """
arm, successes = Arm(), 0
for seed in range(200):
    observation, state, is_in = arm.reset(seed=seed)[0], initial_state(), False
    while not is_in and arm.steps < 40:  # The operator would then take over.
        action, state = act(observation, state)
        observation, _, is_in, *_ = arm.step(action)
    successes += is_in
print(successes)
"""


@pytest.fixture(scope="module")
def readers_files(tmp_path_factory):
    """A folder with the files that the pages assume the reader has."""
    folder = tmp_path_factory.mktemp("reader")
    assert run_python("-c", blocks("data.md", "python")[0], cwd=folder).returncode == 0
    for name in "trajectories.hdf5", "expert.npz", "observations.npz":
        shutil.copy(folder / "swings.npz", folder / name)  # The content decides the format.
    (folder / "my_module.py").write_text("def reach(observation):\n    return [0.0] * 4\n")
    (folder / "mine.yaml").write_text((ROOT / "configs/pendulum.yaml").read_text())
    study = blocks("sweeps.md", "yaml")[0]
    (folder / "study.yaml").write_text(study.replace("seed: [0, 1, 2]", "prior_steps: [2000]"))
    return folder


@pytest.fixture(scope="module")
def maze_run(tmp_path_factory):
    short = {"max_steps": 300, "prior_steps": 2000, "eval_episodes": 1}
    short |= {"start_training": 250, "labeler_start": 250}  # `data relabel` needs a reward model.
    return train_alone("pointmaze-large", tmp_path_factory.mktemp("maze"), **short)


def shortened(words):
    naming = words[:2] if words[0] == "data" else words
    settings = [cut for word in naming for cut in CUTS.get(word, ())]
    if words[0] in ("train", "finetune") and settings:
        settings.append("--allow-unused")  # Not every method or source uses these cuts.
    if words[0] in TRAINING:
        lengths = [word for word in words if word.startswith("max_steps=")]
        words = [word.replace("0,1,2", "0") for word in words if word not in lengths]
        if not any(cut.startswith("max_steps=") for cut in settings):
            settings.append("max_steps=400" if lengths else "max_steps=300")
        settings += ["eval_episodes=1", "--launch=single"]
    return [*words, *settings]


def assert_command_works(words, folder):
    """Runs the command, checks that it wrote its outputs, and returns the finished process."""
    result = run_python("-m", "acme_explore", *words, cwd=folder)
    assert result.returncode == 0, (words, result.stderr)
    for option, path in itertools.pairwise(words):
        assert option not in ("--out", "--video", "--plot") or (folder / path).exists(), words
    return result


def assert_commands_work(page, folder):
    # The tests of clusters have the hosts that `launch` needs.
    typed = [words for words in commands(page) if words[0] != "launch"]
    assert typed
    for words in typed:
        assert_command_works(shortened(words), folder)


@pytest.fixture
def folder(readers_files, maze_run, tmp_path):
    shutil.copytree(maze_run, tmp_path / "reader/runs/maze")
    return shutil.copytree(readers_files, tmp_path / "reader", dirs_exist_ok=True)


@pytest.mark.parametrize(
    "page",
    [
        pytest.param("install.md", marks=pytest.mark.runs),
        pytest.param("which-method.md", marks=pytest.mark.slow),
    ],
)
def test_the_commands_for_getting_started(readers_files, tmp_path, page):
    assert_commands_work(page, shutil.copytree(readers_files, tmp_path / "reader"))


@pytest.mark.runs
def test_the_data_guide_goes_from_numpy_arrays_to_a_run(tmp_path):
    assert run_python("-c", blocks("data.md", "python")[0], cwd=tmp_path).returncode == 0
    inspect, train = commands("data.md")
    assert "No warnings" in assert_command_works(inspect, tmp_path).stdout
    shorter = "max_steps=1100", "eval_episodes=1", "--launch=single"
    result = assert_command_works([*train, *shorter], tmp_path)
    assert "10,000 transitions in 50 episodes" in result.stderr and "Finished" in result.stdout


@pytest.mark.runs
def test_the_robot_guide_goes_from_logs_to_a_policy_that_works(tmp_path):
    arm, make_logs = blocks("robots.md", "python")
    (tmp_path / "my_arm.py").write_text(arm)
    settings = blocks("robots.md", "yaml")[0].replace("control_hz: 10", "control_hz: 200")
    (tmp_path / "arm.yaml").write_text(f"{settings}threads: 1\n")
    assert run_python("-c", make_logs, cwd=tmp_path).returncode == 0
    printed = {words[0]: assert_command_works(words, tmp_path) for words in commands("robots.md")}
    assert "No warnings" in printed["data"].stdout and "parked" in printed["train"].stdout
    assert "Going on from" in printed["finetune"].stderr
    assert "Policy at step" in printed["eval"].stdout and "parked" in printed["eval"].stdout
    # The updates follow the clock, so each run differs, and five episodes say too little.
    (runner,) = blocks("export.md#onnx", "python")
    result = run_python("-c", "\n".join([arm, runner, COUNT_SUCCESSES]), cwd=tmp_path)
    assert int(result.stdout) >= 150, result.stderr


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [
        *("commands.md", "environments.md#pixels", "sweeps.md"),
        *("auto.md", "scout.md", "planner.md", "explore.md", "supe.md", "sunrise.md"),
        *("goals.md", "imitation.md"),
    ],
)
def test_a_pages_commands(folder, page):
    assert_commands_work(page, folder)


@pytest.mark.slow
def test_the_commands_for_skills(folder):
    shutil.copy(shared_file("her_npz/data_fetch_random_10.npz"), folder / "demos.npz")
    assert_commands_work("skills.md", folder)


@pytest.mark.slow
def test_the_commands_for_runs_and_reports(folder):
    for copy in "sweep/first", "another":
        shutil.copytree(folder / "runs/maze", folder / "runs" / copy)
    for page in "runs.md", "improving.md", "report.md":
        assert_commands_work(page, folder)
