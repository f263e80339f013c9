"""Benchmarks whole training runs: against the learner alone, against one core, and RLtools."""

import time
from typing import Any

import psutil

from acme_explore.benchmarks import peers
from acme_explore.benchmarks.learner import Setup, learner_workload
from acme_explore.benchmarks.measuring import Timing, compare
from acme_explore.benchmarks.paused_run import paused_run
from acme_explore.errors import InputError
from acme_explore.utils.files import cache_folder

_START_TRAINING = 256
# The sizes are RLtools' defaults, but for its batches of 100.
_PENDULUM = {
    "env": "Pendulum-v1",
    "hidden_dims": [64, 64],
    "batch_size": 128,
    "utd_ratio": 1,
    "learning_rate": 1e-3,
    "backup_entropy": True,
    "start_training": _START_TRAINING,
    "log_every": 500,
}


def against_the_learner_alone(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Compares the learner of an ExPLORe run that has labeler nodes with the learner alone."""
    setup = setup.changed(offline_ratio=0.5, use_rnd_offline=True)
    alone = learner_workload(setup, with_labelers=False, clock=time.process_time)
    prior = {"prior": "random", "prior_steps": 20_000, "labeler_start": _START_TRAINING}
    with paused_run(_on_null_env(setup) | prior, "local_mp") as run:

        def in_a_run(seconds: float) -> float:
            turn = run.turn(seconds)
            return turn.critic_updates / turn.cpu_seconds

        updates = setup.settings.utd_ratio
        result = compare(in_a_run, lambda seconds: updates * alone(seconds), timing)
    return result | {"unit": "updates per CPU-second"}


def against_one_core(setup: Setup, timing: Timing) -> dict[str, Any]:
    """Compares a learner and two actors on two cores with `--launch single` on one.

    A step of the simulator is made to cost as much CPU time as the step's updates, so 2 is ideal.
    """
    cores = psutil.Process().cpu_affinity()[:2]
    if len(cores) < 2:
        raise InputError("bench scaling needs two cores, and this process may use only one.")
    step_seconds = 1 / learner_workload(setup, clock=time.process_time)(timing.seconds)
    settings = _on_null_env(setup, step_seconds=step_seconds) | {"method": "online"}
    with (
        paused_run(settings | {"actors": 2}, "local_mp", cores) as nodes,
        paused_run(settings, "single", cores[:1]) as single,
    ):
        result = compare(
            lambda seconds: (turn := nodes.turn(seconds)).env_steps / turn.seconds,
            lambda seconds: (turn := single.turn(seconds)).env_steps / turn.seconds,
            timing,
        )
    return result | {"unit": "steps/s", "simulator_step_seconds": step_seconds}


def against_rltools(timing: Timing, python: str, *, layer_norm: bool) -> dict[str, Any]:
    """Compares SAC on the pendulum with RLtools', whose critics have no LayerNorm.

    Ours is RLPD's SAC with `layer_norm`, and otherwise the method `sac`. Each side has two critics.
    """
    method: dict[str, Any] = {"method": "online", "num_qs": 2} if layer_norm else {"method": "sac"}
    work = _PENDULUM | {"cache": str(cache_folder() / "rltools-compiled")}
    with (
        peers.running(peers.RLTOOLS, python, work, "rltools") as (baseline, versions),
        paused_run(_PENDULUM | method, "single") as run,
    ):
        result = compare(
            lambda seconds: (turn := run.turn(seconds)).env_steps / turn.cpu_seconds,
            baseline,
            timing,
        )
    return result | {"unit": "steps per CPU-second", "baseline_versions": versions}


def _on_null_env(setup: Setup, **env_kwargs: float) -> dict[str, Any]:
    sizes = "num_qs", "hidden_dims", "utd_ratio", "batch_size"
    return {
        "env": "acme_explore.benchmarks.null_env:NullEnv",
        "max_episode_steps": 1000,
        "method": "explore",
        "env_kwargs": setup.layout._asdict() | env_kwargs,
        **{name: getattr(setup.settings, name) for name in sizes},
        "start_training": _START_TRAINING,
        "log_every": 2 if setup.settings.num_qs > 2 else 256,  # Once or twice a second.
    }
