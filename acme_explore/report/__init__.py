"""Metrics, the summary, the progress display, pictures, videos and the report."""
