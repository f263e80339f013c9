"""The launchers. Each starts the nodes of a run in its own way, under the one `Supervisor`."""
