"""See streams.py."""
# ruff: noqa

from acme_explore.report.streams import LibraryOutput
