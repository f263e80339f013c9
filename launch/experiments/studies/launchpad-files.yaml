# ExPLORe from other people's files, which lie in --data. For --launch local_mp: 12 runs.
sweep:
  - &both
    preset: [pendulum]
    prior: [d3rlpy/pendulum_v1.1.0.h5]
    method: [explore, online]
    seed: [0, 1, 2]
  - {<<: *both, preset: [pointmaze-umaze], prior: [d4rl/maze2d-umaze-v1.hdf5]}
expect:
  - {runs: {preset: pendulum, method: explore}, figure: best_return, at_least: -250}
  - {runs: {preset: pointmaze-umaze, method: explore}, figure: solved_step, at_most: 15_000}
