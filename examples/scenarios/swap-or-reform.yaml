name: Does swapping beat re-forming?
days: 60
seeds: 10
fleet: {accelerator: v5p, cubes: 64, count: 2}
jobs:
  mix: {4x4x8: 2, 8x8x8: 2, 8x8x16: 1}
  load: 130%
  mean_duration: 3d
faults:
  hosts: {per_day: 0.4%, repair: 24h}  # Five times the rate that is published for TPU v4.
timings:
  form: 60s
  swap: 60s  # If a swap is quicker on your fleet, say so here.
policies:
  swap: {repair: swap, queue: backfill}
  reform: {repair: reform, queue: backfill}
