"""Metrics across a return to a checkpoint."""

import io

from acme_explore.config.settings import RunSettings
from acme_explore.report.display import Display
from acme_explore.report.metrics import read_rows
from acme_explore.report.recorder import Recorder


def test_a_rewind_drops_later_rows_and_none_is_kept_twice(tmp_path):
    path = tmp_path / "metrics.jsonl"
    recorder = Recorder(path, [], Display(io.StringIO()), RunSettings(), 0, 0.0)
    for step in 10, 20, 30, 40:
        recorder.add_row({"source": "rnd", "env_steps": step, "rnd_loss": 1})
    recorder.add_row({"source": "evaluation", "env_steps": 40, "success": 1, "return": 0})
    recorder.add_restart("learner")
    recorder.rewind(30)
    for step in 20, 30, 40, 40:  # This labeler was behind the learner at the checkpoint.
        recorder.add_row({"source": "rnd", "env_steps": step, "rnd_loss": 2})
    recorder.close()

    kept = [(row["env_steps"], row["rnd_loss"]) for row in read_rows(path) if "rnd_loss" in row]
    assert kept == [(10, 1), (20, 1), (30, 1), (40, 2)]
    summary = recorder.summary("finished", None)
    assert (summary["restarts"], summary["solved_step"]) == (1, None)


def test_the_success_figures_span_a_resume_and_leave_out_dropped_evaluations(tmp_path):
    def launch(start_step, successes):
        path, display = tmp_path / "metrics.jsonl", Display(io.StringIO())
        recorder = Recorder(path, [], display, RunSettings(), start_step, 0.0)
        for step, success in successes.items():
            recorder.add_row({"source": "evaluation", "env_steps": step, "success": success})
        recorder.close()
        summary = recorder.summary("finished", None)
        return summary["solved_step"], summary["held_step"], summary["mean_success"]

    assert launch(0, {10: 1, 20: 0, 30: 1, 40: 1, 50: 0}) == (10, None, 0.6)
    assert launch(40, {}) == (10, None, 0.75)
    assert launch(40, {50: 1}) == (10, 30, 0.8)
