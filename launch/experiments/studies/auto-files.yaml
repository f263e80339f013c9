# `auto` from other people's demonstrations, which lie in --data: 10 runs.
sweep:
  - &door
    preset: [door-cpu]
    method: [auto]
    prior: [dapg/door-v0_demos.pickle]
    max_steps: [60_000]
    seed: [111, 112, 113, 114, 115]
  - <<: *door
    preset: [auto-fetch]
    prior: [her_npz/data_fetch_random_250.npz]
    max_steps: [20_000]
    seed: [91, 92, 93, 94, 95]
expect:
  - {runs: {preset: door-cpu}, figure: held_step, of: median, at_most: 100_000}
  - {runs: {preset: auto-fetch}, figure: held_step, of: median, at_most: 15_000}
  - {figure: held_step, of: 4, at_most: 100_000}
