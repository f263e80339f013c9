"""Which of a run's policies is kept, and which is given."""

import shutil

import numpy as np
import pytest
from helpers import newest_checkpoint, rows, same_bits

import acme_explore
from acme_explore import InputError
from acme_explore.cli.main import main
from acme_explore.report.metrics import MetricsFile
from acme_explore.runtime.storage import best
from acme_explore.runtime.storage.restore import open_policy
from acme_explore.utils import trees


def evaluation(step, success, episodes=20, **more):
    return {
        "source": "evaluation",
        "env_steps": step,
        "success": success,
        "episodes": episodes,
    } | more


def evaluate_in_turn(folder, evaluations, policy=lambda step: {"w": np.array(step)}):
    keeper, metrics = best.BestPolicyKeeper(folder), MetricsFile(folder / "metrics.jsonl", 0)
    for row in evaluations:
        best.keep_candidate(folder, row["env_steps"], policy(row["env_steps"]))
        metrics.write(row)
        keeper.write(row)
    metrics.close()


def test_the_best_policy_is_the_later_of_equals_and_outlasts_its_metrics(tmp_path):
    evaluate_in_turn(tmp_path, [evaluation(*each) for each in enumerate([0.9, 0.2, 0.9, 0.5], 1)])
    assert best.best_policy(tmp_path).weights == {"w": 3}
    assert len(list(tmp_path.glob("policies/*"))) == 2
    evaluate_in_turn(tmp_path, [evaluation(step, 0.1) for step in (1, 2, 3)])  # From step 0 again.
    assert best.best_policy(tmp_path)[:2] == (evaluation(3, 0.9), {"w": 3})


def test_the_return_breaks_a_tie_and_the_environments_success_outranks_a_classifiers(tmp_path):
    own = [(0.5, -9), (0.5, -20), (0.1, 0)]
    curve = [evaluation(n, n / 2, env_success=s, **{"return": r}) for n, (s, r) in enumerate(own)]
    evaluate_in_turn(tmp_path, curve)
    assert best.best_policy(tmp_path).step == 0


def test_another_classifier_starts_the_ranking_again(tmp_path):
    evaluate_in_turn(tmp_path, [evaluation(5, 1.0)])
    best.BestPolicyKeeper(tmp_path, classifier="another")
    assert (
        best.best_policy(tmp_path) is None
        and (tmp_path / "policies/best_at_5.safetensors").exists()
    )


@pytest.mark.parametrize(
    ("newest", "kept", "expected"),
    [
        # Two standard errors of these differences are 0.296 and 0.290.
        (evaluation(2, 0.55), evaluation(1, 0.8), False),
        (evaluation(2, 0.5), evaluation(1, 0.8), True),
        (evaluation(2, 0.0, episodes=2), evaluation(1, 0.5, episodes=2), False),
        # Here they are 2 * sqrt(2 * 100 / 19) = 6.49.
        *(
            (
                evaluation(2, None, **{"return": mean, "return_std": 10}),
                evaluation(1, None, **{"return": 0, "return_std": 10}),
                expected,
            )
            for mean, expected in ((-6.4, False), (-6.6, True))
        ),
    ],
)
def test_clearly_worse_means_by_over_two_standard_errors(newest, kept, expected):
    assert best.is_clearly_worse(newest, kept) == expected


def test_a_run_keeps_its_best_policy_with_no_setting(finished_run):
    kept = best.best_policy(finished_run)
    assert kept.evaluation["success"] == max(
        row["success"] for row in rows(finished_run, "evaluation")
    )
    assert acme_explore.evaluate(finished_run, best=True)["return"] == kept.evaluation["return"]
    assert len(list(finished_run.glob("policies/*"))) == 2


@pytest.fixture
def fallen(finished_run, tmp_path):
    """Makes a run whose success falls from 1 to a given rate. Its best policy's weights are 0."""

    def make(success):
        run = shutil.copytree(finished_run, tmp_path / "run", ignore=lambda *_: ["policies"])
        zeros = trees.map_with_path(lambda _, leaf: 0 * leaf, newest_checkpoint(run).policy)
        evaluate_in_turn(run, [evaluation(200, 1.0), evaluation(600, success)], lambda step: zeros)
        return run

    return make


@pytest.mark.parametrize(
    ("success", "options", "which"),
    [
        (0.2, [], "best"),
        (0.9, [], "newest"),
        (0.2, ["--newest"], "newest"),
        (0.9, ["--best"], "best"),
    ],
)
def test_export_says_which_policy_it_gives(fallen, tmp_path, capsys, success, options, which):
    assert main(["export", str(fallen(success)), *options, "--out", str(tmp_path / "p.npz")]) == 0
    assert f"Using the {which} policy" in capsys.readouterr().err
    assert (acme_explore.load_policy(tmp_path / "p.npz")([0.3]) == 0) == (which == "best")


def test_a_run_gives_its_best_policy_and_eval_scores_the_newest(fallen):
    run = acme_explore.load_run(fallen(0.2))
    assert run.policy([0.3]) == run.best_policy([0.3]) == 0 != run.newest_policy([0.3])
    assert run.evaluate(1)["env_steps"] == 200
    assert acme_explore.evaluate(run.path, episodes=1)["env_steps"] == 600


def test_the_policy_that_stopped_a_run_is_given_until_the_run_resumes(fallen):
    run = fallen(0.9)
    best.keep_candidate(run, 590, {"w": np.array(590)})
    best.keep_as_stopped(run, evaluation(590, 0.9))
    assert [open_policy(run, best).step for best in (None, True, False)] == [590, 200, 600]
    assert open_policy(run).weights == {"w": 590}
    best.keep_as_stopped(run, evaluation(590, 0.1))  # As by a callback that has lost patience.
    assert open_policy(run).step == 200
    best.BestPolicyKeeper(run)
    assert open_policy(run).step == 600


def test_the_best_policy_is_given_if_no_checkpoint_can_be_read(fallen):
    run = fallen(0.9)
    for path in run.glob("checkpoints/*"):
        path.write_bytes(b"damaged")
    assert same_bits(open_policy(run).weights, best.best_policy(run).weights)
    with pytest.raises(InputError, match="damaged"):
        open_policy(run, best=False)
