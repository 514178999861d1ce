"""Networks, their storage rules and their dynamics, implemented with NumPy only."""
