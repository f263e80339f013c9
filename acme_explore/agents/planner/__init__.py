"""The planner: shortest paths over the prior data, and a clone that walks along them."""
