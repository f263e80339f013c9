# One SLURM job: a GPU learner, and actors on a CPU machine.
hosts:
  learner:
    nodes: [reverb, learner, labelers]
    device: gpu
    labeler_device: gpu
    memory_gb: 16
    sbatch: [--partition=gpu, --time=4:00:00]
  actors:
    nodes: [evaluator]
    actors: 8
    memory_gb: 8
    sbatch: [--partition=cpu, --time=4:00:00]
