"""SUPE: ExPLORe over skills from the prior data (Wilcoxson, Li, Frans and Levine, 2025)."""
