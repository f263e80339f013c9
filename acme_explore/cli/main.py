"""The `acme-explore` command."""

import argparse
import signal
import sys
from collections.abc import Sequence
from typing import NoReturn

from acme_explore.cli import commands
from acme_explore.errors import InputError

_EXAMPLES = """examples:
  acme-explore train pointmaze-large --out runs/maze
  acme-explore train pendulum prior=trajectories.hdf5 seed=1 --out runs/pendulum
  acme-explore train pointmaze-large max_steps=80000 --out runs/maze --resume

exit codes: 0 finished, 2 input refused, 130 or 143 interrupted and saved, 1 anything else"""


def main(arguments: Sequence[str] | None = None) -> int:
    parser = _parser()
    # argparse stops collecting key=value words at the first option, and leaves the rest over.
    options, leftover = parser.parse_known_args(arguments)
    unknown = [word for word in leftover if word.startswith("-") or "settings" not in options]
    if unknown:
        parser.error(
            f"unrecognized arguments: {' '.join(unknown)} (settings are written key=value)"
        )
    if leftover:
        options.settings += leftover

    signal.signal(signal.SIGTERM, _exit_on_signal)
    try:
        return options.command(options)
    except InputError as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 128 + signal.SIGINT


def _exit_on_signal(number: int, frame: object) -> NoReturn:
    sys.exit(128 + number)


def _parser() -> argparse.ArgumentParser:
    layout = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(
        prog="acme-explore",
        description="Reinforcement learning on sparse rewards, from unlabeled prior data.",
        epilog=_EXAMPLES,
        formatter_class=layout,
    )
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")

    def add(name: str, command: object, summary: str) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(
            name, help=summary, description=summary, formatter_class=layout, allow_abbrev=False
        )
        subparser.set_defaults(command=command)
        return subparser

    train = add("train", commands.train, "train an agent")
    train.epilog = _EXAMPLES
    train.add_argument("source", metavar="PRESET|FILE.yaml", help="the settings to start from")
    train.add_argument(
        "settings", nargs="*", metavar="key=value", help="changes; see `presets --settings`"
    )
    train.add_argument("--out", required=True, metavar="DIR", help="the run folder")
    train.add_argument(
        "--launch",
        choices=("local_mp", "local_mt", "single"),
        default="local_mp",
        help="a process per node (the default), a thread per node, or repeatable lockstep",
    )
    train.add_argument("--actors", type=int, metavar="N", help="the number of actor nodes")
    train.add_argument("--resume", action="store_true", help="continue the run in DIR")

    evaluate = add("eval", commands.evaluate, "evaluate a run's newest policy")
    evaluate.add_argument("run", metavar="RUN", help="a run folder")
    evaluate.add_argument("--episodes", type=int, metavar="N", help="by default the run's own")
    evaluate.add_argument("--seed", type=int, help="by default the run's own")
    evaluate.add_argument("--json", action="store_true", help="print JSON")

    export = add("export", commands.export, "write a policy that loads with NumPy alone")
    export.add_argument("run", metavar="RUN", help="a run folder")
    export.add_argument("--out", required=True, metavar="FILE", help="the new .npz file")

    presets = add("presets", commands.presets, "list the presets")
    presets.add_argument("name", nargs="?", help="print this preset's settings as YAML")
    presets.add_argument(
        "--settings", action="store_true", dest="reference", help="describe every setting"
    )

    add("doctor", commands.doctor, "check the installation")
    return parser
