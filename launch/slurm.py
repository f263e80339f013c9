"""Trains as one SLURM job. The same as `acme-explore launch slurm`.

python launch/slurm.py pendulum --cluster launch/clusters/slurm.yaml --out runs/a --dry-run
"""

import sys

from acme_explore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["launch", "slurm", *sys.argv[1:]]))
