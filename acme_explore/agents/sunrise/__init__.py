"""SUNRISE: an ensemble of SAC agents (Lee, Laskin, Srinivas and Abbeel, 2021)."""
