"""What a new run takes from earlier runs.

An algorithm's `WarmStart` names policies to start from, and experience for its first rollout. The
`from_run` setting gives a run on a new task prior data and the results of pre-training.
"""

import contextlib
from collections.abc import Collection, Iterator
from typing import Any

import jax

from acme_explore.agents.interfaces import LoadsPretrained
from acme_explore.agents.registry import find_method
from acme_explore.agents.spec import AgentSpec, RunReference
from acme_explore.config.settings import Config
from acme_explore.data.episode import RECORDED_IN, Episode, pad_last_step, text, under
from acme_explore.data.source import Source
from acme_explore.envs.task import Task
from acme_explore.errors import InputError
from acme_explore.files import digest_of
from acme_explore.replay.chunks import Chunk, rebuild_episodes
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.checkpoints import Checkpoint
from acme_explore.runtime.storage.chunk_log import read_chunks
from acme_explore.runtime.storage.restore import open_run
from acme_explore.runtime.storage.run_folder import RunFolder
from acme_explore.runtime.storage.stored_task import stored_task


def experience(folder: RunFolder, checkpoint: Checkpoint, task: Task) -> Source:
    """Returns a run's episodes up to the checkpoint, in the environment's own format."""
    folder.check_experience(checkpoint)
    if not checkpoint.env_steps:
        raise InputError(f"{folder.path} has no experience yet. Let it train further.")
    spec, metadata = task.spec, {RECORDED_IN: text(task.settings.env)}

    def read(unused: Collection[str]) -> Iterator[Episode]:
        for steps in rebuild_episodes(read_chunks(folder.path, checkpoint.log_position)):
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
            yield Episode(under("observation", seen) | columns, metadata=metadata)

    return Source(str(folder.path), "run", read, checkpoint.env_steps, "rows")


def check_warm_start(experiment: Experiment) -> None:
    """Raises `InputError` if the earlier runs that the algorithm names do not fit this run."""
    rule, policies = experiment.agent_spec.rule, pretrained_policies(experiment)
    if policies:
        assert isinstance(rule, LoadsPretrained)
        jax.eval_shape(lambda: rule.load_pretrained(rule.init(jax.random.key(0)), policies))
    if reference := experiment.agent_spec.warm_start.initial_experience:
        config, _ = _open(reference, with_experience=True)
        needed = _first_rollout_size(experiment)
        if stored_task(reference.run, config.task).spec != experiment.task.spec:
            raise InputError(
                f"{reference.setting}: {reference.run} has other observations or actions than "
                f"{experiment.config.task.env}. Name a run on this task."
            )
        if (found := sum(chunk.length for chunk in initial_chunks(experiment))) < needed:
            raise InputError(
                f"{reference.setting}: {reference.run} holds {found:,} steps, and the first "
                f"rollout takes {needed:,}. Name a longer run, or shorten the rollout."
            )


def pretrained_policies(experiment: Experiment) -> list[dict[str, Any]]:
    """Returns the policies of the earlier runs that the update rule starts from."""
    return [_open(each)[1].policy for each in experiment.agent_spec.warm_start.policies]


def initial_chunks(experiment: Experiment) -> Iterator[Chunk]:
    """Yields an earlier run's chunks until they fill the first rollout.

    Their episodes get negative numbers, which no actor uses.
    """
    if not (reference := experiment.agent_spec.warm_start.initial_experience):
        return
    left, numbers = _first_rollout_size(experiment), dict[int, int]()
    _, checkpoint = _open(reference, with_experience=True)
    for chunk in read_chunks(RunFolder(reference.run).path, checkpoint.log_position):
        episode = numbers.setdefault(chunk.episode, -1 - len(numbers))
        yield chunk._replace(episode=episode, version=0, note=None)
        if (left := left - chunk.length) <= 0:
            return


def _first_rollout_size(experiment: Experiment) -> int:
    rollout = experiment.agent_spec.schedule.rollout_at(0)
    assert rollout
    return rollout.stop


def earlier_experience(experiment: Experiment) -> list[Source]:
    """Returns the experience of the runs in `from_run`, as sources of unlabeled prior data."""
    agent_spec, runs = experiment.agent_spec, experiment.config.run.earlier_runs
    needs_other_data = agent_spec.prior_spec.episode_layout or agent_spec.reads_prior_labels
    if runs and (needs_other_data or not agent_spec.reads_prior):
        raise InputError(
            f"from_run gives unlabeled data, for which method={experiment.config.run.method} "
            "has no use. Choose one such as auto or explore."
        )
    opened = (_open_on_same_spaces(run, experiment) for run in runs)
    return [experience(RunFolder(old.folder), saved, old.task) for old, saved in opened]


def reused_stages(experiment: Experiment) -> dict[str, Any]:
    """Returns the pre-trained weights of the last run in `from_run`, for the unchanged stages."""
    if not (experiment.agent_spec.stages and (runs := experiment.config.run.earlier_runs)):
        return {}
    old, saved = _open_on_same_spaces(runs[-1], experiment)
    # Not `old.agent_spec`, whose labels need rewards that a robot's run folder does not store.
    old_spec = find_method(old.config.run.method).build(old.config.agent, old.task)
    return {
        name: saved.stage_weights[name]
        for name, _ in _stage_digests(experiment.agent_spec) & _stage_digests(old_spec)
    }


def _stage_digests(agent_spec: AgentSpec) -> set[tuple[str, str]]:
    return {(s.model.name, digest_of(s.depends_on)) for s in agent_spec.stages if s.depends_on}


def _open_on_same_spaces(run: str, experiment: Experiment) -> tuple[Experiment, Checkpoint]:
    config, checkpoint = _open(RunReference("from_run", run), with_experience=True)
    with _naming_setting("from_run"):
        task = stored_task(run, config.task)
    if task.spec != experiment.task.spec:
        raise InputError(
            f"from_run: {run} has other observations or actions than "
            f"{experiment.config.task.env}. The new task may change only rewards, goals and starts."
        )
    return Experiment(config, task, RunFolder(run).path), checkpoint


def _open(reference: RunReference, with_experience: bool = False) -> tuple[Config, Checkpoint]:
    with _naming_setting(reference.setting):
        return open_run(reference.run, best=reference.is_best, with_experience=with_experience)


@contextlib.contextmanager
def _naming_setting(setting: str) -> Iterator[None]:
    """Prefixes the message of an `InputError` with the setting that named the run."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{setting}: {error}") from error
