"""See metrics.py."""
# ruff: noqa

from acme_explore.report.metrics import (
    LOWEST_HELD_SUCCESS,
    SOLVED_SUCCESS,
    SuccessFigures,
    describe_success,
    success_figures,
)
