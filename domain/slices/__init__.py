"""The life of a slice: its requests, events, fold and deciders."""
