"""The Network interface, and one module for each kind of network."""
