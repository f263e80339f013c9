"""Imitation: BC, BCO, GAIL and GAIfO."""
