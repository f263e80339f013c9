"""Chunks of episodes, the ring on the device, and samplers."""
