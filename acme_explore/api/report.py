"""`write_report`: reads runs, finished or live, and writes an HTML page. It changes no run."""

import contextlib
import dataclasses
import functools
import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.agents.registry import METHODS
from acme_explore.config import sources
from acme_explore.config.settings import PriorSettings, RunSettings, TaskSettings
from acme_explore.config.validation import make_groups
from acme_explore.envs.task import load_task
from acme_explore.envs.task_info import TaskInfo
from acme_explore.envs.tasks.catalog import TASKS
from acme_explore.errors import InputError
from acme_explore.files import write_atomically
from acme_explore.report.display import Display
from acme_explore.report.metrics import read_rows
from acme_explore.report.page.assembly import GENERATOR, Report
from acme_explore.report.page.records import PRESET, Record, Visits
from acme_explore.report.quiet import LibraryOutput
from acme_explore.runtime.configure import RECORD_KEYS
from acme_explore.runtime.storage.chunk_log import read_whole_chunks
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.samples import EMBEDDINGS, LABELS, read_samples

MAX_RUNS = 2000
_MAX_DEPTH = 3  # How many levels below a given folder runs are looked for.
_FIGURE_NAME = re.compile(r"\d+-(learning|episode|maze|goals|health)\b.*\.(png|pdf)")


def write_report(runs: str | Path | Iterable[str | Path], *, out: str | Path) -> dict[str, Path]:
    """Writes one self-contained page, and each figure as PNG and PDF in a folder beside it.

    `runs` are run folders, or folders of them. An earlier report at `out` is replaced. Returns the
    paths of the `page` and the `figures`.
    """
    page = Path(out).expanduser().absolute()
    _check_replaceable(page)
    folders = _find_runs([runs] if isinstance(runs, str | Path) else list(runs))
    defaults = {k: v for method in reversed(METHODS) for k, v in _defaults(method).items()}
    with LibraryOutput() as output, Display(output.terminal) as display:
        records = _read_runs(folders)
        report = Report(records, defaults, lambda: display.show_activity("drawing figures"))

    figures = page.with_name(f"{page.stem}-figures")
    try:
        figures.mkdir(parents=True, exist_ok=True)
        for outdated in figures.iterdir():
            if _FIGURE_NAME.fullmatch(outdated.name):
                outdated.unlink()
        for picture in report.pictures:
            for kind, content in picture.files.items():
                (figures / f"{picture.name}.{kind}").write_bytes(content)
        write_atomically(page, report.html())
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}. Choose another --out.") from error
    return {"page": page, "figures": figures}


def _check_replaceable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"--out names the page, such as report.html, not {page}.")
    with contextlib.suppress(OSError), page.open("rb") as file:
        if f'content="{GENERATOR}"'.encode() not in file.read(1000):
            raise InputError(f"{page} exists, and is not a report. Choose another --out.")


def _find_runs(given: Sequence[str | Path]) -> list[RunFolder]:
    found: dict[Path, RunFolder] = {}
    for path in (RunFolder(each).path for each in given):
        patterns = ("*/" * depth + "config.yaml" for depth in range(_MAX_DEPTH + 1))
        configs = sorted(
            config
            for pattern in patterns
            for config in path.glob(pattern)
            if _belongs_to_a_run(config)
        )
        if not configs:
            raise InputError(
                f"{path} is not a run, and holds none. Name a folder that `train` or `sweep` wrote."
            )
        found |= {c.parent.resolve(): RunFolder(c.parent) for c in configs}
    if not 1 <= len(found) <= MAX_RUNS:
        raise InputError(f"A report takes 1 to {MAX_RUNS:,} runs, not {len(found):,}.")
    return list(found.values())


def _belongs_to_a_run(config: Path) -> bool:
    """Whether a config.yaml is a run's. Other tools, such as W&B, use that file name too."""
    return RunFolder(config.parent).metrics.exists()


def _defaults(method: str) -> dict[str, Any]:
    """Returns a method's default settings.

    A user's own method is never imported, so it gets only the settings that all methods share.
    """
    groups = [TaskSettings, PriorSettings, RunSettings]
    groups += [METHODS[method].settings] if method in METHODS else []
    return sources.plain({k: v for group in groups for k, v in dataclasses.asdict(group()).items()})


def _read_runs(folders: Sequence[RunFolder]) -> list[Record]:
    stored = [folder.read_config() for folder in folders]
    used, defaults = {key for values in stored for key in values}, functools.cache(_defaults)
    paths = [os.path.normpath(folder.path) for folder in folders]
    parent = os.path.commonpath([os.path.dirname(path) for path in paths])
    task_info, presets, records = functools.cache(_task_info), sources.presets(), []
    for folder, path, values in zip(folders, paths, stored, strict=True):
        # A run from an earlier release lacks the newer keys, and behaved as their defaults do.
        known = {key: value for key, value in defaults(values["method"]).items() if key in used}
        settings = {key: value for key, value in (known | values).items() if key not in RECORD_KEYS}
        source = values["origin"]["source"]
        settings[PRESET] = source if source in presets else None
        task = {
            f.name: values[f.name] for f in dataclasses.fields(TaskSettings) if f.name in values
        }
        try:
            status, rows = folder.read_summary().get("status"), read_rows(folder.metrics)
        except (OSError, ValueError) as error:
            raise InputError(
                f"The metrics or the summary in {path} cannot be read: {error}. Leave that run out."
            ) from error
        records.append(
            Record(
                name=os.fsencode(os.path.relpath(path, parent)).decode(errors="replace"),
                settings=settings,
                status=status or "running, or killed",
                rows=rows,
                task_info=task_info(json.dumps(task)),
                visits=functools.partial(_visits, folder.path),
                label_samples=functools.partial(read_samples, folder.path, LABELS),
                embeddings=functools.partial(read_samples, folder.path, EMBEDDINGS),
            )
        )
    return records


def _task_info(task_as_json: str) -> TaskInfo:
    """Returns a maze's `TaskInfo`, and an empty one for any other task.

    It never imports a user's module, because a report must not run code that a run names.
    """
    (task,) = make_groups(json.loads(task_as_json) | {"achieved_goal": None}, [TaskSettings])
    is_maze = TASKS[task.env].goal if task.env in TASKS else task.goal and ":" not in task.env
    return load_task(task).task_info if is_maze else TaskInfo()


def _visits(folder: Path) -> Visits:
    """Returns the agent's position after each environment step of a maze run."""
    positions = [chunk.observation[1:, :2] for chunk in read_whole_chunks(folder)]
    joined = np.concatenate([np.zeros((0, 2)), *positions])
    return Visits(np.arange(1, len(joined) + 1), joined)
