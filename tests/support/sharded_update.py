"""`sharded_update.py OUT DEVICES [PROCESSES RANK]` saves the learner's states after five steps."""

import sys
from pathlib import Path

import jax
import numpy as np

from acme_explore.config.sources import read_source
from acme_explore.envs.task import load_task
from acme_explore.replay.buffer import ReplayBuffer
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.experiment import Experiment, Placement
from acme_explore.runtime.learner import inputs_of, make_trainer
from acme_explore.runtime.nodes.replicas import open_devices

out, devices, processes, rank = sys.argv[1], *map(int, (*sys.argv[2:], 1, 0)[:3])
changes = {"learner_devices": devices, "labelers": "learner", "learning_rate": 3e-4}
config = resolve(read_source("corridor.yaml"), changes)
experiment = Experiment(
    config, load_task(config.task), Path(), placement=Placement(processes, "127.0.0.1:7301")
)
executor = open_devices(experiment, rank)

buffers, rng = (
    {name: ReplayBuffer(experiment.layout, 500) for name in ("online", "prior")},
    np.random.default_rng(0),
)
for buffer in buffers.values():
    buffer.add(experiment.layout.unpack(rng.random((500, experiment.layout.width), np.float32)))
trainer = make_trainer(experiment, buffers, {}, executor, executor)
before = trainer.save()
trainer.run(inputs_of(buffers, {}), 200, 205)

flat = [np.concatenate([np.ravel(x) for x in jax.tree.leaves(s)]) for s in (before, trainer.save())]
np.savez(
    out, before=flat[0], after=flat[1], shards=len(jax.tree.leaves(trainer.states)[0].devices())
)
