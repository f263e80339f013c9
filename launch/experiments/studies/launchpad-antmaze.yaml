# Four actors, labelers as nodes, and prior data from a TFDS builder. For --launch local_mp: 2 runs.
sweep:
  - preset: [antmaze-medium-cpu]
    method: [explore, supe]
    actors: [4]
    prior: [ant_maze_waypoints/medium]
    seed: [11]
expect:
  - {runs: {method: explore}, figure: held_step, at_most: 250_000}
  - {runs: {method: supe}, figure: held_step, at_most: 50_000}
