"""The commands' arguments and help."""

import argparse
from typing import Any

from acme_explore.cli import commands, data_commands

_EXAMPLES = """examples:
  acme-explore train pointmaze-large --out runs/maze
  acme-explore train pendulum prior=trajectories.hdf5 seed=1 --out runs/pendulum
  acme-explore train pointmaze-large max_steps=80000 --out runs/maze --resume

exit codes: 0 finished, 2 input refused, 130 or 143 interrupted and saved, 1 anything else"""
_DATA_EXAMPLES = """examples:
  acme-explore data inspect demos.npz --env FetchPush-v4 --plot demos.png
  acme-explore data import antmaze.hdf5 prior_rewards=false prior_share=0.1 --out data/antmaze
  acme-explore data generate pointmaze-large --policy waypoints --steps 1e6 --out data/maze
  acme-explore data export runs/maze --out data/experience
  acme-explore data relabel runs/maze waypoints --out data/relabeled"""
_LAYOUT = argparse.RawDescriptionHelpFormatter


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="acme-explore",
        description="Reinforcement learning on sparse rewards, from unlabeled prior data.",
        epilog=_EXAMPLES,
        formatter_class=_LAYOUT,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    train = _add(subparsers, "train", commands.train, "train an agent")
    train.epilog = _EXAMPLES
    train.add_argument("source", metavar="PRESET|FILE.yaml", help="the settings to start from")
    _add_settings(train)
    train.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    train.add_argument(
        "--launch",
        choices=("local_mp", "local_mt", "single"),
        default="local_mp",
        help="a process per node (the default), a thread per node, or repeatable lockstep",
    )
    train.add_argument("--actors", type=int, metavar="N", help="the number of actor nodes")
    train.add_argument(
        "--seeds",
        type=seeds,
        metavar="0,1,2",
        help="with --launch single: train these in one program, each into DIR/seed_N",
    )
    train.add_argument("--resume", action="store_true", help="continue the run in DIR")

    data = _add(subparsers, "data", None, "inspect, convert and make datasets")
    data.epilog = _DATA_EXAMPLES
    _add_data_commands(data.add_subparsers(required=True, metavar="COMMAND"))

    evaluate = _add(subparsers, "eval", commands.evaluate, "evaluate a run's newest policy")
    evaluate.add_argument("run", metavar="RUN", help="a run folder")
    evaluate.add_argument("--episodes", type=int, metavar="N", help="by default the run's own")
    evaluate.add_argument("--seed", type=int, help="by default the run's own")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    export = _add(
        subparsers, "export", commands.export, "write a policy that loads with NumPy alone"
    )
    export.add_argument("run", metavar="RUN", help="a run folder")
    export.add_argument("--out", required=True, metavar="FILE", help="the new .npz file")

    bench = _add(subparsers, "bench", commands.bench, "measure speed beside a baseline")
    bench.add_argument("name", nargs="?", metavar="NAME", help="without it, lists the benchmarks")
    bench.add_argument("--repeats", type=int, default=7, help="turns for each side; by default 7")
    bench.add_argument("--seconds", type=float, default=2.0, help="of a turn; by default 2")
    bench.add_argument("--precision", help="for our learner: high, highest or bfloat16")
    bench.add_argument("--sbx-python", metavar="PATH", help="a python that has sbx-rl")
    bench.add_argument("--install-sbx", action="store_true", help="fetch SBX into the cache")
    bench.add_argument("--json", action="store_true", help="print JSON")

    presets = _add(subparsers, "presets", commands.presets, "list the presets")
    presets.add_argument("name", nargs="?", help="print this preset's settings as YAML")
    presets.add_argument(
        "--settings", action="store_true", dest="reference", help="describe every setting"
    )

    _add(subparsers, "doctor", commands.doctor, "check the installation")
    return parser


def _add_data_commands(subparsers: Any) -> None:
    inspect = _add(subparsers, "inspect", data_commands.inspect, "describe and check a source")
    import_ = _add(subparsers, "import", data_commands.import_, "write a source as RLDS")
    generate = _add(subparsers, "generate", data_commands.generate, "record a policy as RLDS")
    export = _add(subparsers, "export", data_commands.export, "write a run's experience as RLDS")
    relabel = _add(
        subparsers, "relabel", data_commands.relabel, "write a source with a run's learned labels"
    )
    a_task = "an environment, or a preset, YAML file or run"
    for parser in export, relabel:
        parser.add_argument("run", metavar="RUN", help="a run folder")
    for parser in inspect, import_, relabel:
        parser.add_argument("source", metavar="SOURCE", help="a file, a folder or a TFDS name")
    generate.add_argument("env", metavar="ENV", help=a_task)
    for parser in inspect, import_, generate, relabel:
        _add_settings(parser)
    for parser in import_, generate, export, relabel:
        parser.add_argument("--out", required=True, metavar="DIR", help="the new dataset's folder")
    for parser in inspect, import_:
        parser.add_argument("--env", help=f"what the data must fit: {a_task}")

    inspect.add_argument(
        "--plot",
        nargs="?",
        const="inspect.png",
        metavar="FILE",
        help="draw episode lengths and state coverage, by default to inspect.png",
    )
    inspect.add_argument("--json", action="store_true", help="print JSON")
    generate.add_argument(
        "--policy", help="random (the default), waypoints, a run, a policy.npz or module:function"
    )
    generate.add_argument("--steps", type=count, metavar="N", help="by default 100,000")
    generate.add_argument("--seed", type=int, help="by default 0")
    generate.add_argument("--noise", type=float, help="on actions scaled to [-1, 1]; by default 0")
    generate.add_argument("--workers", type=int, metavar="N", help="by default one for each core")


def _add(subparsers: Any, name: str, command: object, summary: str) -> argparse.ArgumentParser:
    parser = subparsers.add_parser(
        name, help=summary, description=summary, formatter_class=_LAYOUT, allow_abbrev=False
    )
    parser.set_defaults(command=command)
    return parser


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="changes; see `presets --settings`"
    )


def count(word: str) -> int:
    """Reads 1000, 1_000 or 1e3. argparse shows this function's name in its error."""
    if not float(word).is_integer():
        raise ValueError(word)
    return int(float(word))


def seeds(words: str) -> list[int]:
    return [int(word) for word in words.split(",")]
