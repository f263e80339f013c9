# Imitation of other people's demonstrations, which lie in --data: 19 runs.
sweep:
  - &pendulum
    preset: [bc-pendulum, gail-pendulum]
    prior: [classic_control/expert_pendulum.npz]
    seed: [0, 1, 2]
  - {<<: *pendulum, preset: [bco-pendulum, gaifo-pendulum], prior_actions: [false]}
  - preset: [bc-cartpole, bco-cartpole]
    prior: [classic_control/imitation_cartpole_final.npz]
    seed: [0, 1, 2]
  - {preset: [dex-fetch-pickplace], prior: [her_npz/data_fetch_random_250.npz], seed: [0]}
expect:
  - {runs: {env: Pendulum-v1}, figure: final_return, at_least: -300}
  - {runs: {env: CartPole-v1}, figure: final_return, at_least: 450}
  - {runs: {method: dex}, figure: solved_step, at_most: 40_000}
