"""Nodes, transports, the Launchpad program, supervision and checkpoints."""
