"""Measures how a policy that already works is improved, on a robot lab's Meta-World tasks.

Run it as `python launch/experiments/improving.py TASKS ROW... --seeds 71,72 --out DIR`, where
Meta-World and ONNX Runtime are installed. TASKS is the folder of the tasks and their recorders.
Run again, it trains only what is missing. It writes DIR/improving.csv.
"""

import argparse
import csv
import functools
import itertools
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import scipy.optimize

import acme_explore
from acme_explore.report.metrics import read_rows
from acme_explore.runtime.storage.chunk_log import read_whole_chunks

SHARED = {"eval_every": 2500, "eval_episodes": 20, "threads": 1}
DRAWER: dict[str, Any] = {"env": "mw_sparse:make", "env_kwargs": {"task": "drawer-open"}}
PICK_PLACE: dict[str, Any] = DRAWER | {"env_kwargs": {"task": "pick-place"}, "eval_every": 5000}
RECORDINGS = {
    "drawer-open": "drawer-open 0.05 {}",
    "drawer-day2": "drawer-open 0.03 {} 1 10 0",
    "pick-place": "pick-place 0.012 {}",
    "pick-place-day2": "pick-place 0.012 {} 1 10 0",
}
_JOINTS = 7
Result = dict[str, Any]


class Lab:
    """The tasks' folder, and the data and the runs in `out`."""

    def __init__(self, tasks: Path, out: Path) -> None:
        self.tasks, self.out = tasks.absolute(), out.absolute()
        (self.out / "data").mkdir(parents=True, exist_ok=True)
        sys.path.append(str(self.tasks))

    def data(self, name: str) -> str:
        """Records a dataset if it is missing. `-good` and `-flags` are `label_data.py`'s."""
        path, plain = self.out / f"data/{name}.npz", name.rpartition("-")[0]
        if not path.exists():
            if name in RECORDINGS:
                words = ["record_state.py", *(w.format(path) for w in RECORDINGS[name].split())]
            else:
                words = ["label_data.py", self.data(plain)]
            subprocess.run([sys.executable, *words], cwd=self.tasks, check=True)
        return str(path)

    def train(self, name: str, seed: int, earlier: Path | None = None, **settings: Any) -> Path:
        out = self.out / f"{name}-{seed}"
        options: dict[str, Any] = {"out": out, "launch": "single", "resume": "auto"}
        done = _summary(out) if (out / "summary.json").exists() else {}
        if done.get("status") != "finished" or done["env_steps"] < settings["max_steps"]:
            if earlier:
                acme_explore.finetune(earlier, settings, **options)
            else:
                acme_explore.fit(settings=SHARED | settings, seed=seed, **options)
        return out


def more_data(lab: Lab, seed: int) -> Iterator[Result]:
    """A drawer run that holds goes on with ten more demonstrations."""
    logs = [lab.data("drawer-open"), lab.data("drawer-day2")]
    first = lab.train("drawer", seed, **DRAWER, prior=logs[0], max_steps=10_000)
    yield _result(first)
    yield _result(lab.train("drawer-day2", seed, first, prior=logs, max_steps=7500))


def sooner(lab: Lab, seed: int) -> Iterator[Result]:
    """A pick-place run is stopped early. It goes on with more data or without, or starts again."""
    logs = [lab.data("pick-place"), lab.data("pick-place-day2")]
    first = lab.train("pick", seed, **PICK_PLACE, prior=logs[0], max_steps=10_000)
    yield _result(first)
    yield _result(lab.train("pick-more", seed, first, prior=logs, max_steps=30_000))
    yield _result(lab.train("pick-same", seed, first, max_steps=30_000))
    yield _result(lab.train("pick-again", seed, **PICK_PLACE, prior=logs, max_steps=30_000))


def outside_clone(lab: Lab, seed: int) -> Iterator[Result]:
    """A clone from outside the package is corrected. The first evaluation is the clone's own."""
    if not (path := lab.out / "outside.onnx").exists():
        path.write_bytes(_outside_model(lab.data("pick-place-good")))
    settings: dict[str, Any] = PICK_PLACE | {
        "prior": lab.data("pick-place"),
        "base_policy": str(path),
    }
    # To be held by step 30,000, it needs two more evaluations.
    yield _result(lab.train("corrected", seed, **settings, max_steps=40_000, eval_at_start=True))


def joints(lab: Lab, seed: int) -> Iterator[Result]:
    """The drawer takes joint targets in degrees and a discrete gripper."""
    if not (path := lab.out / "data/drawer-joints.npz").exists():
        _record_joints(path)
    run = lab.train("joints", seed, env="improving:joint_arm", prior=str(path), max_steps=15_000)
    logs, spec = np.load(path), acme_explore.load_run(run).policy.spec
    taken = (chunk.transitions() for chunk in read_whole_chunks(run))
    furthest = max(_furthest(spec.to_env_action(each.action), each.observation) for each in taken)
    shown = _furthest(logs["actions"], logs["observations"])
    yield _result(run) | {"furthest": round(furthest, 1), "furthest_in_data": round(shown, 1)}


def clone(lab: Lab, seed: int) -> Iterator[Result]:
    """The default clone of the 11 good demonstrations of pick-place."""
    settings: dict[str, Any] = PICK_PLACE | {
        "prior": lab.data("pick-place-good"),
        "eval_episodes": 50,
    }
    yield _result(lab.train("clone", seed, **settings, method="clone", max_steps=2500))


ROWS = {row.__name__: row for row in (more_data, sooner, outside_clone, joints, clone)}


def joint_arm() -> gymnasium.Env:
    """Returns the camera task's arm, which observes its joints and the scene's state."""
    import mw_camera

    class JointArm(mw_camera.CameraArm):
        def _observe(self) -> np.ndarray:
            return np.append(np.degrees(self.data.qpos[:_JOINTS]), self.state).astype(np.float32)

    arm = JointArm(discrete_gripper=True)
    arm.observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (_JOINTS + 39,), np.float32)
    return gymnasium.wrappers.TimeLimit(arm, mw_camera.mw_sparse.MAX_STEPS)


def _record_joints(path: Path) -> None:
    """Records 20 sloppy demonstrations among 30 episodes of play, as for the drawer's own data."""
    env, rng, rows = joint_arm(), np.random.default_rng(0), []
    import record_state

    arm: Any = env.unwrapped
    for index, is_demo in enumerate(rng.permutation([True] * 20 + [False] * 30)):
        demonstrator = functools.partial(record_state.demonstrator, "drawer-open", rng, 0.05)
        act = demonstrator() if is_demo else record_state.player(rng)
        observation, is_over = env.reset(seed=100_000 + index)[0], False
        while not is_over:
            delta = act(arm.state)
            targets, is_closed = _targets_within_bounds(arm, delta), int(delta[3] > 0)
            following, _, success, truncated, _ = env.step({"arm": targets, "gripper": is_closed})
            is_over = success or truncated
            rows.append((observation, np.append(targets, is_closed), following, is_over))
            observation = following
    env.close()
    names = "observations", "actions", "next_observations", "timeouts"
    np.savez(path, **dict(zip(names, map(np.array, zip(*rows, strict=True)), strict=True)))


def _targets_within_bounds(arm: Any, delta: np.ndarray) -> np.ndarray:
    """Returns the nearest targets that move the hand as the task's own `from_delta` does.

    That leads the shoulder past its limit, and never opens the drawer if it is only clipped.
    """
    box, pose, jacobian = arm.action_space["arm"], np.degrees(arm.data.qpos), arm._jacobian()
    wanted = jacobian @ (arm.from_delta(delta)[:_JOINTS] - pose[:_JOINTS])
    ridge = 0.01 * np.eye(_JOINTS)
    room = box.low - pose[:_JOINTS], box.high - pose[:_JOINTS]
    fit = scipy.optimize.lsq_linear(
        np.vstack([jacobian, ridge]), np.pad(wanted, (0, _JOINTS)), room
    )
    return (pose[:_JOINTS] + fit.x).astype(np.float32).clip(box.low, box.high)


def _furthest(actions: np.ndarray, observations: np.ndarray) -> float:
    return float(np.abs(actions[:, :_JOINTS] - observations[:, :_JOINTS]).max())


def _outside_model(path: str, steps: int = 4, width: int = 128, updates: int = 3000) -> bytes:
    """Clones chunks of actions with dropout, using nothing of the package."""
    import jax
    import jax.numpy as jnp
    import optax
    from onnx import TensorProto, helper, numpy_helper

    data = np.load(path)
    x, ends = data["observations"], np.flatnonzero(data["timeouts"])
    rows = np.arange(len(x))
    y = data["actions"][
        np.minimum(rows[:, None] + np.arange(steps), ends[ends.searchsorted(rows), None])
    ]
    mean, std = x.mean(axis=0), np.where(x.std(axis=0) > 1e-3, x.std(axis=0), 1e9).astype("f4")
    rng, sizes = np.random.default_rng(0), [x.shape[1], width, width, y[0].size]
    layers = [
        (np.float32(rng.normal(0, n**-0.5, (n, m))), np.zeros(m, "f4"))
        for n, m in itertools.pairwise(sizes)
    ]

    def loss(layers: Any, key: jax.Array) -> jax.Array:
        batch_key, *keys = jax.random.split(key, 3)
        batch = jax.random.randint(batch_key, (128,), 0, len(x))
        h = jnp.asarray((x - mean) / std)[batch]
        for (w, b), key in zip(layers[:-1], keys, strict=True):
            h = jax.nn.relu(h @ w + b) * jax.random.bernoulli(key, 0.9, (128, width)) / 0.9
        error = jnp.tanh(h @ layers[-1][0] + layers[-1][1]) - jnp.asarray(y)[batch].reshape(128, -1)
        return jnp.mean(error**2) + 3e-3 * jnp.linalg.norm(layers[0][0], axis=1).sum()

    def update(carry: Any, key: jax.Array) -> tuple[Any, None]:
        changes, state = adam.update(jax.grad(loss)(carry[0], key), carry[1])
        return (optax.apply_updates(carry[0], changes), state), None

    adam = optax.adam(optax.cosine_decay_schedule(2e-3, updates))
    keys = jax.random.split(jax.random.key(0), updates)
    (layers, _), _ = jax.lax.scan(update, (layers, adam.init(layers)), keys)

    arrays = {"mean": mean, "std": std, "shape": np.array([-1, *y.shape[1:]])}
    nodes = [("Sub", ["state", "mean"], "centred"), ("Div", ["centred", "std"], "h0")]
    for n, (w, b) in enumerate(layers):
        arrays |= {f"w{n}": np.array(w), f"b{n}": np.array(b)}
        nodes += [("Gemm", [f"h{n}", f"w{n}", f"b{n}"], f"z{n}"), ("Relu", [f"z{n}"], f"h{n + 1}")]
    nodes[-1:] = [("Tanh", ["z2"], "flat"), ("Reshape", ["flat", "shape"], "actions")]
    graph = helper.make_graph(
        [helper.make_node(kind, inputs, [output]) for kind, inputs, output in nodes],
        "clone",
        [helper.make_tensor_value_info("state", TensorProto.FLOAT, ["batch", x.shape[1]])],
        [helper.make_tensor_value_info("actions", TensorProto.FLOAT, ["batch", *y.shape[1:]])],
        [numpy_helper.from_array(values, name) for name, values in arrays.items()],
    )
    opsets = [helper.make_opsetid("", 18)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()


def _summary(run: Path) -> Result:
    return json.loads((run / "summary.json").read_bytes())


def _result(run: Path) -> Result:
    summary, curve = _summary(run), read_rows(run / "metrics.jsonl", "evaluation")
    return {
        "run": run.name.rpartition("-")[0],
        **{key: summary[key] for key in ("seed", "env_steps", "first_success_step", "held_step")},
        "lowest_success": min(row["success"] for row in curve),
        "curve": " ".join(f"{row['env_steps']}:{row['success']:g}" for row in curve),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("rows", nargs="+", choices=ROWS)
    parser.add_argument("--seeds", default="71,72,73,74,75")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()
    os.environ.setdefault("MUJOCO_GL", "osmesa")  # The arm's constructor opens a renderer.
    lab, results = Lab(options.tasks, options.out), []
    for name in options.rows:
        for seed in map(int, options.seeds.split(",")):
            for result in ROWS[name](lab, seed):
                print(result, flush=True)
                results.append({"row": name, **result})
    with (lab.out / "improving.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list({key: None for each in results for key in each}))
        writer.writeheader()
        writer.writerows(results)


if __name__ == "__main__":
    main()
