"""Ways to run the nodes: as a supervised Launchpad program, or in lockstep."""
