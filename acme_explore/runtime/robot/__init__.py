"""The runtime for `control_hz`: one environment that keeps time, and a learner beside it.

    control loop ─ uplink ──(a call, or HTTP)──▶ relay ◀──(a pipe)── learner's process
                     │                             │
               unsaved steps                  supervisor

The control loop runs in the process that made the environment. It only reads and writes memory.
The uplink's thread stores each chunk on disk, and exchanges chunks for weights with the relay,
which holds the run's tables. It uses no Reverb, so a robot's computer needs only the core.
"""
