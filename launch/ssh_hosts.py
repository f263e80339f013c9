"""Trains on hosts that ssh reaches. The same as `acme-explore launch ssh`.

python launch/ssh_hosts.py pendulum --cluster launch/clusters/lab.yaml --out runs/a --dry-run
"""

import sys

from acme_explore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["launch", "ssh", *sys.argv[1:]]))
