# BC, BCO, GAIL and GAIfO on the small grid: 12 runs.
sweep:
  - preset: [bc-minigrid, bco-minigrid, gail-minigrid, gaifo-minigrid]
    seed: [0, 1, 2]
