# `auto` on Meta-World, with seeds that it was not tuned on: 30 runs. Nor was it tuned on sweep-into or hammer.
# It needs the core on Python 3.12, metaworld, and the lab's tasks on PYTHONPATH, with their data in --data.
# The drawer's is recorded with a sloppiness of 0.05, and the others' with 0.012. several_tasks.py records the last.
sweep:
  - &drawer
    preset: [../metaworld.yaml]
    env_kwargs.task: [drawer-open]
    prior: [drawer-open.npz]
    max_steps: [10_000]
    eval_every: [2500]
    seed: [96, 97, 98, 99, 100]
  - &pick
    <<: *drawer
    env_kwargs.task: [pick-place]
    prior: [pick-place.npz]
    max_steps: [20_000]
    eval_every: [5000]
  - {<<: *pick, prior: [pick-place-flags.npz], prior_labels: [flags], prior_success_rewards: [[0, 1]]}
  - {<<: *pick, env_kwargs.task: [sweep-into], prior: [sweep-into.npz], max_steps: [15_000]}
  - {<<: *pick, env_kwargs.task: [hammer], prior: [hammer.npz], max_steps: [15_000]}
  - {<<: *pick, prior: [several-tasks.npz], max_steps: [30_000]}
expect:
  - {runs: {prior: drawer-open.npz}, figure: held_step, of: median, at_most: 10_000}
  - {runs: {prior: pick-place.npz}, figure: held_step, of: median, at_most: 60_000}
  - {runs: {prior: pick-place-flags.npz}, figure: held_step, of: median, at_most: 30_000}
  - {figure: held_step, of: 4, at_most: 60_000}
