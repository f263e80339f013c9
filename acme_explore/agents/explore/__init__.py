"""ExPLORe and its baselines (Li, Zhang, Ghosh, Zhang and Levine, 2023)."""
