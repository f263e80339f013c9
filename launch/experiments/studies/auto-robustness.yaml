# `auto` in harder point mazes and with worse data, with seeds that it was not tuned on: 35 runs.
# It needs launch/experiments on PYTHONPATH, and the data of robustness.py in --data.
sweep:
  - &walls
    preset: [../robustness.yaml]
    method: [auto]
    prior: [thin-walls.npz]
    max_steps: [12_000]
    eval_every: [2000]
    eval_episodes: [10]
    seed: [76, 77, 78, 79, 80]
  - &clock {<<: *walls, env: ["robustness:MazeWithSensor"], env_kwargs.sensor: [clock], prior: [clock.npz]}
  - {<<: *clock, env_kwargs.sensor: [drift], prior: [drift.npz]}
  - &short {<<: *walls, preset: [pointmaze-large], goal: [[7, 10]], prior: [short.npz]}
  - &tenth {<<: *short, prior: [waypoints], prior_steps: [20_000]}
  - &useless {<<: *tenth, goal: [[7, 1]], prior: [random], max_steps: [20_000], seed: [71, 72, 73, 74, 75]}
  - {<<: *useless, method: [online_rnd]}
expect:
  - &held {runs: {prior: thin-walls.npz}, figure: held_step, of: 4, at_most: 12_000}
  - {<<: *held, runs: {prior: clock.npz}}
  - {<<: *held, runs: {prior: drift.npz}}
  - {<<: *held, runs: {prior: short.npz}}
  - {<<: *held, runs: {prior: waypoints}}
  - runs: {prior: random, method: auto}
    against: {method: online_rnd}
    figure: held_step
    not_clearly: above
