"""How nodes talk: through Reverb, or through memory in one process."""
