"""Gym and Gymnasium environments as dm_env, and the tasks built on them."""
