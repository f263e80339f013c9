# The lab's Meta-World tasks, for the study auto-metaworld.
env: mw_sparse:make
method: auto
eval_episodes: 20
threads: 1
