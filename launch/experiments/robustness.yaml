# The mazes of robustness.py, for the study auto-robustness.
env: robustness:ThinWalls
max_episode_steps: 600
method: auto
threads: 1
