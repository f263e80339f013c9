"""Trains on Vertex AI. The same as `acme-explore launch vertex`.

python launch/vertex_ai.py pendulum --cluster launch/clusters/vertex.yaml --out /gcs/bucket/a
"""

import sys

from acme_explore.cli.main import main

if __name__ == "__main__":
    sys.exit(main(["launch", "vertex", *sys.argv[1:]]))
