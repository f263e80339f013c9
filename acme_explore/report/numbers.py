"""See metrics.py."""
# ruff: noqa

from acme_explore.report.metrics import readable
