"""The commands' arguments and help."""

import argparse
from typing import Any

from acme_explore.cli import cluster_commands, commands
from acme_explore.utils.installation import DEFAULT_LAUNCH

_FORMATTER = argparse.RawDescriptionHelpFormatter
_EXAMPLES = """examples:
  acme-explore train pointmaze-large --out runs/maze
  acme-explore train pendulum prior=trajectories.hdf5 seed=1 --out runs/pendulum
  acme-explore train pointmaze-large max_steps=80000 --out runs/maze --resume
  acme-explore finetune runs/arm prior=[monday.npz,tuesday.npz] --out runs/tuesday
  acme-explore finetune runs/maze goal=[7,10] --out runs/other-goal

exit codes: 0 finished, 2 input refused, 130 or 143 interrupted and saved, 1 anything else"""
_SWEEP_EXAMPLES = """examples:
  acme-explore sweep pendulum method=explore,online --seeds 0,1,2 --out runs/methods
  acme-explore sweep pointmaze-large goal=[7,1],[7,10] --out goals --slurm --sbatch=--time=60
  acme-explore sweep paper-antmaze prior_download=true --seeds 0,1,2 --out runs/antmaze"""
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
        formatter_class=_FORMATTER,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    train = _add_command(subparsers, "train", commands.train, "train an agent")
    train.epilog = _EXAMPLES
    _add_source(train)
    finetune = _add_command(
        subparsers, "finetune", commands.finetune, "go on from a run, with new data or settings"
    )
    finetune.add_argument("run", metavar="RUN", help="a run folder, which stays as it is")
    finetune.add_argument(
        "--afresh",
        action=argparse.BooleanOptionalAction,
        help="start new networks from its experience. By default only if the task changes",
    )
    for training in train, finetune:
        _add_settings(training)
        training.add_argument("--out", required=True, metavar="DIR", help="the run folder")
        _add_launch_type(training)
        training.add_argument("--actors", type=int, metavar="N", help="the number of actor nodes")
        _add_resume(training)
    train.add_argument(
        "--seeds",
        type=seeds,
        metavar="0,1,2",
        help="with --launch single: train these in one program, each into DIR/seed_N",
    )

    train.add_argument("--private-settings", help=argparse.SUPPRESS)  # A file from `sweep`.

    _add_cluster_commands(subparsers)

    data = _add_command(subparsers, "data", None, "inspect, convert and make datasets")
    data.epilog = _DATA_EXAMPLES
    _add_data_commands(data.add_subparsers(required=True, metavar="COMMAND"))

    classifier = _add_command(
        subparsers, "classifier", commands.classifier, "learn a reward from examples of success"
    )
    _add_source(classifier)
    _add_settings(classifier)
    classifier.add_argument("--out", required=True, metavar="FILE.npz", help="the new file")
    classifier.add_argument(
        "--force", action="store_true", help="write it even if a policy could exploit it"
    )

    evaluate = _add_command(subparsers, "eval", commands.evaluate, "evaluate a run's newest policy")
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

    report = _add_command(subparsers, "report", commands.report, "draw runs on one page")
    report.add_argument("runs", nargs="+", metavar="RUN", help="a run folder, or a folder of them")
    report.add_argument("--out", required=True, metavar="FILE.html", help="the page")

    export = _add_command(subparsers, "export", commands.export, "write a policy for NumPy or ONNX")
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

    bench = _add_command(subparsers, "bench", commands.bench, "measure speed beside a baseline")
    bench.add_argument("name", nargs="?", metavar="NAME", help="without it, lists the benchmarks")
    bench.add_argument("--repeats", type=int, default=7, help="turns for each side; by default 7")
    bench.add_argument("--seconds", type=float, default=2.0, help="per turn; by default 2")
    bench.add_argument("--precision", help="for our learner: high, highest or bfloat16")
    bench.add_argument("--sbx-python", metavar="PATH", help="a python that has sbx-rl")
    bench.add_argument("--install-sbx", action="store_true", help="fetch SBX into the cache")
    bench.add_argument("--rltools-python", metavar="PATH", help="a python that has rltools")
    bench.add_argument("--install-rltools", action="store_true", help="fetch it into the cache")
    bench.add_argument("--json", action="store_true", help="print JSON")

    presets = _add_command(subparsers, "presets", commands.presets, "list the presets")
    presets.add_argument("name", nargs="?", help="print this preset or study as YAML")
    presets.add_argument("--studies", action="store_true", help="list the studies, for `sweep`")
    presets.add_argument(
        "--settings", action="store_true", dest="reference", help="describe every setting"
    )
    presets.add_argument("--metrics", action="store_true", help="describe every metric")

    _add_command(subparsers, "doctor", commands.doctor, "check the installation")
    return parser


def _add_data_commands(subparsers: Any) -> None:
    inspect = _add_command(
        subparsers, "inspect", commands.inspect_data, "describe and check a source"
    )
    import_ = _add_command(subparsers, "import", commands.import_data, "write a source as RLDS")
    generate = _add_command(
        subparsers, "generate", commands.generate_data, "record a policy as RLDS"
    )
    export = _add_command(
        subparsers, "export", commands.export_data, "write a run's experience as a dataset"
    )
    relabel = _add_command(
        subparsers, "relabel", commands.relabel_data, "write a source with a run's learned labels"
    )
    a_task = "an environment, or a preset, YAML file or run"
    export.add_argument("run", metavar="RUN", help="a run folder, or one of its .chunks files")
    relabel.add_argument("run", metavar="RUN", help="a run folder")
    for parser in inspect, import_, relabel:
        parser.add_argument("source", metavar="SOURCE", help="a file, a folder or a TFDS name")
    generate.add_argument("env", metavar="ENV", help=a_task)
    for parser in inspect, import_, generate, relabel:
        _add_settings(parser)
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


def _add_cluster_commands(subparsers: Any) -> None:
    sweep = _add_command(subparsers, "sweep", cluster_commands.sweep, "train every combination")
    sweep.epilog = _SWEEP_EXAMPLES
    _add_source(sweep)
    sweep.add_argument("settings", nargs="*", metavar="key=a,b,c", help="the values to try")
    sweep.add_argument("--seeds", type=seeds, metavar="0,1,2", help="the same as seed=0,1,2")
    sweep.add_argument("--out", required=True, metavar="DIR", help="holds a folder for each run")
    _add_launch_type(sweep)
    sweep.add_argument("--parallel", type=int, metavar="N", help="runs at a time")
    sweep.add_argument("--slurm", action="store_true", help="submit a SLURM array")
    sweep.add_argument(
        "--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--time=60"
    )

    launch = _add_command(subparsers, "launch", cluster_commands.launch, "train on a cluster")
    launch.add_argument("engine", choices=("ssh", "slurm", "kubernetes", "vertex"))
    _add_source(launch)
    node = _add_command(subparsers, "node", cluster_commands.node, "run one host's share of a run")
    _add_source(node, nargs="?")
    firewall = _add_command(
        subparsers, "firewall", cluster_commands.firewall, "print an nftables rule for a cluster"
    )
    for parser in launch, node, firewall:
        parser.add_argument(
            "--cluster",
            required=parser is not node,
            metavar="FILE",
            help="the hosts and their nodes",
        )
    for parser in launch, node:
        _add_settings(parser)
        parser.add_argument(
            "--out", required=parser is launch, metavar="DIR", help="the run folder, on the head"
        )
        _add_resume(parser)
    for parser in launch, sweep:
        parser.add_argument("--dry-run", action="store_true", help="print what would be started")

    node.add_argument("--host", required=True, metavar="NAME", help="which host this is")
    node.add_argument("--actors", type=int, metavar="N", help="join with this many actors")
    node.add_argument("--head", metavar="ADDRESS[:PORT]", help="overrides the cluster file's")
    node.add_argument("--job", help=argparse.SUPPRESS)  # A file with the encoded `Job`, or `-`.
    node.add_argument("--watch-input", action="store_true", help=argparse.SUPPRESS)


def _add_command(subparsers: Any, name: str, command: object, summary: str) -> Any:
    parser = subparsers.add_parser(
        name, help=summary, description=summary, formatter_class=_FORMATTER, allow_abbrev=False
    )
    parser.set_defaults(command=command)
    return parser


def _add_source(parser: argparse.ArgumentParser, **options: Any) -> None:
    parser.add_argument(
        "source", metavar="PRESET|FILE.yaml", help="the settings to start from", **options
    )


def _add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "settings", nargs="*", metavar="key=value", help="changes; see `presets --settings`"
    )
    parser.add_argument(
        "--allow-unused", action="store_true", help="only warn of a change that has no effect"
    )


def _add_launch_type(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--launch",
        choices=("local_mp", "local_mt", "single"),
        default=DEFAULT_LAUNCH,
        help="a process or a thread per node, or repeatable lockstep; by default %(default)s",
    )


def _add_resume(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--resume", action="store_true", help="continue the run in DIR")
    parser.add_argument(
        "--auto-resume",
        action="store_const",
        const="auto",
        dest="resume",
        help="the same if DIR holds a run, and a new run if not",
    )


def count(word: str) -> int:
    """Reads 1000, 1_000 or 1e3. argparse shows this function's name in its error."""
    if not float(word).is_integer():
        raise ValueError(word)
    return int(float(word))


def seeds(words: str) -> list[int]:
    return [int(word) for word in words.split(",")]
