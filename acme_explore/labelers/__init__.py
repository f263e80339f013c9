"""Models that supply the reward, mask or bonus that a batch lacks."""
