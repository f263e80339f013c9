# `auto` on the built-in arm and hand, where it chooses `scout`, with seeds that it was not tuned on: 10 runs.
sweep:
  - &cube
    preset: [auto-cube]
    method: [auto]
    max_steps: [20_000]
    eval_every: [5000]
    seed: [91, 92, 93, 94, 95]
  - {<<: *cube, preset: [door-cpu], max_steps: [10_000], eval_every: [2500]}
expect:
  - {runs: {preset: auto-cube}, figure: held_step, of: median, at_most: 30_000}
  - {runs: {preset: door-cpu}, figure: held_step, of: median, at_most: 5000}
  - {figure: held_step, of: 4, at_most: 30_000}
