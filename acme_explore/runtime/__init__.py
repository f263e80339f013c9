"""Nodes, transports, the Launchpad program, supervision and checkpoints."""

from acme_explore.runtime.native import load_libpython

load_libpython()  # Before any module here imports Acme, which imports Launchpad.
