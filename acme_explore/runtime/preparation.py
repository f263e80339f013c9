"""Checks everything that a run depends on, before any node starts or any file is written."""

import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from acme_explore.config import sources
from acme_explore.config.cluster import Cluster
from acme_explore.config.settings import Config
from acme_explore.data.limits import check_memory
from acme_explore.data.loading import load_prior
from acme_explore.data.locating import absolute_source
from acme_explore.data.prior import Prior
from acme_explore.data.source import OnProgress
from acme_explore.envs.task import load_task
from acme_explore.errors import InputError
from acme_explore.runtime import configure
from acme_explore.runtime.storage.resumption import Resumption, resumption
from acme_explore.runtime.storage.run_folder import RunFolder

if TYPE_CHECKING:
    from acme_explore.runtime.plan import Plan

_MIN_WINDOW_ROWS = 256


@dataclasses.dataclass(frozen=True)
class Request:
    """What the user asked for. `values` stand in for a `source` that is on another host."""

    source: str
    overrides: Mapping[str, Any]
    folder: RunFolder
    launch: str
    resume: bool
    cluster: Cluster | None = None
    values: Mapping[str, Any] | None = None


@dataclasses.dataclass(frozen=True)
class Prepared:
    """`origin` goes into config.yaml."""

    plan: "Plan"
    prior: Prior | None
    origin: dict[str, Any]
    start: Resumption


def prepare(request: Request, on_progress: OnProgress) -> Prepared:
    """Goes from the quickest checks to the slowest."""
    folder = request.folder
    stored = folder.read_config() if request.resume else None
    values = request.values or sources.read_source(request.source)
    if stored:
        earlier = stored["origin"]
        config = configure.resolve_resumed(stored, request.source, values, request.overrides)
    else:
        earlier = {"overrides": {}}
        config = configure.resolve(values, request.overrides)
        folder.check_unused()
    config = completed(config, request.launch)
    task = load_task(config.task)

    # This loads JAX, which a refusal need not wait for.
    from acme_explore.runtime.borrowing import check_loans
    from acme_explore.runtime.plan import Placement, Plan

    placement = Placement.on(request.cluster) if request.cluster else Placement()
    plan = Plan(config, task, folder.path, placement=placement)
    start = resumption(plan, folder)
    plan = dataclasses.replace(plan, checkpoint=start.checkpoint)
    check_memory(replay_bytes(plan), "Replay", "Lower replay_capacity or prior_window.")
    if not plan.checkpoint:
        check_loans(plan)
    prior = _load_prior(plan, on_progress)
    fingerprint = prior.fingerprint() if prior else None
    if plan.checkpoint and fingerprint != earlier["prior_fingerprint"]:
        raise InputError(
            f"{', '.join(config.prior_names)} is not the data that this run was trained on. "
            "Point prior= at the original, or start a new run with another --out."
        )
    origin = {
        "source": request.source,
        "overrides": {**earlier["overrides"], **request.overrides},
        "launch": request.launch,
        "prior_fingerprint": fingerprint,
    }
    return Prepared(plan, prior, origin, start)


def replay_bytes(plan: "Plan") -> int:
    """Returns the size of the online rings and the relabeled window, over all nodes."""
    online = plan.ring_layout("online").row_bytes * plan.replay_rows * (1 + len(plan.labeler_nodes))
    return online + plan.has_relabeler * plan.layout.row_bytes * plan.window_rows


def completed(config: Config, launch: str) -> Config:
    """Fills in what depends on the launch type and the working directory."""
    single = launch == "single"
    run = dataclasses.replace(
        config.run,
        labelers=config.run.labelers or ("learner" if single else "nodes"),
        actors=1 if single else config.run.actors,
        envs_per_actor=1 if single else config.run.envs_per_actor,
        from_run=tuple(str(RunFolder(run).path) for run in config.run.earlier_runs) or None,
    )
    names = tuple(map(absolute_source, config.prior.sources))
    prior = dataclasses.replace(config.prior, prior=names[0] if len(names) == 1 else names or None)
    return dataclasses.replace(config, run=run, prior=prior)


def _load_prior(plan: "Plan", on_progress: OnProgress) -> Prior | None:
    from acme_explore.runtime.earlier_runs import earlier_experience

    recorded = earlier_experience(plan)
    if not plan.recipe.reads_prior:
        return None
    if not (plan.config.prior.prior or recorded):
        raise InputError(
            f"method={plan.config.run.method} needs prior data. Add prior=PATH, or choose "
            "a method without, such as online or mega."
        )
    if plan.budget_rows < _MIN_WINDOW_ROWS:
        raise InputError(
            f"prior_memory_mb={plan.config.run.prior_memory_mb} holds fewer than "
            f"{_MIN_WINDOW_ROWS} rows of {plan.layout.row_bytes:,} bytes. Raise it."
        )
    recipe = plan.recipe
    if recipe.holds_prior_episodes and plan.config.prior.prior_weights:
        raise InputError(
            f"method={plan.config.run.method} holds whole prior episodes, with every row equally "
            "likely. Set prior_weights=null."
        )
    prior = load_prior(
        plan.config.prior,
        plan.task,
        labeled=recipe.reads_prior_labels,
        unread=recipe.unread_entries,
        actions=recipe.reads_prior_actions,
        recorded=recorded,
        on_progress=on_progress,
    )
    if (rows := min(prior.transitions, plan.budget_rows)) < recipe.min_prior_rows:
        raise InputError(
            f"The learner would hold {rows:,} transitions of prior data, and needs "
            f"{recipe.min_prior_rows:,}: one batch, or one episode of each subtask. Give it more."
        )
    if recipe.transform:
        longest = min(int(part.lengths.max()) - 1 for part in prior.parts)
        if refusal := recipe.transform.refusal(longest):
            raise InputError(refusal)
    return prior
