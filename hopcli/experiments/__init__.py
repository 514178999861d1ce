"""Measurements of networks: sweeps, capacity, evaluation, inspection and tours."""
