"""A fleet in virtual time. The simulator decides nothing: it feeds the real deciders, and keeps the accounts."""
