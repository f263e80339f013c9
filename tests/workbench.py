"""A recipe's parts joined by hand, with untrained weights, so that a test can look inside."""

import hashlib

import jax
import numpy as np
import tree

from acme_explore.agents.observer import OBSERVED, Surroundings
from acme_explore.agents.steps import Inputs, learner_step
from acme_explore.config import sources
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import load_task
from acme_explore.replay.rounds import MARKS
from acme_explore.replay.samplers import MAX_STEPS, Sources
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.nodes.adder import ChunkAdder
from acme_explore.runtime.nodes.online_replay import OnlineReplay
from acme_explore.runtime.nodes.prior_rows import held_prior
from acme_explore.runtime.nodes.rollout import Rollout
from acme_explore.runtime.plan import Plan


def plan_of(source, **overrides):
    config = resolve(sources.read_source(str(source)), overrides)
    return Plan(config, load_task(config.task), folder=None)


class Workbench:
    def __init__(self, source, **overrides):
        self.plan = plan = plan_of(source, **overrides)
        self.recipe = recipe = plan.recipe
        wanted = {"unread": recipe.unread_entries, "actions": recipe.reads_prior_actions}
        self.prior = None
        if recipe.reads_prior:
            self.prior = load_prior(plan.config.prior, plan.task, labeled=False, **wanted)
        around = Surroundings(0, plan.replay_rows, self.prior and self.prior.draw)
        self.observer = recipe.observer and recipe.observer(around)
        self.replay, self.chunks = OnlineReplay(plan, self.observer), []
        self.models = recipe.rule, *recipe.helpers, *recipe.labelers
        self.states = {model.name: model.init(jax.random.key(0)) for model in self.models}
        self.weights = {
            model.name: jax.tree.map(np.array, model.weights(self.states[model.name]))
            for model in self.models
        }

    @property
    def policy(self):
        helpers = {helper.name: self.weights[helper.name] for helper in self.recipe.helpers}
        return (
            self.weights["policy"] | helpers | (self.observer.for_actors() if self.observer else {})
        )

    @property
    def inputs(self):
        prior = self.prior and held_prior(self.plan, self.prior).ring.rows
        observed = {OBSERVED: self.observer.for_samplers()} if self.observer else {}
        marks = {MARKS: self.replay.marks._asdict()} if self.replay.marks else {}
        return Inputs(self.replay.ring.rows, prior, observed | marks | {MAX_STEPS: np.int32(1000)})

    def act(self, episodes, step=10**6):
        adder = ChunkAdder(64, self.chunks.append)
        rollout = Rollout(
            self.plan.task.make_environment(), self.recipe.acting, lambda: None, adder
        )
        for _ in range(episodes):
            adder.episode, rollout.step = len(self.chunks), step
            rollout.weights = {"policy": self.policy}
            rollout.run_episode(adder.episode)
            self.replay.add(self.chunks[adder.episode :])
        return self

    def draw(self, stream="online", step=10**6, seed=0):
        inputs = self.inputs
        context = inputs._replace(weights=self.weights | inputs.weights)
        rows = getattr(inputs, stream)._replace(context=context)
        batch = getattr(self.recipe, stream).sampler(rows, np.int32(step), jax.random.key(seed))
        return jax.tree.map(lambda column: np.array(column[0]), batch)

    def sources(self, step=0):
        return Sources(*self.inputs, np.int32(step))

    def fingerprint(self):
        """Changes with anything that reaches the actors, replay or the compiled update."""
        step = jax.jit(learner_step(self.recipe, with_labelers=True))
        program = step.lower(self.states, self.inputs, np.int32(0), jax.random.key(0)).as_text()
        seen = [self.inputs, self.policy, self.states, self.observer and self.observer.embeddings()]
        digest = hashlib.sha256(f"{program} {self.recipe.start_training}".encode())
        for leaf in tree.flatten(seen):
            digest.update(b"" if leaf is None else np.asarray(leaf).tobytes())
        return digest.hexdigest()
