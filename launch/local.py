"""Trains on this machine, for debuggers and profilers that want a script.

python launch/local.py pendulum seed=1 --launch single --out runs/debug
"""

import sys

from acme_explore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["train", *sys.argv[1:]]))
