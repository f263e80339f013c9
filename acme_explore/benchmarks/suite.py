"""`bench` and its list of benchmarks. Each is the ratio of two rates, measured in turns."""

from collections.abc import Callable
from typing import Any, NamedTuple

from acme_explore.benchmarks.measuring import Timing
from acme_explore.errors import InputError, suggest
from acme_explore.utils.installation import require_launchpad


class Benchmark(NamedTuple):
    """One entry of `bench`.

    Attributes:
      compares: What is compared with what, as the command lists it.
      floor: The ratio that the benchmark is expected to reach.
      threads: The run setting for our side. None means all cores.
    """

    compares: str
    floor: float
    threads: int | None = None


BENCHMARKS = {
    "sac-paper": Benchmark("SAC at the paper's size with SBX", 1.25),
    "sac-small": Benchmark("SAC with small networks with SBX", 4.5, threads=1),
    "rltools": Benchmark("a whole run of SAC on the pendulum with RLtools'", 1.0, threads=1),
    "rltools-plain": Benchmark("the same with no LayerNorm in our critics either", 1.0, 1),
    "explore-paper": Benchmark("an ExPLORe step's useful FLOP/s with a large matmul's", 0.36),
    "replay": Benchmark("transitions through Reverb with Acme's adder and dataset", 30.0, 1),
    "actor": Benchmark("the steps of an actor of 8 environments with the bare environment's", 0.8),
    "actor-one": Benchmark("the same for an actor of one environment", 0.8),
    "pipeline": Benchmark("a run's learner with the learner alone, at the paper's size", 0.85, 1),
    "pipeline-small": Benchmark("the same with small networks", 0.88, threads=1),
    "scaling": Benchmark("a learner and two actors on two cores with one core", 1.6, threads=1),
    "growth": Benchmark("small SAC on 1,000,000 transitions with 100,000", 0.9, threads=1),
    "seeds": Benchmark("8 seeds of small SAC in one program with one after another", 1.0),
    "her": Benchmark("DDPG and HER, 2 x 128, with Stable-Baselines3's", 3.0, threads=1),
    "her-paper": Benchmark("the same at MEGA's size: 3 x 512, and batches of 2,000", 1.0),
    "goals": Benchmark("OMEGA's learner and goal selection with the learner alone", 0.9, 1),
    "sunrise": Benchmark("a step of five SUNRISE members with five steps of one", 1.0),
    "sunrise-small": Benchmark("the same with small networks", 1.0, threads=1),
    "ppo": Benchmark("PPO's update on 4,096 transitions with Stable-Baselines3's", 2.0),
}


def bench(
    name: str,
    *,
    repeats: int = 7,
    seconds: float = 2.0,
    precision: str | None = None,
    sbx_python: str | None = None,
    install_sbx: bool = False,
    rltools_python: str | None = None,
    install_rltools: bool = False,
    on_turn: Callable[[int], None] = lambda done: None,
) -> dict[str, Any]:
    """Runs a benchmark. Returns `ours` and `baseline` in `unit`, `ratio` and `ratio_range`.

    Args:
      name: One of the benchmarks that `acme-explore bench` lists.
      repeats: The number of turns that each side takes.
      seconds: The length of a turn.
      precision: For our learner alone: `high`, `highest` or `bfloat16`.
      sbx_python: The interpreter of an environment with SBX.
      install_sbx: Makes such an environment in the cache, unless one is there.
      rltools_python: The interpreter of an environment with RLtools.
      install_rltools: Makes that environment in the cache, unless one is there.
      on_turn: Is called with the number of finished turns.
    """
    if name not in BENCHMARKS:
        listing = f"The benchmarks are {', '.join(BENCHMARKS)}."
        raise InputError(f"Unknown benchmark '{name}'. {suggest(name, BENCHMARKS, listing)}")
    if not (1 <= repeats <= 1000 and 0 < seconds <= 60):
        raise InputError("--repeats must be from 1 to 1000, and --seconds above 0 and at most 60.")
    if precision not in (None, "high", "highest", "bfloat16"):
        raise InputError(f"--precision {precision} must be high, highest or bfloat16.")
    if precision and not name.startswith(("sac", "explore")):
        raise InputError(f"--precision does not apply to {name}. Remove it.")
    if name.startswith(("replay", "actor", "pipeline", "scaling")):
        require_launchpad(f"bench {name}")

    from acme_explore.benchmarks import peers
    from acme_explore.runtime.system import native

    python = ""
    if name.startswith(("sac", "her", "ppo")):
        python = peers.find_python(peers.SBX, sbx_python, install=install_sbx)
    if name.startswith("rltools"):
        python = peers.find_python(peers.RLTOOLS, rltools_python, install=install_rltools)
    native.start_jax_here(BENCHMARKS[name].threads)
    result = _measure(name, Timing(repeats, seconds, on_turn), precision, python)

    import jax

    ran_on = {"jax": jax.__version__, "device": jax.devices()[0].device_kind}
    return {"name": name, **result, "floor": BENCHMARKS[name].floor, **ran_on}


def _measure(name: str, timing: Timing, precision: str | None, python: str) -> dict[str, Any]:
    """Runs a benchmark. It imports late, since the learner's benchmarks run without Reverb."""
    from acme_explore.benchmarks import families, learner

    if name.startswith("her"):
        sizes = families.SMALL_GOALS if name == "her" else {}
        return families.her_against_stable_baselines(sizes, timing, python)
    if name == "ppo":
        return families.ppo_against_stable_baselines(timing, python)
    if name == "goals":
        return families.against_no_goal_selection(timing)
    if name.startswith("sunrise"):
        sizes = {} if name == "sunrise" else families.SMALL_SUNRISE
        return families.against_one_member(sizes, timing)
    setup = learner.SMALL if name.endswith("small") else learner.PAPER
    if precision == "bfloat16":
        setup = setup.changed(compute_dtype=precision)
    else:
        setup = setup._replace(precision=precision)
    if name.startswith("sac"):
        return learner.against_sbx(setup, timing, python)
    if name == "explore-paper":
        return learner.against_matmul(setup, timing)
    if name == "growth":
        return learner.against_less_replay(learner.SMALL, timing)
    if name == "seeds":
        return learner.against_one_seed(learner.SMALL, timing)
    if name.startswith(("pipeline", "scaling", "rltools")):
        from acme_explore.benchmarks import whole_runs

        if name == "scaling":
            return whole_runs.against_one_core(learner.SMALL, timing)
        if name.startswith("rltools"):
            return whole_runs.against_rltools(timing, python, layer_norm=name == "rltools")
        return whole_runs.against_the_learner_alone(setup, timing)
    from acme_explore.benchmarks import transport

    if name == "replay":
        return transport.against_acme(timing)
    return transport.against_bare_env(timing, envs=8 if name == "actor" else 1)
