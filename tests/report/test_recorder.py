"""Metrics across a return to a checkpoint."""

import io

import pytest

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


class Flaky:
    """A logger whose service dies at one of its methods, as W&B's background process may."""

    name = "The service"

    def __init__(self, dies_at=None):
        self.calls = []
        self._dies_at = dies_at

    def __getattr__(self, method):
        def call(*arguments):
            self.calls.append(method)
            if method == self._dies_at:
                raise ConnectionResetError("Connection lost")

        return call


@pytest.mark.parametrize("method", ["write", "rewind", "close"])
def test_a_logger_that_raises_is_dropped_with_one_warning(tmp_path, method):
    flaky, sound, terminal = Flaky(method), Flaky(), io.StringIO()
    path = tmp_path / "metrics.jsonl"
    recorder = Recorder(path, [flaky, sound], Display(terminal), RunSettings(), 0, 0.0)
    recorder.add_row({"source": "rnd", "env_steps": 10, "rnd_loss": 1})
    recorder.rewind(10)
    recorder.add_row({"source": "rnd", "env_steps": 20, "rnd_loss": 1})
    recorder.close()

    assert sound.calls == ["write", "rewind", "write", "close"]
    assert flaky.calls == sound.calls[: sound.calls.index(method) + 1]
    assert terminal.getvalue().count("The service failed") == 1
    assert "Connection lost" in terminal.getvalue()
    assert [row["env_steps"] for row in read_rows(path)] == [10, 20]


def test_lines_that_a_power_cut_zeroed_are_skipped(tmp_path):
    (path := tmp_path / "metrics.jsonl").write_bytes(b'{"a": 1}\n{"a\0\0\0": 2}\n{"a": 3}\n{"a')
    assert read_rows(path) == [{"a": 1}, {"a": 3}]
