"""The earlier place of `Totals`."""

from acme_explore.data.validate.inspection import Totals

__all__ = ["Totals"]
