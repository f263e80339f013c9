"""See report.py."""
# ruff: noqa

from acme_explore.api.report import read_verdicts
