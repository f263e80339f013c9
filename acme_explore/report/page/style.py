"""See figures.py."""
# ruff: noqa

from acme_explore.report.page.figures import RC, WALL, colours_for, panels
