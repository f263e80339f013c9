# The planner without each of its parts, in the large ant maze and among thin walls: 40 runs.
# It needs what auto-robustness does.
sweep:
  - preset: [antmaze-large-cpu]
    method: [planner, "ablations:no_optimism", "ablations:no_edge_costs", "ablations:no_own_steps", "ablations:no_detours", "ablations:no_care"]
    max_steps: [15_000]
    eval_every: [15_000]
    seed: &seeds [101, 102, 103, 104, 105]
  - preset: [../robustness.yaml]
    method: [planner, "ablations:no_walls"]
    prior: [thin-walls.npz]
    max_steps: [6000]
    eval_every: [6000]
    eval_episodes: [10]
    seed: *seeds
