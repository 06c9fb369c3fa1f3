name: How many spare cubes do I need?
days: 60
seeds: 10
fleet: {accelerator: tpu7x, cubes: 144}
# Long jobs of whole cubes, and more of them than fit, so that a spare is never free.
jobs:
  mix: {4x4x4: 4, 4x4x8: 2, 8x8x8: 2, 8x16x16: 1}
  load: 130%
  mean_duration: 3d
faults:
  hosts: {per_day: 0.08%, repair: 24h}
  links: published
policies:
  busy: {queue: backfill}
sweep:
  spare_cubes: [0, 1, 2, 4, 8]
