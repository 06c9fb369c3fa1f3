name: What do dynamic slices buy over static pools?
days: 30
seeds: 5
fleet: {accelerator: tpu7x, cubes: 144}
jobs: {mix: published, load: 80%, mean_duration: 3h}
faults: published
policies:
  dynamic: {}
  # The head of a dynamic queue holds up a whole pod, and that of a static one only its block. This holds up nothing.
  dynamic-backfill: {queue: backfill}
  # Fixed wiring alone: a slice of n cubes needs an aligned block of n.
  static-blocks: {slices: static}
  # The pod carved once, with room for every size. The 12x16x16 and 4x8x8 pools are offered more than they can run.
  static-pools:
    slices: static
    pools:
      - {topology: 12x16x16, count: 1}
      - {topology: 8x16x16, count: 1}
      - {topology: 8x8x16, count: 1}
      - {topology: 8x8x8, count: 3}
      - {topology: 4x8x8, count: 2}
      - {topology: 4x4x8, count: 4}
      - {topology: 4x4x4, count: 4}
      - {topology: 2x4x4, count: 8}
