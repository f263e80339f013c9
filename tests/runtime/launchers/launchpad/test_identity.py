"""What the hosts of one run must agree on."""

import dataclasses

from helpers import CORRIDOR, write_cluster

from acme_explore.envs.task import load_task
from acme_explore.runtime import identity
from acme_explore.runtime.experiment import Experiment
from acme_explore.runtime.identity import differences, run_identity
from acme_explore.runtime.launchers.launchpad.cluster.job import Job

HOSTS = {"head": {"nodes": ["learner"]}, "b": {"actors": 2}}


def test_hosts_must_agree_on_the_run_the_release_and_the_specs(tmp_path, monkeypatch):
    job = Job.of(CORRIDOR, {}, write_cluster(tmp_path, HOSTS), "run", False)
    experiment = Experiment(job.config("b"), load_task(job.config("b").task), tmp_path / "run")
    head = identity.identity(experiment, job.cluster)

    def differing(**changes):
        here = identity.identity(dataclasses.replace(experiment, **changes), job.cluster)
        return [text.partition(" is ")[0] for text in differences(here, head)]

    assert differing(config=job.config("b", {"threads": 3, "prior": "elsewhere"})) == []
    assert differing(config=job.config("b", {"tau": 0.5})) == ["tau"]
    assert differing(folder=tmp_path / "other") == ["the run's name"]
    secret = job.config("b", {"env_kwargs.password": "made-up"})
    assert differing(config=secret) == ["env_kwargs.password differs"]
    assert "made-up" not in str(run_identity(secret, "run"))
    wider = load_task(job.config("b", {"env": "toys:Awkward"}).task)
    assert "the environment's observation_size" in differing(task=wider)
    monkeypatch.setattr("acme_explore.runtime.identity._release", lambda: "another")
    assert differing() == ["the release"]
