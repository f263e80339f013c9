"""The algorithms. Each has a builder that returns an `AgentSpec` for the runtime to run."""
