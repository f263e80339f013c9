"""Measures when the steps of a simulated arm start, beside a learner that cannot keep up.

Run it as `python launch/experiments/punctuality.py --out DIR`. The times are taken inside the
environment, so they do not rely on the run's own clock.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np

import acme_explore
from acme_explore.envs.tasks.operated_arm import OperatedArm

CONTROL_HZ = 10
_PAPER_SIZE = {"hidden_dims": [256] * 3, "num_qs": 10, "utd_ratio": 20, "batch_size": 256}


class TimedArm(gymnasium.Wrapper):
    """Records the start of every step, by episode."""

    def __init__(self) -> None:
        super().__init__(OperatedArm("PickAndPlace", 50, operator=True))
        self.starts: list[list[float]] = []

    def reset(self, **arguments: Any) -> tuple[Any, dict]:
        self.starts.append([])
        return self.env.reset(**arguments)

    def step(self, action: Any) -> tuple:
        self.starts[-1].append(time.monotonic())
        return self.env.step(action)


def lateness(starts: list[list[float]], hz: float) -> np.ndarray:
    """Returns how far each step started from its time, counted from its episode's first step."""
    offsets = (np.array(each) - each[0] - np.arange(len(each)) / hz for each in starts if each)
    return np.abs(np.concatenate(list(offsets)))


def measure(out: Path, minutes: float) -> None:
    demonstrations = out / "demonstrations"
    acme_explore.generate_data(
        "fetch/pick-and-place", out=demonstrations, policy="scripted", steps=200
    )
    arm, steps = TimedArm(), round(60 * minutes * CONTROL_HZ)
    run = acme_explore.fit(
        arm,
        demonstrations,
        settings=_PAPER_SIZE | {"observation_keys": ["observation", "desired_goal"]},
        out=out / "run",
        method="explore",
        control_hz=CONTROL_HZ,
        max_episode_steps=50,
        max_steps=steps,
        start_training=50,
        eval_episodes=0,
        checkpoint_every=300,
    )
    late, summary = 1000 * lateness(arm.starts, CONTROL_HZ), run.summary
    print(
        f"{len(late):,} steps taken and {summary['env_steps']:,} stored. {np.mean(late <= 10):.2%} "
        f"started within 10 ms; the 99th percentile is {np.percentile(late, 99):.1f} ms, and the "
        f"worst {late.max():.1f} ms. Missed periods: {summary['missed_periods']}. The learner made "
        f"{summary['critic_updates'] / steps:.1f} of 20 updates a step."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--minutes", type=float, default=10.0)
    options = parser.parse_args()
    measure(options.out, options.minutes)
