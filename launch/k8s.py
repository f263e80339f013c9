"""Trains on Kubernetes. The same as `acme-explore launch kubernetes`.

python launch/k8s.py pendulum --cluster launch/clusters/k8s-gpu.yaml --out runs/a --dry-run
"""

import sys

from acme_explore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["launch", "kubernetes", *sys.argv[1:]]))
