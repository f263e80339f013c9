# Vertex AI: a GPU learner and two machines of actors.
hosts:
  learner: {nodes: [reverb, learner], device: gpu, accelerator: T4, cpus: 8}
  actors-0: {actors: 8}
  actors-1: {actors: 8}
