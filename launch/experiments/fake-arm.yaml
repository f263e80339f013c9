# The lab's fake arm of three joints, with absolute targets in degrees, for the study auto-arm.
env: fake_robot:FakeArm
env_kwargs: {latency: 0.02}
control_hz: 30
max_episode_steps: 50
eval_episodes: 20
threads: 1
