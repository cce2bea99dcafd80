"""Wiring: which parts run, how they are joined, and the order in which they stop."""
