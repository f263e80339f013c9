"""A resumed run erases no experience, and reads no more of an earlier run than it began with."""

import re
import shlex
import shutil

import pytest
from helpers import CORRIDOR, rows, train_alone

import acme_explore
from acme_explore import InputError
from acme_explore.cli.main import main
from acme_explore.data.source import no_progress
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.prepare import Request, prepare
from acme_explore.runtime.storage.checkpoints import list_checkpoints
from acme_explore.runtime.storage.run_folder import RunFolder


def exported_steps(message, out):
    """Types the command that a message advises, and returns the steps of the dataset."""
    words = shlex.split(re.search(r"`acme-explore (data export .*) DIR`", message)[1])
    assert main([*words, str(out)]) == 0
    return acme_explore.inspect_data(out)["transitions"]


@pytest.mark.runs
def test_a_run_that_loses_its_checkpoints_keeps_its_experience(finished_run, tmp_path, capfd):
    run = shutil.copytree(finished_run, tmp_path / "run")
    for path in list_checkpoints(run):
        path.write_bytes(b"damaged")
    with pytest.raises(InputError, match="is damaged") as refusal:
        train_alone(CORRIDOR, run, resume=True)
    assert exported_steps(str(refusal.value), tmp_path / "first") == 600

    shutil.rmtree(run / "checkpoints")
    train_alone(CORRIDOR, run, resume=True, max_steps=5)
    assert exported_steps(capfd.readouterr().err, tmp_path / "second") == 600
    kept = read_rows(run / "metrics.set-aside.jsonl", "evaluation")
    assert kept == rows(finished_run, "evaluation")
    assert acme_explore.evaluate(run, best=True)["env_steps"] >= 200


@pytest.mark.runs
def test_a_finetuned_run_resumes_after_the_earlier_run_has_trained_on(finished_run, tmp_path):
    earlier = shutil.copytree(finished_run, tmp_path / "earlier")
    newest = list_checkpoints(earlier)[-1]
    hidden = newest.rename(tmp_path / newest.name)
    folder, short = RunFolder(tmp_path / "run"), {"max_steps": 5, "eval_episodes": 0}
    acme_explore.finetune(earlier, short, out=folder.path, launch="single", afresh=True)
    hidden.rename(newest)
    resumed = prepare(Request(str(folder.config), {}, folder, "single", True), no_progress)
    assert 300 <= resumed.prior.shards[-1].transitions < 600
