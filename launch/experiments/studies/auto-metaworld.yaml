# `auto` on Meta-World, with seeds that it was not tuned on: 15 runs.
# It needs the core on Python 3.12, metaworld, and the lab's tasks on PYTHONPATH, with their data in --data.
sweep:
  - preset: &task [../metaworld.yaml]
    env_kwargs.task: [drawer-open]
    prior: [drawer-open.npz]
    max_steps: [15_000]
    eval_every: [2500]
    seed: &seeds [71, 72, 73, 74, 75]
  - &pick
    preset: *task
    env_kwargs.task: [pick-place]
    prior: [pick-place.npz]
    max_steps: [70_000]
    eval_every: [10_000]
    seed: *seeds
  - <<: *pick
    prior: [pick-place-flags.npz]
    prior_labels: [flags]
    prior_success_rewards: [[0, 1]]
    max_steps: [40_000]
    eval_every: [5000]
expect:
  - {runs: {prior: drawer-open.npz}, figure: held_step, of: median, at_most: 10_000}
  - {runs: {prior: pick-place.npz}, figure: held_step, of: median, at_most: 60_000}
  - {runs: {prior: pick-place-flags.npz}, figure: held_step, of: median, at_most: 30_000}
  - {figure: held_step, of: 4, at_most: 70_000}
