"""Trains studies, checks what they expect, prints their tables, and writes their seeds as CSV.

    python launch/experiments/study.py goals-study mine.yaml max_steps=20000

Run again, it trains only what is missing. Runs lie in a folder that is named after the code, so
none that other code made is counted. The exit code is 1 if a run or a claim failed.
"""

import argparse
import contextlib
import csv
import hashlib
import importlib.resources
import io
import math
import os
import sys
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

from claims import Claim, Result, by_arm, describe, number, parse_claims

import acme_explore
from acme_explore.api.sweeps import earlier
from acme_explore.api.sweeps.grid import Run, expand
from acme_explore.config import sources
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.metrics import read_rows
from acme_explore.utils.files import digest_of, write_atomically

FIGURES = "first_success_step", "held_step", "mean_success", "final_success", "final_return"

Grid = Mapping[str, Sequence[Any]]


class StudyFailed(Exception):
    """A run failed, or was made with other code."""


def read_claims(study: str) -> list[Claim]:
    shipped = sources.shipped_texts("studies")
    if study in shipped:
        content = sources.parse(shipped[study], study)
    else:
        content = sources.read_file(Path(study)) if os.path.isfile(study) else {}
    return parse_claims(content.get("expect", []), study)


def code_folder(out: Path) -> Path:
    """Returns the folder in `out` for everything that this version of the code writes."""
    digests = {
        name: hashlib.sha256(file.read_bytes()).hexdigest() for name, file in _code_files().items()
    }
    return out.absolute() / digest_of(digests)


def _code_files() -> dict[str, Any]:
    """Returns the package's files and the presets. A study may change without making runs stale."""
    package = Path(acme_explore.__file__).parent
    presets = importlib.resources.files("acme_explore.configs").iterdir()
    files: dict[str, Any] = {file.name: file for file in presets if file.name.endswith(".yaml")}
    for file in filter(Path.is_file, package.rglob("*")):
        name = file.relative_to(package)
        if not any(part.startswith((".", "__pycache__", "configs")) for part in name.parts):
            files[name.as_posix()] = file
    return dict(sorted(files.items()))


@contextlib.contextmanager
def unchanged_code(out: Path) -> Iterator[Path]:
    """Yields the code's folder, and sets it aside if the code changes meanwhile."""
    folder = code_folder(out)
    try:
        # The usual cache may hold prior data and pre-trained models that other code made.
        with mock.patch.dict(os.environ, {"ACME_EXPLORE_CACHE": str(folder / "cache")}):
            yield folder
    finally:
        # Undoing the change must not bring these runs or their cache back.
        if (has_changed := folder != code_folder(out)) and folder.exists():
            folder.rename(f"{folder}-changed-{uuid.uuid4().hex[:6]}")
    if has_changed:
        raise StudyFailed("The code changed during training. Run the study again.")


def results_of(runs: Sequence[Run]) -> list[Result]:
    """Reads the runs. An arm is named by its preset, and by the settings that the study varies."""
    keys = dict.fromkeys(key for run in runs for key in run.overrides if key != "seed")
    varied = [key for key in keys if len({repr(run.overrides.get(key, ...)) for run in runs}) > 1]
    results = []
    for run in runs:
        preset, folder = Path(run.source).stem, run.folder
        changes = {key: run.overrides[key] for key in varied if key in run.overrides}
        arm = f"{preset} {describe(changes)}" if changes else preset
        settings = sources.plain(run.config.flat()) | run.overrides | {"preset": preset}
        rows = read_rows(folder.metrics) if folder.metrics.exists() else []
        results.append(Result(arm, settings, folder.read_summary(), rows))
    return results


def trained(
    study: str, grid: Grid, claims: Sequence[Claim], folder: Path, options: argparse.Namespace
) -> list[Result]:
    """Trains the unfinished runs of a study in `folder`, and returns all of them."""
    runs = expand(study, grid, folder, options.launch)
    planned = results_of(runs)
    for claim in claims:
        claim.check_selection(planned)
    acme_explore.sweep(study, grid, out=folder, launch=options.launch, parallel=options.parallel)
    if failed := [str(run.folder.path) for run in runs if not run.is_finished]:
        raise StudyFailed(f"These runs failed, and their logs say why: {', '.join(failed)}.")
    if not options.any_code and (stale := next(earlier.code_warnings(runs), None)):
        raise StudyFailed(stale)
    return results_of(runs)


def table(results: Sequence[Result], figures: Sequence[str]) -> str:
    """Returns a Markdown table. A row is an arm, and its cells list the seeds."""
    rows = [["arm", "seeds", *figures], ["---"] * (2 + len(figures))]
    for arm, runs in by_arm(results).items():
        columns = ([run.figure(figure) for run in runs] for figure in figures)
        cells = (", ".join(number(v) for v in values if v is not None) for values in columns)
        rows.append([arm, ", ".join(str(run.settings["seed"]) for run in runs), *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def seeds_csv(results: Sequence[Result], figures: Sequence[str]) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["arm", "method", "seed", "steps", *figures])
    for run in results:
        values = ("never" if value == math.inf else value for value in map(run.figure, figures))
        known = (run.summary[key] for key in ("method", "seed", "env_steps"))
        writer.writerow([run.arm, *known, *values])
    return text.getvalue()


def run_study(study: str, grid: Grid, options: argparse.Namespace) -> bool:
    """Trains a study and prints its results. Returns whether every claim holds."""
    claims = read_claims(study)
    name = f"{Path(study).stem}-{options.launch}" + (f"-{digest_of(grid)[:6]}" if grid else "")
    with (contextlib.nullcontext if options.any_code else unchanged_code)(options.out) as parent:
        results = trained(study, grid, claims, parent / name, options)
    named = dict.fromkeys([*FIGURES, *(claim.figure for claim in claims)])
    figures = [each for each in named if any(run.figure(each) is not None for run in results)]
    write_atomically(file := parent / f"{name}.csv", seeds_csv(results, figures).encode())
    print(f"## {name}\n\n{table(results, figures)}\n")
    verdicts = [verdict for claim in claims for verdict in claim.verdicts(results)]
    for holds, text in verdicts:
        print(f"- {'pass' if holds else 'FAIL'}: {text}")
    print(f"\nThe runs are in {parent / name}, and their figures in {file}.\n", flush=True)
    return all(holds for holds, _ in verdicts)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("words", nargs="*", metavar="STUDY | key=a,b", help="names or files; settings for all")
    add("--out", type=Path, default=Path("runs/learning"), help="by default runs/learning")
    add("--data", type=Path, default=Path(), help="the working directory of the runs")
    add("--launch", default="single", help="by default single")
    add("--parallel", type=int, metavar="N", help="runs at a time, as for sweep")
    add("--any-code", action="store_true", help="keep the runs in --out, whichever code made them")
    add("--where", action="store_true", help="only print the folder for this code")
    return parser


def main(arguments: Sequence[str] | None = None) -> int:
    options = (parser := _parser()).parse_intermixed_args(arguments)
    options.out = options.out.absolute()
    if options.where:
        print(code_folder(options.out))
        return 0
    studies = [word for word in options.words if "=" not in word or os.path.isfile(word)]
    if not studies or not options.data.is_dir():
        parser.error("Name a study. --data, if it is given, must be a folder.")
    settings = [word for word in options.words if word not in studies]
    studies = [os.path.abspath(each) if os.path.isfile(each) else each for each in studies]
    os.chdir(options.data)
    status = 0
    for study in studies:  # One that fails does not stop the others.
        try:
            status = max(status, not run_study(study, sources.parse_grid(settings), options))
        except (InputError, StudyFailed) as error:
            print(f"error: {study}: {error}", file=sys.stderr)
            status = max(status, 2 if isinstance(error, InputError) else 1)
        except RunInterrupted as interruption:
            return 128 + interruption.signal_number
    return int(status)


if __name__ == "__main__":
    sys.exit(main())
