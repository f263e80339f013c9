"""Pre-training on the prior data, and the transform of that data which uses its result."""

import hashlib
from collections.abc import Mapping
from typing import Any, Protocol

from acme_explore.agents.core.spec import PretrainStage
from acme_explore.agents.core.steps import stage_step
from acme_explore.agents.core.trainer import Trainer
from acme_explore.data.adapt.derived import derived
from acme_explore.data.prior import Prior
from acme_explore.replay.layouts import layout_of
from acme_explore.replay.samplers import Inputs
from acme_explore.runtime.buffers import PriorEpisodes, PriorReplay
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.storage.bundle import Bundle, read_stage, write_stage

_EPISODES_PER_REPORT = 100


class Reporter(Protocol):
    """Hears how long work goes. A node's `NodeClient` is one."""

    def keep_alive(self) -> None: ...

    def show_activity(self, text: str, done: int, total: int | None) -> None: ...

    def log(self, text: str) -> None: ...

    def write(self, data: Mapping[str, Any]) -> None: ...


def run_stages(
    experiment: Experiment, prior: Prior | None, reporter: Reporter, trained: Mapping[str, Any]
) -> dict[str, Any]:
    """Returns each stage's weights, by its model's name.

    A stage is trained only if neither `trained` nor the cache has its result.
    """
    weights = dict(trained)
    for stage in experiment.agent_spec.stages:
        if stage.model.name in weights:
            continue
        assert prior is not None
        name, key = stage.model.name, _cache_key(stage, experiment, prior)
        if result := key and read_stage(name, key):
            reporter.log(f"Took the pre-trained {name} from the cache.")
        else:
            result = _train(stage, experiment, prior, weights, reporter)
            if key:
                write_stage(name, key, result)
        reporter.write({"source": name, "env_steps": 0, **result.info})
        weights[name] = result.arrays
    return weights


def start_from_stages(experiment: Experiment, trainer: Trainer, weights: Mapping[str, Any]) -> None:
    """Loads each stage's weights into those of the trainer's models that the stage initialises."""
    for stage in experiment.agent_spec.stages:
        for name in trainer.states.keys() & stage.initialises:
            trainer.load_pretrained(name, weights[stage.model.name])


def _cache_key(stage: PretrainStage, experiment: Experiment, prior: Prior) -> list[Any] | None:
    if stage.depends_on is None:
        return None
    data = prior.fingerprint(), prior.weights, min(experiment.prior_capacity, prior.transitions)
    return [stage.depends_on, stage.steps, experiment.config.run.seed, experiment.task.spec, *data]


def _train(
    stage: PretrainStage,
    experiment: Experiment,
    prior: Prior,
    earlier: Mapping[str, Any],
    reporter: Reporter,
) -> Bundle:
    name, replay_class = stage.model.name, PriorEpisodes if stage.needs_episodes else PriorReplay
    replay = replay_class(experiment, prior, layout_of(experiment.task.spec))
    trainer = experiment.trainer([stage.model], stage_step(stage), Inputs(prior=replay.view))
    start_from_stages(experiment, trainer, earlier)
    done = 0
    while done < stage.steps:
        stop = min(stage.steps, replay.prepare(done))
        done = trainer.advance(Inputs(prior=replay.view), done, stop)
        reporter.show_activity(f"pre-training {name}", done, stage.steps)
        reporter.keep_alive()
    return Bundle(trainer.take_metrics(), trainer.weights(name))


def transformed_prior(
    experiment: Experiment, prior: Prior, stages: Mapping[str, Any], reporter: Reporter
) -> Prior:
    """Returns the prior data after the algorithm's transform, if it has one.

    The first node to ask computes the result, and the others find it in the cache.
    """
    transform = experiment.agent_spec.transform
    if not transform:
        return prior

    def on_progress(text: str, done: int, total: int | None) -> None:
        reporter.keep_alive()
        if done % _EPISODES_PER_REPORT == 0:
            reporter.show_activity(text, done, total)

    weights = stages[transform.stage]
    key = experiment.config.run.method, hashlib.sha256(Bundle({}, weights).encode()).hexdigest()
    return derived(prior, transform.for_prior(weights), key, on_progress)
