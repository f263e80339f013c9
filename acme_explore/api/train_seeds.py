"""`train_seeds`: several seeds of one setting, trained in one compiled program."""

import dataclasses
import functools
import io
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from acme_explore.api.train import ReadyRun, Training
from acme_explore.config import sources
from acme_explore.data.limits import check_memory
from acme_explore.errors import InputError
from acme_explore.report.display import Display
from acme_explore.runtime.memory import check_update_memory
from acme_explore.runtime.prepare import Prepared, Request, replay_bytes
from acme_explore.runtime.storage.restore import Resume
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.system import native
from acme_explore.runtime.system.exiting import logging_crashes

MAX_SEEDS = 64


def train_seeds(
    source: str | Path,
    overrides: Mapping[str, Any] | None = None,
    *,
    seeds: Sequence[int],
    out: str | Path,
    resume: Resume = False,
) -> list[dict[str, Any]]:
    """Trains each seed as `single` would, into `out/seed_N`, and returns their summaries.

    It raises what `train` does. A seed that fails does not stop the others.
    """
    changes = sources.plain(overrides or {})
    if "seed" in changes:
        raise InputError("Both seed= and --seeds are given. Leave out one.")
    if not 1 <= len(set(seeds)) == len(seeds) <= MAX_SEEDS:
        raise InputError(f"--seeds takes 1 to {MAX_SEEDS} different seeds, as in --seeds 0,1,2.")
    folders = [RunFolder(Path(out, f"seed_{seed}")) for seed in seeds]
    # On resuming, a seed without a run starts anew. If no seed has one, the path is probably wrong,
    # so all are resumed, which refuses them.
    begun = [folder.config.exists() for folder in folders]
    resumable = begun if any(begun) or resume == "auto" else [True] * len(begun)
    plain_seeds = sources.plain({"seeds": seeds})["seeds"]
    requests = [
        Request(str(source), changes | {"seed": seed}, folder, "single", bool(resume) and resumes)
        for seed, folder, resumes in zip(plain_seeds, folders, resumable, strict=True)
    ]
    if any(_is_robot(request) for request in requests):
        raise InputError("--seeds makes an environment for each seed, which control_hz forbids.")

    with Training() as training:
        if unfinished := training.prepare(requests, _check_alike):
            _run_together(training, unfinished)
    return [folder.read_summary() for folder in folders]


def _check_alike(runs: Sequence[Prepared]) -> None:
    """Refuses runs that cannot share one compiled program, or do not fit in memory together."""
    first, *others = (run.experiment.config.flat() for run in runs)
    if differing := [k for k in first if k != "seed" and any(o.get(k) != first[k] for o in others)]:
        raise InputError(
            f"These runs differ in {', '.join(differing)}, so they cannot share a program. Give "
            "those settings again, or resume each run by itself."
        )
    if first["learner_devices"] > 1:
        raise InputError("--seeds shares one device. Set learner_devices=1, or use `sweep`.")
    size = len(runs) * replay_bytes(runs[0].experiment)
    check_memory(size, "Replay for all seeds", "Lower replay_capacity, or train fewer at once.")
    check_update_memory(runs[0].experiment, replay_bytes(runs[0].experiment), seeds=len(runs))


def _run_together(training: Training, runs: Sequence[ReadyRun]) -> None:
    from acme_explore.agents.core.multi_seed import MultiSeedExecutor

    settings = runs[0].prepared.experiment.config.run
    native.start_jax_here(settings.threads, settings.device)
    multi_seed = MultiSeedExecutor(len(runs))
    members: list[Callable[[], object]] = []
    seeds = ", ".join(str(prepared.experiment.config.run.seed) for _, prepared in runs)
    training.display.say(f"Seeds {seeds} train together. The figures shown are the first seed's.")
    for request, prepared in runs:
        experiment = dataclasses.replace(prepared.experiment, multi_seed=multi_seed)
        member = ReadyRun(request, dataclasses.replace(prepared, experiment=experiment))
        shown = Display(io.StringIO()) if members else training.display
        members.append(functools.partial(training.run, member, display=shown))
    with training.interrupt.catching(), logging_crashes(runs[0].request.folder.log("launcher")):
        multi_seed.run(members)


def _is_robot(request: Request) -> bool:
    if request.resume:
        values = request.folder.read_config()
    else:
        values = sources.read_source(request.source, request.overrides)
    return bool({**values, **request.overrides}.get("control_hz"))
