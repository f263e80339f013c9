# One run of `auto` on each of three harder tasks, none of which it was tuned on.
# It needs launch/experiments on PYTHONPATH, and the data of push_t.py in --data.
sweep:
  - preset: [auto-cube]
    env: [ogbench/cube-double, ogbench/scene]
    max_steps: [30_000]
    eval_every: [30_000]
    seed: [91]
  - preset: [auto-cube]
    env: ["push_t:Sparse"]
    prior: [push-t.npz]
    max_steps: [60_000]
    eval_every: [20_000]
    seed: [91]
