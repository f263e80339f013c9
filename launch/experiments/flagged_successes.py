"""Measures what ten flagged successes and a classifier's reward do in the large point maze.

Run it as `python launch/experiments/flagged_successes.py --out DIR`. Run again, it trains
only what is missing.
"""

import argparse
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from claims import difference
from study import code_folder

import acme_explore
from acme_explore.config import sources
from acme_explore.data.loading import load_prior
from acme_explore.envs.task import Task, load_task
from acme_explore.runtime.configure import resolve
from acme_explore.runtime.nodes.env_loop import evaluate_policy
from acme_explore.runtime.storage.restore import open_run

PRESET = "pointmaze-large"
SETTINGS = {"goal": [7, 4], "max_steps": 30_000, "eval_every": 2000, "eval_episodes": 20}
SETTINGS |= {"tau": 0.05, "policy_tau": 0.01}
PAPERS_BONUS = {"coeff": 1.0, "use_rnd_online": False}
SEEDS = 21, 22, 23
_FLAGGED, _CLASSIFIER_EXAMPLES = 10, 50
_SHORTEST_SUCCESS = 20


def successes(task: Task) -> Iterator[dict[str, np.ndarray]]:
    """Yields the prior's episodes that pass through the goal, each cut where it first does."""
    goal = task.task_info.goal
    assert goal
    (shard,) = load_prior(
        resolve(sources.read_source(PRESET), {}).prior, task, labeled=False
    ).shards
    rng, stops = np.random.default_rng(0), np.cumsum(shard.lengths)
    for start, stop in zip(stops - shard.lengths, stops, strict=True):
        steps = shard.rlds_steps(start, stop)
        _, discounts = goal.labels(steps["observation"][1:], rng)
        if (end := int(discounts.argmin()) + 1) >= _SHORTEST_SUCCESS:
            yield {
                "observations": steps["observation"][: end + 1],
                "actions": steps["action"][:end],
            }


def run_all(out: Path, seeds: Sequence[int]) -> None:
    task = load_task(resolve(sources.read_source(PRESET), SETTINGS).task)
    episodes = list(successes(task))

    def prior(count: int) -> dict[str, Any]:
        if not (path := out / f"successes_{count}.npy").exists():
            np.save(path, np.array(episodes[:count], object))
        return SETTINGS | {"prior": ["waypoints", str(path)]}

    def train(name: str, settings: dict[str, Any]) -> list[int]:
        """Returns each seed's held step, or its whole length if it never held the task."""
        held_steps = []
        for seed in seeds:
            run = out / f"{name}_{seed}"
            changes = settings | {"seed": seed}
            summary = acme_explore.train(PRESET, changes, out=run, launch="single", resume="auto")
            policy = open_run(run)[1].policy
            with task.make_environment() as environment:
                true = evaluate_policy(environment, policy, episodes=20, seed=seed)["success"]
            print(
                f"{name}, seed {seed}: held at {summary['held_step']}, mean success "
                f"{summary['mean_success']:.2f}, true success at the end {true:.2f}",
                flush=True,
            )
            held_steps.append(summary["held_step"] or summary["env_steps"])
        return held_steps

    flags = PAPERS_BONUS | {"prior_labels": ["none", "ends_in_success"]}
    flagged = train("flagged", prior(_FLAGGED) | flags)
    for name, bonus in ("unlabeled", PAPERS_BONUS), ("unlabeled_with_more_bonus", {}):
        baseline = train(name, prior(_FLAGGED) | bonus)
        if len(seeds) > 1:
            mean, error = difference(flagged, baseline)
            print(f"Held step, flagged less {name}: {mean:,.0f} +- {error:,.0f}", flush=True)

    examples, classifier = prior(_CLASSIFIER_EXAMPLES) | flags, out / "classifier.npz"
    if not classifier.exists():
        print(acme_explore.train_classifier(PRESET, examples, out=classifier), flush=True)
    train("classifier", examples | {"reward_classifier": str(classifier), "reward_shift": -1})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", required=True, type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS)
    options = parser.parse_args()
    (folder := code_folder(options.out)).mkdir(parents=True, exist_ok=True)
    run_all(folder, options.seeds)
