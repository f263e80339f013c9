"""The commands' arguments and help."""

import argparse
from typing import Any

from acme_explore.cli import commands, data_commands
from acme_explore.cli.cluster_arguments import add_cluster_commands
from acme_explore.cli.shared_arguments import (
    HELP_FORMATTER,
    add_command,
    add_launch_type,
    add_resume,
    add_settings,
    add_source,
    count,
    seeds,
)

_EXAMPLES = """examples:
  acme-explore train pointmaze-large --out runs/maze
  acme-explore train pendulum prior=trajectories.hdf5 seed=1 --out runs/pendulum
  acme-explore train pointmaze-large max_steps=80000 --out runs/maze --resume
  acme-explore finetune runs/maze goal=[7,10] --out runs/other-goal

exit codes: 0 finished, 2 input refused, 130 or 143 interrupted and saved, 1 anything else"""
_DATA_EXAMPLES = """examples:
  acme-explore data inspect demos.npz --env FetchPush-v4 --plot demos.png
  acme-explore data import antmaze.hdf5 prior_rewards=false prior_share=0.1 --out data/antmaze
  acme-explore data generate pointmaze-large --policy waypoints --steps 1e6 --out data/maze
  acme-explore data export runs/maze --out data/experience
  acme-explore data relabel runs/maze waypoints --out data/relabeled"""


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="acme-explore",
        description="Reinforcement learning on sparse rewards, from unlabeled prior data.",
        epilog=_EXAMPLES,
        formatter_class=HELP_FORMATTER,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    train = add_command(subparsers, "train", commands.train, "train an agent")
    train.epilog = _EXAMPLES
    add_source(train)
    finetune = add_command(
        subparsers, "finetune", commands.finetune, "train on a new task, from an earlier run"
    )
    finetune.add_argument("run", metavar="RUN", help="its settings, experience and skills are used")
    for training in train, finetune:
        add_settings(training)
        training.add_argument("--out", required=True, metavar="DIR", help="the run folder")
        add_launch_type(training)
        training.add_argument("--actors", type=int, metavar="N", help="the number of actor nodes")
        add_resume(training)
    train.add_argument(
        "--seeds",
        type=seeds,
        metavar="0,1,2",
        help="with --launch single: train these in one program, each into DIR/seed_N",
    )

    train.add_argument("--private-settings", help=argparse.SUPPRESS)  # A file from `sweep`.

    add_cluster_commands(subparsers)

    data = add_command(subparsers, "data", None, "inspect, convert and make datasets")
    data.epilog = _DATA_EXAMPLES
    _add_data_commands(data.add_subparsers(required=True, metavar="COMMAND"))

    classifier = add_command(
        subparsers, "classifier", commands.classifier, "learn a reward from examples of success"
    )
    add_source(classifier)
    add_settings(classifier)
    classifier.add_argument("--out", required=True, metavar="FILE.npz", help="the new file")
    classifier.add_argument(
        "--force", action="store_true", help="write it even if a policy could exploit it"
    )

    evaluate = add_command(subparsers, "eval", commands.evaluate, "evaluate a run's newest policy")
    evaluate.add_argument("run", metavar="RUN", help="a run folder")
    evaluate.add_argument("--episodes", type=int, metavar="N", help="by default the run's own")
    evaluate.add_argument("--seed", type=int, help="by default the run's own")
    evaluate.add_argument("--json", action="store_true", help="print JSON")
    evaluate.add_argument("--video", metavar="FILE.mp4", help="record the episodes in a new file")
    evaluate.add_argument(
        "--captions", action="store_true", help="show step, return and success in the video"
    )
    evaluate.add_argument("--env", help="another environment with the same spaces")
    evaluate.add_argument(
        "--own-goals", action="store_true", help="pursue goals that the agent chooses"
    )

    report = add_command(subparsers, "report", commands.report, "draw runs on one page")
    report.add_argument("runs", nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    report.add_argument("--out", required=True, metavar="FILE.html", help="the page")

    export = add_command(subparsers, "export", commands.export, "write a policy for NumPy or ONNX")
    export.add_argument("run", metavar="RUN", help="a run folder")
    export.add_argument("--out", required=True, metavar="FILE", help="the new .npz or .onnx file")
    for reads_policy, default in (evaluate, False), (export, None):
        which = reads_policy.add_mutually_exclusive_group()
        for flag, best, text in (
            ("--best", True, "the policy that evaluated best"),
            ("--newest", False, "the newest checkpoint's policy"),
        ):
            which.add_argument(flag, action="store_const", const=best, dest="best", help=text)
        reads_policy.set_defaults(best=default)
    export.epilog = (
        "By default it is the newest policy, unless that is clearly worse than the best."
    )

    bench = add_command(subparsers, "bench", commands.bench, "measure speed beside a baseline")
    bench.add_argument("name", nargs="?", metavar="NAME", help="without it, lists the benchmarks")
    bench.add_argument("--repeats", type=int, default=7, help="turns for each side; by default 7")
    bench.add_argument("--seconds", type=float, default=2.0, help="per turn; by default 2")
    bench.add_argument("--precision", help="for our learner: high, highest or bfloat16")
    bench.add_argument("--sbx-python", metavar="PATH", help="a python that has sbx-rl")
    bench.add_argument("--install-sbx", action="store_true", help="fetch SBX into the cache")
    bench.add_argument("--rltools-python", metavar="PATH", help="a python that has rltools")
    bench.add_argument("--install-rltools", action="store_true", help="fetch it into the cache")
    bench.add_argument("--json", action="store_true", help="print JSON")

    presets = add_command(subparsers, "presets", commands.presets, "list the presets")
    presets.add_argument("name", nargs="?", help="print this preset or study as YAML")
    presets.add_argument("--studies", action="store_true", help="list the studies, for `sweep`")
    presets.add_argument(
        "--settings", action="store_true", dest="reference", help="describe every setting"
    )
    presets.add_argument("--metrics", action="store_true", help="describe every metric")

    add_command(subparsers, "doctor", commands.doctor, "check the installation")
    return parser


def _add_data_commands(subparsers: Any) -> None:
    inspect = add_command(
        subparsers, "inspect", data_commands.inspect, "describe and check a source"
    )
    import_ = add_command(subparsers, "import", data_commands.import_, "write a source as RLDS")
    generate = add_command(
        subparsers, "generate", data_commands.generate, "record a policy as RLDS"
    )
    export = add_command(
        subparsers, "export", data_commands.export, "write a run's experience as a dataset"
    )
    relabel = add_command(
        subparsers, "relabel", data_commands.relabel, "write a source with a run's learned labels"
    )
    a_task = "an environment, or a preset, YAML file or run"
    export.add_argument("run", metavar="RUN", help="a run folder, or one of its .chunks files")
    relabel.add_argument("run", metavar="RUN", help="a run folder")
    for parser in inspect, import_, relabel:
        parser.add_argument("source", metavar="SOURCE", help="a file, a folder or a TFDS name")
    generate.add_argument("env", metavar="ENV", help=a_task)
    for parser in inspect, import_, generate, relabel:
        add_settings(parser)
    for parser in import_, generate, export, relabel:
        parser.add_argument("--out", required=True, metavar="DIR", help="the new dataset's folder")
    for parser in inspect, import_:
        parser.add_argument("--env", help=f"what the data must fit: {a_task}")

    export.add_argument(
        "--format", choices=("rlds", "lerobot"), default="rlds", help="by default rlds"
    )
    export.add_argument(
        "--fps", type=int, help="steps per second, for lerobot; by default the robot's, or else 30"
    )
    inspect.add_argument(
        "--plot",
        nargs="?",
        const="inspect.png",
        metavar="FILE",
        help="draw episode lengths and state coverage, by default to inspect.png",
    )
    inspect.add_argument("--json", action="store_true", help="print JSON")
    generate.add_argument(
        "--policy",
        help="random (the default), waypoints, scripted, a run, a policy.npz or module:function",
    )
    generate.add_argument("--steps", type=count, metavar="N", help="by default 100,000")
    generate.add_argument("--seed", type=int, help="by default 0")
    generate.add_argument("--noise", type=float, help="on actions scaled to [-1, 1]; by default 0")
    generate.add_argument("--workers", type=int, metavar="N", help="by default one for each core")
