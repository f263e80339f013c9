"""The report: one HTML page that shows and compares runs."""
