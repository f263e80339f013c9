"""Runs an algorithm: its nodes, their transports, checkpoints and the Launchpad program."""
