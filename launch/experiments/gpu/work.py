"""What the check's workers run. JAX is imported late, once a worker has chosen its device."""

import collections
import contextlib
import platform
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

import acme_explore
from gpu.families import FAMILIES

_COMPARABLE = {"seed": 0, "eval_episodes": 1, "matmul_precision": "highest"}
LEARNING_PRESET = "pendulum"


def describe_device() -> dict[str, str]:
    import jax

    from acme_explore.runtime.system import native

    native.start_jax_here(threads=None)
    device = jax.devices()[0]
    versions = {"jax": jax.__version__, "python": platform.python_version()}
    return {"platform": device.platform, "device": device.device_kind, **versions}


def updated_states(name: str, folder: Path, rehearse: bool) -> dict[str, np.ndarray]:
    """Trains a family for a few updates. Returns every model's state, by each array's path."""
    from acme_explore.runtime.storage.restore import open_run
    from acme_explore.specs.task_spec import leaves

    (preset, overrides), run = FAMILIES[name], folder / name
    with _accelerator_code() if rehearse else contextlib.nullcontext():
        acme_explore.train(preset, {**overrides, **_COMPARABLE}, out=run, launch="single")
    _, checkpoint = open_run(run)
    states = leaves({**checkpoint.states, "stages": checkpoint.stage_weights})
    gradients = collections.defaultdict(list)
    for path, values in states.items():
        if "/nu" in path:  # Adam's second moment.
            gradients[path.partition("/optimizer_state")[0]].append(values.any())
    idle = [model for model, found in gradients.items() if not any(found)]
    if idle or not gradients:  # Two untrained models would agree on any device.
        raise RuntimeError(f"The run ended before an update of {', '.join(idle) or 'any model'}.")
    return states


def learned_return(folder: Path, rehearse: bool) -> dict[str, Any]:
    """Trains a preset as a user would, at JAX's default precision."""
    with _accelerator_code() if rehearse else contextlib.nullcontext():
        summary = acme_explore.train(LEARNING_PRESET, out=folder / "learning", launch="single")
    return {name: summary[name] for name in ("final_return", "env_steps", "wall_seconds")}


def paper_speed() -> dict[str, float]:
    """Measures what `acme-explore bench explore-paper` does, in fewer turns."""
    result = acme_explore.bench("explore-paper", repeats=3, seconds=1.0)
    return {"steps_per_second": result["steps_per_second"], "share_of_matmul": result["ratio"]}


def seeds_speed(rehearse: bool) -> dict[str, float]:
    """Measures eight seeds of that learner in one program. A rehearsal uses small networks."""
    from acme_explore.benchmarks import learner, measuring

    setup = (learner.SMALL if rehearse else learner.PAPER).as_explore()
    result = learner.against_one_seed(setup, measuring.Timing(repeats=3, seconds=1.0))
    return {"steps_per_second": result["ours"], "times_one_seed": result["ratio"]}


@contextlib.contextmanager
def _accelerator_code() -> Iterator[None]:
    """Makes a CPU run the critics and convolutions that an accelerator would, in place of its own.

    A rehearsal then compares two implementations, as the real check does.
    """
    from acme_explore.networks import critics, encoder, frames

    with (
        mock.patch.object(critics.CriticEnsemble, "__call__", critics.CriticEnsemble.plain),
        mock.patch.object(frames, "convolve", encoder.plain_convolution),
    ):
        yield
