"""Several seeds in one compiled program."""

import numpy as np
import pytest
from helpers import CORRIDOR, newest_checkpoint, rows, same_bits, summary

import acme_explore
from acme_explore.cli.main import main
from acme_explore.utils import trees

SHORT = {"max_steps": 230}  # Short, so that rounding differences stay small.


def states(run):
    return newest_checkpoint(run).states


@pytest.mark.runs
@pytest.mark.parametrize("settings", [{}, {"labelers": "nodes", "bc_pretrain_rollin": 0.5}])
def test_each_seed_trains_as_it_would_alone(tmp_path, train, settings):
    settings = {**SHORT, **settings, "bc_pretrain_steps": 5}
    acme_explore.train_seeds(CORRIDOR, settings, seeds=[7, 3], out=tmp_path)
    alone = trees.flatten(states(train(seed=3, **settings)))
    for together, expected in zip(trees.flatten(states(tmp_path / "seed_3")), alone, strict=True):
        np.testing.assert_allclose(together, expected, atol=2e-3, rtol=1e-3)
    assert not np.allclose(trees.flatten(states(tmp_path / "seed_7"))[-1], alone[-1], atol=0.01)


@pytest.mark.runs
def test_seeds_learn_resume_and_do_not_affect_one_another(tmp_path, capfd):
    first, second = tmp_path / "first", tmp_path / "second"
    words = ["train", str(CORRIDOR), "--launch", "single", "--seeds"]
    assert main([*words, "0,1", "--out", str(first)]) == 0
    assert f"The run is in {first}/seed_1" in capfd.readouterr().out
    assert [summary(first / f"seed_{seed}")["final_success"] for seed in (0, 1)] == [1, 1]

    # Seed 1 resumes from an earlier checkpoint, together with a new seed that starts at step 0.
    acme_explore.train_seeds(CORRIDOR, seeds=[2, 1], out=second)
    max(second.glob("seed_1/checkpoints/*")).unlink()
    acme_explore.train_seeds(CORRIDOR, seeds=[1, 4], out=second, resume=True)
    assert same_bits(states(second / "seed_1"), states(first / "seed_1"))
    assert rows(second / "seed_4", "learner")[-1]["critic_updates"] == 800


@pytest.mark.runs
def test_a_failing_seed_does_not_stop_the_others(tmp_path):
    settings = {**SHORT, "env": "toys:Unlucky", "method": "online"}
    with pytest.raises(acme_explore.RunFailed, match="unlucky"):
        acme_explore.train_seeds(CORRIDOR, settings, seeds=[0, 1], out=tmp_path)
    statuses = [summary(tmp_path / f"seed_{seed}")["status"] for seed in (0, 1)]
    assert statuses == ["failed", "finished"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--seeds", "0,1"], "Add --launch single"),
        (["--seeds", "0,0", "--launch", "single"], "different seeds"),
        (["--seeds", "0,-1", "--launch", "single"], "seed=-1"),
        (["--seeds", "0,1", "--launch", "single", "seed=2"], "Leave out one"),
        (["--seeds", "0,1", "--launch", "single", "--resume"], "holds no run"),
    ],
)
def test_bad_requests_create_nothing(tmp_path, capfd, words, message):
    assert main(["train", str(CORRIDOR), *words, "--out", str(tmp_path / "out")]) == 2
    assert message in capfd.readouterr().err and not (tmp_path / "out").exists()
