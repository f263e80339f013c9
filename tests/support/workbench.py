"""An algorithm's parts joined by hand, with untrained weights, so that a test can look inside."""

import hashlib

import jax
import numpy as np

from acme_explore.agents.core.spec import OBSERVED, ObserverContext
from acme_explore.agents.core.steps import learner_step
from acme_explore.config import sources
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.replay.extras import ROLLOUT_INFO
from acme_explore.replay.samplers import MAX_STEPS, Buffers, Inputs
from acme_explore.runtime.buffers import OnlineReplay, make_prior_replay
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.env_loop import GenericActor
from acme_explore.utils import trees


def experiment_of(source, **overrides):
    config = resolve(sources.read_source(str(source)), overrides)
    return Experiment(config, load_task(config.task), folder=None)


class Workbench:
    def __init__(self, source, **overrides):
        self.experiment = experiment = experiment_of(source, **overrides)
        self.agent_spec = agent_spec = experiment.agent_spec
        self.prior = None
        if agent_spec.reads_prior:
            self.prior = load_prior(
                experiment.config.prior,
                experiment.task,
                labeled=False,
                unread=agent_spec.prior_spec.unread_entries,
                actions=agent_spec.prior_spec.reads_actions,
            )
        context = ObserverContext(0, experiment.buffer_size, self.prior and self.prior.sample)
        self.observer = agent_spec.episode_observer and agent_spec.episode_observer(context)
        self.replay, self.chunks = OnlineReplay(experiment, self.observer), []
        self.models = agent_spec.rule, *agent_spec.auxiliary_models, *agent_spec.labelers
        self.states = {model.name: model.init(jax.random.key(0)) for model in self.models}
        self.weights = {
            model.name: jax.tree.map(np.array, model.weights(self.states[model.name]))
            for model in self.models
        }

    @property
    def policy(self):
        models = self.agent_spec.auxiliary_models
        auxiliary = {model.name: self.weights[model.name] for model in models}
        observed = self.observer.for_actors() if self.observer else {}
        return self.weights["policy"] | auxiliary | observed

    @property
    def inputs(self):
        prior = self.prior and make_prior_replay(self.experiment, self.prior).buffer.view
        weights = {OBSERVED: self.observer.for_samplers()} if self.observer else {}
        if self.replay.rollout_info:
            weights[ROLLOUT_INFO] = self.replay.rollout_info._asdict()
        return Inputs(self.replay.buffer.view, prior, weights | {MAX_STEPS: np.int32(1000)})

    def act(self, episodes, step=10**6):
        """Adds episodes of the untrained policy to replay, and returns the workbench."""
        adder = ChunkAdder(64, self.chunks.append)
        actor = GenericActor(
            self.experiment.task.make_environment(), self.agent_spec.acting, lambda: None, adder
        )
        for _ in range(episodes):
            adder.episode, actor.step = len(self.chunks), step
            actor.weights = {"policy": self.policy}
            actor.run_episode(adder.episode)
            self.replay.add(self.chunks[adder.episode :])
        return self

    def sample(self, source="online", step=10**6, seed=0):
        """Returns the first minibatch that the `online` or the `prior` source's sampler gives."""
        inputs = self.inputs
        inputs = inputs._replace(weights=self.weights | inputs.weights)
        sampler, view = getattr(self.agent_spec, source).sampler, getattr(inputs, source)
        batch = sampler(view, np.int32(step), jax.random.key(seed), inputs)
        return jax.tree.map(lambda column: np.array(column[0]), batch)

    def sources(self, step=0):
        return Buffers(*self.inputs, np.int32(step))

    def fingerprint(self):
        """Returns a hash of everything that reaches the actors, replay or the compiled update."""
        step = jax.jit(learner_step(self.agent_spec, with_labelers=True))
        program = step.lower(self.states, self.inputs, np.int32(0), jax.random.key(0)).as_text()
        seen = [self.inputs, self.policy, self.states, self.observer and self.observer.embeddings()]
        digest = hashlib.sha256(f"{program} {self.agent_spec.start_training}".encode())
        for leaf in trees.flatten(seen):
            digest.update(b"" if leaf is None else np.asarray(leaf).tobytes())
        return digest.hexdigest()
