"""A fleet in virtual time. It decides nothing itself: it feeds the live deciders, and keeps the accounts."""
