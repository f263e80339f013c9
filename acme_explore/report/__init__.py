"""Metrics, the summary and the progress display."""
