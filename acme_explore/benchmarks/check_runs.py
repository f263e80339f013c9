"""Trains the runs of a learning check in a folder named after everything they depend on.

The folder is `OUT/CODE/NAME-SETTINGS`. CODE is a digest of the package's source and shipped files,
and SETTINGS is a digest of the resolved settings and the prior data's content. A check therefore
never finds a run that was made with other code or settings, and nothing has to be deleted.

As a program, this trains the given studies and writes a report beside each study's folder.
"""

import argparse
import contextlib
import hashlib
import importlib.resources
import os
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from unittest import mock

import acme_explore
from acme_explore.api.sweeps.sweep import sweep
from acme_explore.config import sources, studies
from acme_explore.errors import InputError, RunInterrupted
from acme_explore.report.metrics import describe_success
from acme_explore.runtime import configure
from acme_explore.runtime.prepare import completed
from acme_explore.utils.files import digest_of

_BLOCK_BYTES = 2**20

Grid = Mapping[str, Sequence[Any]]
Runs = dict[Path, dict[str, Any]]  # Each run's summary, by its folder.


class CheckFailed(Exception):
    """A run of a check failed, or its code or data changed while it trained."""


def code_folder(out: Path) -> Path:
    """Returns the folder in `out` for everything that this version of the code writes."""
    return out.absolute() / digest_of([_content_digest(path) for path in _package_folders()])


def check_folder(
    source: str, grid: Grid, *, out: Path, launch: str, inputs: Iterable[Path] = ()
) -> Path:
    """Returns the folder for the runs of one sweep. The arguments are those of `finished_runs`."""
    configs = [
        completed(configure.resolve(sources.read_source(preset), overrides), launch)
        for preset, overrides in studies.combinations(source, sources.plain(grid))
    ]
    names = {name for each in configs for name in (*each.prior.sources, *each.run.earlier_runs)}
    files = [*(Path(name) for name in sorted(names) if os.path.isabs(name)), *inputs]
    settings = [launch, [each.flat() for each in configs], list(map(_content_digest, files))]
    return code_folder(out) / f"{Path(source).stem}-{digest_of(settings)}"


def finished_runs(
    source: str,
    grid: Grid,
    *,
    out: Path,
    launch: str = "single",
    parallel: int | None = None,
    inputs: Sequence[Path] = (),
) -> Runs:
    """Trains the unfinished runs of a sweep, and returns each run's summary by its folder.

    The arguments are those of `sweep`. `inputs` are further files that the runs depend on, such as
    the module of an environment from outside the package.

    Raises:
      CheckFailed: A run failed, or the code or the data changed during training.
    """
    folder = check_folder(source, grid, out=out, launch=launch, inputs=inputs)
    # The usual cache may hold prior data and pre-trained models that other code made.
    cache = {"ACME_EXPLORE_CACHE": str(folder.parent / "cache")}
    try:
        with mock.patch.dict(os.environ, cache):
            runs = sweep(source, grid, out=folder, launch=launch, parallel=parallel)["runs"]
    finally:
        changed = folder != check_folder(source, grid, out=out, launch=launch, inputs=inputs)
        if changed:  # Undoing the change must not bring these runs or their cache back.
            for path in filter(Path.exists, (folder, folder.parent / "cache")):
                path.rename(f"{path}-changed-{uuid.uuid4().hex[:6]}")
    if changed:
        raise CheckFailed(f"The code or the data changed while {source} trained. Run it again.")
    if failed := [path for path, run in runs.items() if run.get("status") != "finished"]:
        raise CheckFailed(f"These runs failed, and their logs say why: {', '.join(failed)}.")
    return {Path(path): run for path, run in runs.items()}


def describe_runs(runs: Runs) -> str:
    """Returns a line for each run, with the figures by which methods are compared."""
    return "\n".join(
        ", ".join([f"{path.parent.name}/{path.name}", *describe_success(run)])
        for path, run in runs.items()
    )


@contextlib.contextmanager
def exit_on_failure(parser: argparse.ArgumentParser) -> Iterator[None]:
    """Turns bad input, a failed check or an interruption into the program's exit status."""
    try:
        yield
    except InputError as error:
        parser.error(str(error))
    except CheckFailed as error:
        raise SystemExit(str(error)) from error
    except RunInterrupted as interruption:
        raise SystemExit(128 + interruption.signal_number) from interruption


def _package_folders() -> list[Path]:
    """Returns the folders of the package and of the presets, which differ in a checkout."""
    presets = importlib.resources.files("acme_explore.configs").iterdir()
    return [Path(acme_explore.__file__).parent, Path(str(next(presets))).parent]


def _content_digest(path: Path) -> str:
    """Hashes the names and bytes of a file or a folder, apart from bytecode and hidden files."""
    digests = {}
    for file in filter(Path.is_file, path.rglob("*") if path.is_dir() else [path]):
        name = file.relative_to(path)
        if not any(part.startswith((".", "__pycache__")) for part in name.parts):
            digest = hashlib.sha256()
            with file.open("rb") as reader:
                while block := reader.read(_BLOCK_BYTES):
                    digest.update(block)
            digests[name.as_posix()] = digest.hexdigest()
    return digest_of(digests)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="+", help="names or files of studies")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the runs")
    options = parser.parse_args()
    for study in options.studies:
        with exit_on_failure(parser):
            runs = finished_runs(study, {}, out=options.out)
        folder = next(iter(runs)).parent
        page = acme_explore.write_report(folder, out=f"{folder}.html")["page"]
        print(f"{describe_runs(runs)}\nThe report is in {page}", flush=True)
    return 0


if __name__ == "__main__":
    sys.exit(main())
