"""Small neural controllers that generate prior data for the ant mazes and the Adroit hand.

The `.npz` files in this folder hold their weights, and `distillation.py` trains them.
"""
