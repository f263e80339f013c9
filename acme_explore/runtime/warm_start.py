"""What a new run takes from earlier runs.

An algorithm's `WarmStart` names policies to start from, and experience for its first rollout. The
`from_run` setting gives a run on a new task prior data and the results of pre-training. To go on
with an earlier run's networks, see `continuing.py`.
"""

import contextlib
import functools
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import jax

from acme_explore.agents.core.spec import AgentSpec, LoadsPretrained, RunReference
from acme_explore.agents.registry import find_method
from acme_explore.config.settings import Config
from acme_explore.data.adapt.cameras import stored_entries
from acme_explore.data.episode import RECORDED_IN, Episode, pad_last_step, text, under
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.replay.chunks import Chunk, rebuild_episodes
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks, read_whole_chunks
from acme_explore.runtime.storage.restore import open_policy, open_run
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import changed_spaces, reopened_task, stored_task
from acme_explore.utils.files import digest_of


def run_experience(path: str | Path) -> tuple[Config, Source]:
    """Returns a run's config, and its experience up to the newest checkpoint.

    If `path` is one of a run's `.chunks` files, that is every step which can be read from it.
    """
    if (log := RunFolder(path).path).is_file() and log.suffix == ".chunks":
        config = resolve(RunFolder(log.parent).read_config(), {})
        chunks = functools.partial(read_whole_chunks, log.parent, log.name)
        return config, _experience(log, chunks, stored_task(log.parent, config.task))
    config, checkpoint = open_run(path, with_experience=True)
    task = stored_task(path, config.task)
    return config, _experience_before(RunFolder(path), checkpoint.log_position, task)


def _experience_before(folder: RunFolder, position: int, task: Task) -> Source:
    folder.check_experience(position)
    return _experience(folder.path, functools.partial(read_chunks, folder.path, position), task)


def _experience(path: Path, chunks: Callable[[], Iterator[Chunk]], task: Task) -> Source:
    """Returns the episodes of some chunks, in the environment's own format."""
    if not (transitions := sum(chunk.length for chunk in chunks())):
        raise InputError(f"{path} has no experience yet. Let it train further.")
    spec, metadata = task.spec, {RECORDED_IN: text(task.settings.env)}

    def read(unused: Collection[str]) -> Iterator[Episode]:
        for steps in rebuild_episodes(chunks()):
            # The final step's entries are the next chunk's, if the run stopped in mid-episode.
            taken = {
                "action": spec.to_env_action(steps["action"][:-1]).astype(spec.stored_action_type),
                "reward": steps["reward"][:-1],
                "discount": steps["discount"][:-1],
                "success": steps["success"][:-1] > 0,
            }
            columns = {name: pad_last_step(column) for name, column in taken.items()}
            observation = steps["observation"]
            seen = spec.pixels.decode(observation) if spec.pixels else {"": observation}
            if spec.cameras:
                seen = stored_entries(task, observation, steps.get("frames"))
            yield Episode(under("observation", seen) | columns, metadata=metadata)

    return Source(str(path), "run", read, transitions, "rows")


def check_warm_start(experiment: Experiment) -> None:
    """Raises `InputError` if the earlier runs that the algorithm names do not fit this run."""
    rule, policies = experiment.agent_spec.rule, pretrained_policies(experiment)
    if policies:
        assert isinstance(rule, LoadsPretrained)
        jax.eval_shape(lambda: rule.load_pretrained(rule.init(jax.random.key(0)), policies))
    if reference := experiment.agent_spec.warm_start.initial_experience:
        config, _ = _open(reference)
        needed = _first_rollout_size(experiment)
        earlier = stored_task(reference.run, config.task)
        if change := changed_spaces(earlier, experiment.task, observation_bounds=False):
            raise InputError(
                f"{reference.setting}: {reference.run} has other observations or actions than "
                f"{experiment.config.task.env}: {change}. Name a run on this task."
            )
        if (found := sum(chunk.length for chunk in initial_chunks(experiment))) < needed:
            raise InputError(
                f"{reference.setting}: {reference.run} holds {found:,} steps, and the first "
                f"rollout takes {needed:,}. Name a longer run, or shorten the rollout."
            )


def pretrained_policies(experiment: Experiment) -> list[dict[str, Any]]:
    """Returns the policies of the earlier runs that the update rule starts from."""
    policies = []
    for reference in experiment.agent_spec.warm_start.policies:
        with naming_setting(reference.setting):
            policies.append(open_policy(reference.run, reference.is_best).weights)
    return policies


def initial_chunks(experiment: Experiment) -> Iterator[Chunk]:
    """Yields an earlier run's chunks until they fill the first rollout.

    Their episodes get negative numbers, which no actor uses.
    """
    if not (reference := experiment.agent_spec.warm_start.initial_experience):
        return
    left, numbers = _first_rollout_size(experiment), dict[int, int]()
    _, checkpoint = _open(reference)
    for chunk in read_chunks(RunFolder(reference.run).path, checkpoint.log_position):
        episode = numbers.setdefault(chunk.episode, -1 - len(numbers))
        yield chunk._replace(episode=episode, version=0, note=None)
        if (left := left - chunk.length) <= 0:
            return


def _first_rollout_size(experiment: Experiment) -> int:
    rollout = experiment.agent_spec.schedule.rollout_at(0)
    assert rollout
    return rollout.stop


def log_positions(experiment: Experiment, origin: Mapping[str, Any]) -> list[int]:
    """Returns where the experience of each run in `from_run` ends for this run.

    A resumed run takes them from its `origin`, so that the earlier runs may train on.
    """
    runs, stored = experiment.config.run.earlier_runs, origin.get("log_positions", [])
    if experiment.checkpoint and len(stored) == len(runs):
        return stored
    return [_open(RunReference("from_run", run))[1].log_position for run in runs]


def earlier_experience(experiment: Experiment, positions: Sequence[int] = ()) -> list[Source]:
    """Returns the experience of the runs in `from_run`, as sources of unlabeled prior data.

    By default it ends at their newest checkpoints, and otherwise at the `log_positions` given.
    """
    agent_spec, runs = experiment.agent_spec, experiment.config.run.earlier_runs
    prior_spec = agent_spec.prior_spec
    needs_demonstrations = prior_spec.episode_layout and not prior_spec.reads_known_labels
    needs_other_data = needs_demonstrations or agent_spec.reads_prior_labels
    if runs and (needs_other_data or not agent_spec.reads_prior):
        raise InputError(
            f"from_run gives unlabeled data, for which method={experiment.config.run.method} "
            "has no use. Choose one such as auto or explore."
        )
    sources = []
    for run, position in zip(runs, positions or log_positions(experiment, {}), strict=True):
        task = _on_same_spaces(run, experiment)
        with naming_setting("from_run"):
            sources.append(_experience_before(RunFolder(run), position, task))
    return sources


def reused_stages(experiment: Experiment) -> dict[str, Any]:
    """Returns the pre-trained weights of the last run in `from_run`, for the unchanged stages.

    A source of prior data that the earlier run lacked changes them all.
    """
    if not (experiment.agent_spec.stages and (runs := experiment.config.run.earlier_runs)):
        return {}
    config, saved = _open(RunReference("from_run", runs[-1]))
    if set(experiment.config.prior.sources) - set(config.prior.sources):
        return {}
    with naming_setting("from_run"):
        old = Experiment(config, reopened_task(runs[-1], config.task), RunFolder(runs[-1]).path)
    # Not `old.agent_spec`, whose labels need rewards that a robot's run folder does not store.
    old_spec = find_method(old.config.run.method).build(old.config.agent, old.task)
    return {
        name: saved.stage_weights[name]
        for name, _ in stage_digests(experiment.agent_spec) & stage_digests(old_spec)
    }


def stage_digests(agent_spec: AgentSpec) -> set[tuple[str, str]]:
    return {(s.model.name, digest_of(s.depends_on)) for s in agent_spec.stages if s.depends_on}


def _on_same_spaces(run: str, experiment: Experiment) -> Task:
    with naming_setting("from_run"):
        task = stored_task(run, resolve(RunFolder(run).read_config(), {}).task)
    if change := changed_spaces(task, experiment.task, observation_bounds=False):
        raise InputError(
            f"from_run: {run} has other observations or actions than {experiment.config.task.env}: "
            f"{change}. The new task may change only rewards, goals and starts."
        )
    return task


def _open(reference: RunReference) -> tuple[Config, Checkpoint]:
    with naming_setting(reference.setting):
        return open_run(reference.run, with_experience=True)


@contextlib.contextmanager
def naming_setting(setting: str) -> Iterator[None]:
    """Prefixes the message of an `InputError` with the setting that named the run."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{setting}: {error}") from error
