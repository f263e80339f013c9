"""Runs of `auto` from when it was an algorithm of its own open as what they were."""

import shutil

import pytest
from helpers import ROOT

from acme_explore.config import sources
from acme_explore.runtime.configure import resolve, resolve_resumed
from acme_explore.runtime.storage.run_folder import RunFolder

RELEASED = ROOT / "tests/released"


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ("auto", {"method": "supe_counts", "skills": "held", "normalize_rewards": False}),
        ("auto_held", {"method": "supe_counts", "skills": "held", "normalize_rewards": True}),
        ("auto_learned", {"method": "supe_counts", "skills": "learned"}),
        ("auto_hindsight", {"method": "dex_scaled", "aux_weight": 0}),
    ],
)
def test_a_run_opens_and_resumes_as_the_method_that_it_ran(run, expected):
    folder = RunFolder(RELEASED / run)
    stored, as_written = folder.read_config(), sources.read_file(folder.config)
    command = as_written["origin"]["overrides"]
    for config in (
        resolve(stored, {}),
        resolve(as_written, {}),
        resolve_resumed(stored, "task.yaml", {"method": "auto"}, {}),
        resolve_resumed(stored, "task.yaml", {}, command),
    ):
        assert config.flat().items() >= expected.items()
        assert config.choice.method == expected["method"]


def test_a_run_keeps_the_hold_that_it_was_trained_with(tmp_path):
    """The default hold follows the time limit, which release 0.1.0 sometimes overlooked."""
    folder = RunFolder(shutil.copytree(RELEASED / "auto", tmp_path / "run"))
    as_written = sources.read_file(folder.config) | {"skill_horizon": None}
    folder.config.write_text(sources.to_yaml(as_written))
    for values in as_written, {"method": "auto"}:
        config = resolve_resumed(folder.read_config(), "task.yaml", values, {})
        assert config.agent.skill_horizon == 2
