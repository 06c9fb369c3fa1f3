pods:
  - {accelerator: v6e, count: 2}
