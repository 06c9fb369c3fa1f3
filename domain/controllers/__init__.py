"""The deciders: they turn requests, health reports and the passing of time into events."""
