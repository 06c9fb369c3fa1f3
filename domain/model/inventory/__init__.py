"""The fleet's hardware in the log: pods, pools, faults, drains, maintenance, and who holds each chip."""
