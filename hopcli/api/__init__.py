"""The Python API: build a Model, read inputs for it, run it and interpret the results."""
