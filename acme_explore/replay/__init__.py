"""Chunks of episodes, replay buffers in device memory, and their samplers."""
