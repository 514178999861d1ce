"""Storage rules. Each is a function from patterns to a network, with an entry in the registry."""
