"""The link between a run's hosts, which only a peer with the run's key can use."""
