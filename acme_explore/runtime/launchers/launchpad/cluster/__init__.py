"""Runs on several hosts, and the engines that start them: ssh, SLURM, Kubernetes and Vertex AI.

Each engine's module has `start(job)`, which returns the text to show the user, and `describe(job)`,
which returns what `start` would send.
"""
