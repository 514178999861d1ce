"""The `hopcli` command line. No other package may change process-wide state."""
