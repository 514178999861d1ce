"""Draw the charts for `.plot()` and `--plot` from plain numbers. This needs the `plot` extra."""
