"""See recorder.py."""
# ruff: noqa

from acme_explore.report.recorder import MetricsLogger, check_loggers, measurements, open_loggers
