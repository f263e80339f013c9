"""The report: one HTML page that shows and compares runs."""

GENERATOR = "acme-explore report"  # The page names this, so that only a report is ever replaced.
