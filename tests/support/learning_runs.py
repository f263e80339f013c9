"""Trains, or finds, the runs of the tests marked `learning`."""

from helpers import ROOT

from acme_explore.benchmarks.check_runs import code_folder, describe_runs, finished_runs

OUT = ROOT / "runs/learning"


def trained(source, seeds=None, inputs=(), **settings):
    """Returns each run's summary by its folder, and prints its `held_step` and `mean_success`."""
    grid = {key: [value] for key, value in settings.items()} | ({"seed": seeds} if seeds else {})
    runs = finished_runs(source, grid, out=OUT, inputs=inputs)
    print(describe_runs(runs))
    return runs


def derived_data(name):
    """Returns a path for data that a check makes with this version of the code."""
    folder = code_folder(OUT) / "data"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / name
