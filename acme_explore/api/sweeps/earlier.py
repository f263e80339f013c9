"""Compares the runs that a sweep reuses with today's data and code."""

import collections
import contextlib
import dataclasses
from collections.abc import Iterator, Sequence

from acme_explore.api.sweeps.grid import Run
from acme_explore.config.settings import GENERATED_SETS
from acme_explore.data.prior import Prior
from acme_explore.data.source import OnProgress
from acme_explore.envs.task import open_task
from acme_explore.errors import InputError
from acme_explore.runtime.prepare import load_checked_prior
from acme_explore.runtime.same_prior import is_same_prior
from acme_explore.runtime.storage.checkpoints import list_checkpoints
from acme_explore.runtime.storage.run_folder import PACKAGE, classifier_digest, code_digests
from acme_explore.runtime.storage.stored_task import stored_reduction
from acme_explore.utils.files import digest_of


def check_data(runs: Sequence[Run], on_progress: OnProgress) -> None:
    """Refuses a sweep in which a run has trained on other data than a new run would get."""
    priors: dict[str, Prior | None] = {}
    for run in _trained(runs):
        config, stored = run.config, run.folder.read_config()
        changed, origin = [], stored["origin"]
        if origin.get("classifier") not in (None, classifier_digest(config)):
            changed = [str(config.task.reward_classifier)]
        # A generated set follows from the settings and the code.
        names = [name for name in config.prior_names if name not in GENERATED_SETS]
        if names and origin["prior_fingerprint"]:
            kind = digest_of([config.task, config.prior, config.run.method, config.agent, names])
            if kind not in priors:
                priors[kind] = _todays_prior(run, on_progress)
            if not is_same_prior(priors[kind], config.prior.sources, stored, run.folder):
                changed += names
        if changed:
            raise InputError(
                f"{' or '.join(changed)} has changed since {run.folder.path} was trained on it. "
                "Put the earlier data back, or choose another --out."
            )


def code_warnings(runs: Sequence[Run]) -> Iterator[str]:
    """Yields a line for each module that has changed since some of the runs trained.

    A change need not affect any result, so it is not refused.
    """
    stale = collections.defaultdict(list)
    for run in _trained(runs):
        earlier = run.folder.read_config()["origin"].get("code", {})
        for module, digest in code_digests(run.config).items():
            if earlier.get(module) != [digest] and (earlier or module == PACKAGE):
                stale[module].append(run.folder.path.name)
    for module, names in stale.items():
        more = f" and {len(names) - 3} more" if names[3:] else ""
        yield (
            f"The code of {module} has changed since {', '.join(names[:3])}{more} trained. If "
            "that could affect the results, choose another --out."
        )


def _trained(runs: Sequence[Run]) -> list[Run]:
    return [run for run in runs if run.is_finished or list_checkpoints(run.folder.path)]


def _todays_prior(run: Run, on_progress: OnProgress) -> Prior | None:
    from acme_explore.runtime.experiment import Experiment

    config, checkpoint = run.config, max(list_checkpoints(run.folder.path), default=None)
    with contextlib.ExitStack() as cleanup:
        task = open_task(config.task, cleanup)
        task = dataclasses.replace(task, reduction=stored_reduction(run.folder.path, task))
        return load_checked_prior(
            Experiment(config, task, run.folder.path, checkpoint), on_progress
        )
