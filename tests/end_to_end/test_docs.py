"""The manual's code and references.

`test_docs_commands.py` types its commands, and `make docs` checks its links.
"""

import os
import re

import numpy as np
import pytest
import yaml
from helpers import CORRIDOR, ROOT, LiveRun, run_python, summary, train_alone
from manual import PAGES, blocks, commands, python_module, text_of
from toys import Awkward

import acme_explore
from acme_explore.cli.arguments import make_parser
from acme_explore.config import sources
from acme_explore.report.metric_reference import metrics_reference
from acme_explore.runtime.configure import resolve


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_commands_have_todays_options_presets_and_settings(page):
    for words in commands(page):
        settings = [word for word in words if re.match(r"\w+=", word)]
        options = make_parser().parse_args([word for word in words if word not in settings])
        needs_own_file = re.search(r"curious|variants|(reach|arm)\.yaml", " ".join(words))
        if words[0] in ("train", "launch", "node") and not needs_own_file:
            resolve(sources.read_source(options.source), sources.parse_overrides(settings))


@pytest.mark.parametrize(
    "page", ["environments.md", "environments.md#pixels", "robots.md", "cameras.md"]
)
def test_config_files_are_valid(page):
    values = yaml.safe_load(blocks(page, "yaml")[0])
    assert values.keys() <= resolve({"env": "Pendulum-v1"} | values, {}).flat().keys()


def test_the_metrics_page_is_todays():
    assert metrics_reference() in (ROOT / "docs/metrics.md").read_text()


def test_the_api_page_lists_every_public_name():
    listed = re.findall(r"^::: acme_explore\.(\w+)$", text_of("api.md"), re.MULTILINE)
    assert sorted(listed) == sorted([*acme_explore.__all__, "parts"])


@pytest.fixture
def curious(tmp_path, monkeypatch):
    """The example algorithm, as a module outside the package, and a config for the corridor."""
    python_module("own-algorithm.md", "curious", tmp_path, monkeypatch)
    (tmp_path / "run.yaml").write_text(CORRIDOR.read_text())
    return tmp_path / "run.yaml"


def test_an_algorithm_from_outside_learns_and_exports(curious, tmp_path):
    run = train_alone(curious, tmp_path / "run", method="curious:method", max_steps=1000)
    assert (summary(run)["final_success"], summary(run)["critic_updates"]) == (1, 800)
    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "policy.npz"))
    assert policy([0.4]) > 0


@pytest.mark.runs
def test_that_algorithms_command_runs_its_labeler_as_a_node(curious, tmp_path):
    ((*words, _, _),) = commands("own-algorithm.md")
    with LiveRun(tmp_path / "run", "max_steps=1200", "eval_episodes=1", command=words) as run:
        assert run.finish() == 0, run.stderr
    assert summary(run.out)["critic_updates"] == 200 and run.log("world_model")


@pytest.mark.runs
def test_the_example_environment_is_learned(tmp_path):
    (tmp_path / "my_robot.py").write_text(blocks("environments.md", "python")[0])
    (tmp_path / "reach.yaml").write_text(blocks("environments.md", "yaml")[0])
    words = commands("environments.md")[0]
    result = run_python("-m", "acme_explore", *words, "--launch=single", cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    assert summary(tmp_path / words[-1])["final_success"] >= 0.8


@pytest.mark.runs
def test_the_python_example_runs(tmp_path):
    code = blocks("python.md", "python")[0].replace("20_000", "300")
    result = run_python("-c", code, cwd=tmp_path, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert re.search(r"'episodes': 20.*\n\[ ?-?\d.*\]\n$", result.stdout), result.stderr


def test_the_example_reader_reads_csv(tmp_path):
    (tmp_path / "logs").mkdir()
    np.savetxt(tmp_path / "logs/a.csv", np.ones((5, 9)), delimiter=",")
    (tmp_path / "mine.py").write_text(blocks("formats.md", "python")[0])
    words = "data", "inspect", "logs", "prior_reader=mine:read", "--json"
    result = run_python("-m", "acme_explore", *words, cwd=tmp_path)
    assert '"transitions": 4' in result.stdout, result.stderr


@pytest.mark.runs
def test_an_export_keeps_its_scaling_and_the_docs_read_it_with_numpy_alone(train, tmp_path):
    run = train(env="toys:Awkward", method="online", max_steps=10, max_episode_steps=5)
    policy = acme_explore.load_policy(acme_explore.export(run, out=tmp_path / "policy.npz"))
    action = policy(Awkward().observe(0.5))
    assert Awkward.action_space.contains(action)
    assert policy([[1, 2, 3, 0.5]] * 2) == pytest.approx(np.array([action, action]), abs=1e-5)

    (snippet,) = blocks("stored-formats.md", "python")
    code = f"""{snippet}
import acme_explore, sys
same = acme_explore.load_policy("policy.npz")([1, 2, 3, 0.5])
assert not {{"jax", "tensorflow", "gymnasium", "acme", "pydantic"}} & sys.modules.keys()
print(act([1, 2, 3, 0.5])[0], same[0])"""
    printed = run_python("-c", code, cwd=tmp_path).stdout.split()
    assert list(map(float, printed)) == pytest.approx([action[0]] * 2, abs=1e-5)
