"""The arguments of the commands for many hosts and many runs."""

import argparse
from typing import Any

from acme_explore.cli import cluster_commands
from acme_explore.cli.shared_arguments import (
    add_command,
    add_launch_type,
    add_resume,
    add_settings,
    add_source,
    seeds,
)

_SWEEP_EXAMPLES = """examples:
  acme-explore sweep pendulum method=explore,online --seeds 0,1,2 --out runs/methods
  acme-explore sweep pointmaze-large goal=[7,1],[7,10] --out goals --slurm --sbatch=--time=60
  acme-explore sweep paper-antmaze prior_download=true --seeds 0,1,2 --out runs/antmaze"""


def add_cluster_commands(subparsers: Any) -> None:
    sweep = add_command(subparsers, "sweep", cluster_commands.sweep, "train every combination")
    sweep.epilog = _SWEEP_EXAMPLES
    add_source(sweep)
    sweep.add_argument("settings", nargs="*", metavar="key=a,b,c", help="the values to try")
    sweep.add_argument("--seeds", type=seeds, metavar="0,1,2", help="the same as seed=0,1,2")
    sweep.add_argument("--out", required=True, metavar="DIR", help="holds a folder for each run")
    add_launch_type(sweep)
    sweep.add_argument("--parallel", type=int, metavar="N", help="runs at a time")
    sweep.add_argument("--slurm", action="store_true", help="submit a SLURM array")
    sweep.add_argument(
        "--sbatch", action="append", default=[], metavar="OPTION", help="as in --sbatch=--time=60"
    )

    launch = add_command(subparsers, "launch", cluster_commands.launch, "train on a cluster")
    launch.add_argument("engine", choices=("ssh", "slurm", "kubernetes", "vertex"))
    add_source(launch)
    node = add_command(subparsers, "node", cluster_commands.node, "run one host's share of a run")
    add_source(node, nargs="?")
    firewall = add_command(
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
        add_settings(parser)
        parser.add_argument(
            "--out", required=parser is launch, metavar="DIR", help="the run folder, on the head"
        )
        add_resume(parser)
    for parser in launch, sweep:
        parser.add_argument("--dry-run", action="store_true", help="print what would be started")

    node.add_argument("--host", required=True, metavar="NAME", help="which host this is")
    node.add_argument("--actors", type=int, metavar="N", help="join with this many actors")
    node.add_argument("--head", metavar="ADDRESS[:PORT]", help="overrides the cluster file's")
    node.add_argument("--job", help=argparse.SUPPRESS)  # A file with the encoded `Job`, or `-`.
    node.add_argument("--watch-input", action="store_true", help=argparse.SUPPRESS)
