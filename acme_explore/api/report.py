"""`write_report`: reads runs, finished or live, and writes an HTML page. It changes no run."""

import base64
import collections
import contextlib
import dataclasses
import functools
import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from acme_explore.config import sources
from acme_explore.config.keys import make_groups
from acme_explore.config.settings import TaskSettings
from acme_explore.data.generate.generation import is_built_in
from acme_explore.envs.task import load_task
from acme_explore.envs.task_info import TaskInfo
from acme_explore.envs.tasks.catalog import TASKS
from acme_explore.errors import InputError
from acme_explore.report.diagnosis import REWARD_KEYS, Curve, Diagnosis
from acme_explore.report.display import Display
from acme_explore.report.metrics import Row, read_rows
from acme_explore.report.page import GENERATOR
from acme_explore.report.page.outcomes import outcome
from acme_explore.report.page.records import (
    NO_SUMMARY,
    PRESET,
    Failure,
    NextStep,
    Record,
    Visits,
    by_task,
    defaults_of,
)
from acme_explore.report.streams import LibraryOutput
from acme_explore.report.verdicts import find_verdicts
from acme_explore.runtime.configure import RECORD_KEYS
from acme_explore.runtime.storage.bundle import EMBEDDINGS, LABELS, read_samples
from acme_explore.runtime.storage.checkpoints import env_steps_of, list_checkpoints
from acme_explore.runtime.storage.chunk_log import read_whole_chunks
from acme_explore.runtime.storage.migrations import reward_ranges
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.utils import given, privacy
from acme_explore.utils.files import write_atomically
from acme_explore.utils.installation import DEFAULT_LAUNCH

MAX_RUNS = 2000
_MAX_DEPTH = 3  # How many levels below a given folder runs are looked for.
_MANIFEST = ".written.json"  # The digests of the figures that the last report wrote.
_LOG_END_BYTES, _LOG_END_LINES = 8000, 40


def write_report(runs: str | Path | Iterable[str | Path], *, out: str | Path) -> dict[str, Path]:
    """Writes one self-contained page, and each figure as PNG and PDF in a folder beside it.

    `runs` are run folders, or folders of them. An earlier report at `out` is replaced. Returns the
    paths of the `page` and the `figures`.
    """
    from acme_explore.report.page.document import Report, render

    page = Path(out).expanduser().absolute()
    _check_replaceable(page)
    folders = _find_runs([runs] if isinstance(runs, str | Path) else list(runs))
    with LibraryOutput() as output, Display(output.terminal) as display:
        records = _read_runs(folders)
        report = Report(records, lambda: display.show_activity("drawing figures"))

    figures = page.with_name(f"{page.stem}-figures")
    try:
        _replace_figures(figures, report.pictures.files, page)
        write_atomically(page, render(report))
    except OSError as error:
        raise InputError(f"Cannot write {page}: {error.strerror}. Choose another --out.") from error
    return {"page": page, "figures": figures}


def describe_outcomes(runs: Iterable[str | Path]) -> list[str]:
    """Returns a line for each task of some run folders: whether it worked, or who leads."""
    folders = [RunFolder(run) for run in runs if _belongs_to_a_run(RunFolder(run).config)]
    tasks = by_task(_read_runs(folders)) if folders else {}
    found = {task: outcome(groups) for task, groups in tasks.items()}
    return [f"{task}: {each.claim} {each.evidence}".strip() for task, each in found.items()]


def _check_replaceable(page: Path) -> None:
    if page.suffix.lower() not in (".html", ".htm") or page.is_dir():
        raise InputError(f"--out names the page, such as report.html, not {page}.")
    with contextlib.suppress(OSError), page.open("rb") as file:
        if f'content="{GENERATOR}"'.encode() not in file.read(1000):
            raise InputError(f"{page} exists, and is not a report. Choose another --out.")


def _replace_figures(folder: Path, files: Mapping[str, bytes], page: Path) -> None:
    """Writes `files`, and removes an earlier report's. Other files, and edited ones, are kept."""
    folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / _MANIFEST
    contents = {
        path: path.read_bytes()
        for path in folder.iterdir()
        if path.suffix in (".png", ".pdf") and path.is_file()
    }
    try:
        digests = json.loads(manifest.read_bytes())
        earlier = [p for p, content in contents.items() if digests.get(p.name) == _digest(content)]
    except (FileNotFoundError, ValueError):  # An earlier release held each figure in its page.
        text = page.read_bytes() if page.exists() else b""
        earlier = [p for p, c in contents.items() if b',%b"' % base64.b64encode(c) in text]
    for path, content in contents.items():
        if path not in earlier and files.get(path.name, content) != content:
            raise InputError(
                f"{path} would be replaced, but it is not as a report left it. Move it, or choose "
                "another --out."
            )
    for path in earlier:
        path.unlink()
    write_atomically(manifest, json.dumps({n: _digest(c) for n, c in files.items()}).encode())
    for name, content in files.items():
        write_atomically(folder / name, content)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _find_runs(paths: Sequence[str | Path]) -> list[RunFolder]:
    found: dict[Path, RunFolder] = {}
    for path in (RunFolder(each).path for each in paths):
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


def _read_runs(folders: Sequence[RunFolder]) -> list[Record]:
    stored = [folder.read_config() for folder in folders]
    used = {key for values in stored for key in values}
    paths = [os.path.normpath(folder.path) for folder in folders]
    parent = os.path.commonpath([os.path.dirname(path) for path in paths])
    task_info, presets, records = functools.cache(_task_info), sources.presets(), []
    arguments = _shown_arguments([values.get("env_kwargs", {}) for values in stored])
    for folder, path, values, shown in zip(folders, paths, stored, arguments, strict=True):
        # A run from an earlier release lacks the newer keys, and behaved as their defaults do.
        known = {key: value for key, value in defaults_of(values["method"]).items() if key in used}
        settings = {key: value for key, value in (known | values).items() if key not in RECORD_KEYS}
        settings["env_kwargs"] = shown
        source = values["origin"]["source"]
        settings[PRESET] = source if source in presets else None
        task = {
            f.name: values[f.name] for f in dataclasses.fields(TaskSettings) if f.name in values
        }
        try:
            summary = folder.read_summary()
            diagnosis = read_diagnosis(folder, settings, read_rows(folder.metrics))
        except (OSError, ValueError) as error:
            raise InputError(
                f"The metrics or the summary in {path} cannot be read: {error}. Leave that run out."
            ) from error
        records.append(
            Record(
                name=os.fsencode(os.path.relpath(path, parent)).decode(errors="replace"),
                status=summary.get("status") or NO_SUMMARY,
                diagnosis=diagnosis,
                failure=_failure(folder, summary, values.get("env_kwargs", {})),
                next_step=_next_step(folder, values, summary),
                chosen_because=values["origin"].get("choice", {}).get("reason"),
                code=_task_code(values),
                data=_prior_digest(values),
                task_info=functools.partial(task_info, json.dumps(task)),
                visits=functools.partial(_visits, folder.path),
                label_samples=functools.partial(read_samples, folder.path, LABELS),
                embeddings=functools.partial(read_samples, folder.path, EMBEDDINGS),
            )
        )
    return records


def _task_code(values: Mapping[str, Any]) -> tuple[str, ...]:
    """Returns the digests of the user's module that makes the environment, and of a classifier."""
    origin, (module, colon, _) = values["origin"], values["env"].partition(":")
    package = module.partition(".")[0]
    is_users = colon and package != __name__.partition(".")[0]
    digests = origin.get("code", {}).get(package, []) if is_users else []
    return tuple(filter(None, [*digests, origin.get("classifier")]))


def _prior_digest(values: Mapping[str, Any]) -> str | None:
    """Returns None for generated data, whose rounding may differ from machine to machine."""
    names = _prior_names(values)
    return None if any(map(is_built_in, names)) else values["origin"].get("prior_fingerprint")


def _prior_names(values: Mapping[str, Any]) -> list[str]:
    return [prior] if isinstance(prior := values.get("prior") or [], str) else prior


def _next_step(
    folder: RunFolder, values: Mapping[str, Any], summary: Mapping[str, Any]
) -> NextStep | None:
    if summary.get("status") in ("finished", "stopped"):
        return None
    saved = [env_steps_of(path) for path in list_checkpoints(folder.path)]
    step = summary.get("saved_step", max(saved, default=None))
    advice = ["It has no checkpoint." if step is None else f"It is saved at step {step:,}."]
    if values.get("control_hz"):
        advice.append("Resuming resets the robot, so first check that this is safe.")
    when = {None: "If it is no longer running", "failed": "Once the cause is mended"}
    then = "this starts it again" if step is None else "this resumes it"
    status = summary.get("status")
    sentence = f"{when[status]}, {then}" if status in when else then.capitalize()

    if any(map(given.is_given, [values["env"], *_prior_names(values)])):
        advice.append(f"{sentence}, with the same Python objects as before:")
        data = ", prior" * bool(values.get("prior"))
        command = f"acme_explore.fit(env{data}, out={str(folder.path)!r}, resume=True)"
        return NextStep(" ".join(advice), command)
    # The run's own config serves where the file that began it has moved or changed.
    origin = values["origin"]
    source = origin["source"] if origin["source"] in sources.presets() else str(folder.config)
    words = ["acme-explore", "train", source, "--out", str(folder.path), "--resume"]
    if (launch := origin.get("launch", DEFAULT_LAUNCH)) != DEFAULT_LAUNCH:
        words += ["--launch", str(launch)]
    return NextStep(" ".join([*advice, f"{sentence}:"]), shlex.join(words))


def _shown_arguments(runs: Sequence[Mapping[str, Any]]) -> list[dict[str, Any]]:
    """Returns each run's `env_kwargs` without values. Where those differ, a number tells which."""
    seen: dict[str, list[Any]] = collections.defaultdict(list)
    for name, value in (item for arguments in runs for item in arguments.items()):
        if not (privacy.is_public(value) or value in seen[name]):
            seen[name].append(value)
    return [
        privacy.without_values(arguments)
        | {
            name: f"(hidden {seen[name].index(value) + 1})"
            for name, value in arguments.items()
            if not privacy.is_public(value) and len(seen[name]) > 1 and value in seen[name]
        }
        for arguments in runs
    ]


def _failure(
    folder: RunFolder, summary: Mapping[str, Any], env_kwargs: Mapping[str, Any]
) -> Failure | None:
    """Returns why a run failed. For a run without a summary, it has the newest log's end."""
    if summary and summary.get("status") != "failed":
        return None
    # A copied run's link could otherwise put any file of this machine into the page.
    found = (folder.path / "logs").glob("*.log")
    logs = {
        p.stem: p for p in found if p.is_file() and not (p.is_symlink() or p.parent.is_symlink())
    }
    error = str(summary.get("error") or "")
    if named := re.match(r"Node '(.+)' failed\.\n?", error):
        node, error = named[1], error[named.end() :]
    else:
        node = max(logs, key=lambda name: logs[name].stat().st_mtime, default="")
    log_end = _log_end(logs[node]) if node in logs else ""
    return Failure(node, privacy.scrubbed(error, env_kwargs), privacy.scrubbed(log_end, env_kwargs))


def _log_end(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _LOG_END_BYTES, 0))
        lines = file.read(_LOG_END_BYTES).decode(errors="replace").splitlines()
    return "\n".join(lines[-_LOG_END_LINES:])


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


def read_verdicts(folder: RunFolder) -> list[dict[str, str]]:
    """Returns the verdicts as `summary.json` holds them."""
    diagnosis = read_diagnosis(folder, folder.read_config(), read_rows(folder.metrics))
    return [verdict._asdict() for verdict in find_verdicts(diagnosis)]


def read_diagnosis(
    folder: RunFolder, settings: Mapping[str, Any], rows: Sequence[Row]
) -> Diagnosis:
    latest = next((row for row in reversed(rows) if row["source"] == "learner"), {})
    bonuses = {
        step: sample["bonus"]
        for step, sample in read_samples(folder.path, LABELS).items()
        if "bonus" in sample and step <= latest.get("env_steps", 0)
    }
    return Diagnosis(
        settings,
        rows,
        {key: latest[key] for key in REWARD_KEYS if key in latest}
        or reward_ranges(folder.path, latest),
        prior_bonus=Curve.of([(step, bonus.mean()) for step, bonus in bonuses.items()]),
        peak_prior_bonus=Curve.of([(step, bonus.max()) for step, bonus in bonuses.items()]),
    )
