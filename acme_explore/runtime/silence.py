"""How long a node may be silent, and what the user is told when it is silent for longer."""

from acme_explore.config.settings import RunSettings


def silence_limit(run: RunSettings, has_started: bool) -> tuple[str, float]:
    """Returns the name of the timeout setting that applies, and its value in seconds."""
    if has_started and run.stall_timeout < run.node_timeout:
        return "stall_timeout", run.stall_timeout
    return "node_timeout", run.node_timeout


def describe_hang(run: RunSettings, has_started: bool, silent_seconds: float) -> str | None:
    """Returns a message if a node has been silent for too long, and otherwise None."""
    key, limit = silence_limit(run, has_started)
    if silent_seconds <= limit:
        return None
    return (
        f"It has been silent for {limit:.0f} s, so it counts as hung. If it is only slow, raise "
        f"{key}."
    )
