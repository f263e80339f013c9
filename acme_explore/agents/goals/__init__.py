"""Hindsight (HER) and self-chosen goals (MEGA, OMEGA: Pitis, Chan, Zhao, Stadie and Ba, 2020)."""
