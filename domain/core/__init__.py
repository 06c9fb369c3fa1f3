"""What every other package builds on: errors, the base of events, the base of inputs, and text."""
