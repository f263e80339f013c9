# `auto` from other people's demonstrations, which lie in --data: 6 runs.
sweep:
  - &door
    preset: [door-cpu]
    method: [auto]
    prior: [dapg/door-v0_demos.pickle]
    max_steps: [120_000]
    seed: [31, 32, 33]
  - {<<: *door, preset: [auto-fetch], prior: [her_npz/data_fetch_random_250.npz], max_steps: [30_000]}
expect:
  - {runs: {preset: door-cpu}, figure: held_step, of: median, at_most: 100_000}
  - {runs: {preset: auto-fetch}, figure: held_step, of: median, at_most: 30_000}
  - {figure: late_success, of: mean, at_least: 0.85}
