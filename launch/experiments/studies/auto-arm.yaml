# `auto` on a fake robot in real time, with seeds that it was not tuned on: 5 runs.
# It needs the lab's robot/ on PYTHONPATH, its logs in --data, and --parallel 1.
sweep:
  - preset: [../fake-arm.yaml]
    prior: [logs.csv]
    prior_labels: [flags]
    prior_success_rewards: [[0, 1]]
    max_steps: [3000]
    eval_every: [1000]
    seed: [91, 92, 93, 94, 95]
expect:
  - {figure: held_step, of: median, at_most: 3000}
  - {figure: held_step, of: 4, at_most: 3000}
