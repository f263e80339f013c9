"""The launcher for `control_hz`: one environment that keeps time, and a learner beside it."""
